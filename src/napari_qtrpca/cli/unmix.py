"""`qtrpca unmix`."""

from pathlib import Path

import click

from napari_qtrpca.errors import InputError

FILE = click.Path(path_type=Path)


def _check_targets(targets: list[Path], inputs: list[Path], overwrite: bool) -> None:
    """Before any work, and so that one file is not written where the other cannot be."""
    from napari_qtrpca import io

    io.refuse_inputs(targets, inputs)
    if len({target.resolve() for target in targets}) < len(targets):
        raise InputError("--out and --misfit must be different files.")
    if not overwrite and (existing := next(filter(Path.exists, targets), None)):
        raise InputError(f"{existing} exists. Choose another name, or pass --overwrite.")


@click.command()
@click.argument("file", metavar="INPUT", type=FILE)
@click.argument("spectra", nargs=-1, type=FILE)
@click.option("--out", required=True, type=FILE, help="The maps. A .tif file is a composite for Fiji.")
@click.option("--regions", type=FILE, help="In place of SPECTRA: an image with a label for each dye where it is alone.")
@click.option("--names", metavar="LIST", help="The dyes' names, with commas between them.")
@click.option("--misfit", type=FILE, help="Save the map of the misfit too.")
@click.option("--offset", metavar="LIST", help="What the detector records in the dark. By default it is measured.")
@click.option("--keep-totals", is_flag=True, help="Keep faint dyes' totals unbiased. It suits a low_rank file.")
@click.option("--axes", metavar="TEXT", help="A letter for each axis: R (repeats), T, Z, C (bands), Y and X.")
@click.option("--variable", metavar="TEXT", help="Which array to read from a file that holds several.")
@click.option("--mask", type=FILE, help="An image that is not 0 where entries are invalid.")
@click.option("--overwrite", is_flag=True, help="Replace files that are already there.")
@click.option("--threads", type=click.IntRange(1), help="By default, all cores.")
def command(
    file: Path,
    spectra: tuple[Path, ...],
    out: Path,
    regions: Path | None,
    names: str | None,
    misfit: Path | None,
    offset: str | None,
    keep_totals: bool,
    axes: str | None,
    variable: str | None,
    mask: Path | None,
    overwrite: bool,
    threads: int | None,
) -> None:
    """Turn the bands of INPUT into one map for each dye.

    SPECTRA is a table with a spectrum for each dye, or several stacks that each hold one dye. INPUT may be a raw
    stack, or the low_rank file of `qtrpca recover`, which gives cleaner maps.
    """
    from tqdm import tqdm

    from napari_qtrpca import io
    from napari_qtrpca.unmixing.run import unmix

    stack = io.read(file, variable)
    _check_targets([out, *filter(None, [misfit])], [*stack.files, *spectra, *filter(None, [regions, mask])], overwrite)
    with tqdm(
        total=1.0, bar_format="{percentage:3.0f}%|{bar}| {elapsed}<{remaining}", disable=None, leave=False
    ) as bar:
        result = unmix(
            stack,
            spectra or None,
            regions=regions,
            names=names.split(",") if names else None,
            axes=axes,
            mask=mask,
            offset=offset.split(",") if offset else None,
            keep_totals=keep_totals,
            threads=threads,
            progress=lambda share: bar.update(share - bar.n),
        )
    for warning in result.warnings:
        click.echo(f"Warning: {warning}", err=True)
    saved = result.save(out, overwrite=overwrite)
    if misfit:
        result.save_misfit(misfit, overwrite=overwrite)
    click.echo(f"{result.summary} The maps are in {saved}.")
