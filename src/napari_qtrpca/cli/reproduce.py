"""`qtrpca reproduce`."""

from pathlib import Path

import click
from tqdm.auto import tqdm

from napari_qtrpca import io
from napari_qtrpca.errors import InputError
from napari_qtrpca.reproduce import EXPERIMENTS
from napari_qtrpca.reproduce.experiment import rows

LISTING = "\b\n" + "\n".join(f"{name:<8} {each.title}" for name, each in EXPERIMENTS.items())


@click.command(epilog=LISTING)
@click.argument("name", type=click.Choice(list(EXPERIMENTS), case_sensitive=False), metavar="NAME")
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--out", default="reproduced", show_default=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--trials", default=1, show_default=True, type=click.IntRange(1), help="The seeds to average over.")
@click.option("--overwrite", is_flag=True, help="Replace an earlier table and plot.")
def command(name: str, files: tuple[Path, ...], out: Path, trials: int, overwrite: bool) -> None:
    """Run the experiment NAME, and write NAME.csv and NAME.png.

    An experiment on images takes your FILES, or else a sample.
    """
    from napari_qtrpca.reproduce.output import write_plot, write_table

    experiment, table, plot = EXPERIMENTS[name], out / f"{name}.csv", out / f"{name}.png"
    io.refuse_inputs([table, plot], files)
    if not overwrite and (table.exists() or plot.exists()):
        raise InputError(f"{out} already has results of {name}. Choose another folder, or pass --overwrite.")
    cases = list(experiment.cases(experiment.images(files)))
    with tqdm(total=len(cases) * trials, desc=name, disable=None, leave=False) as bar:
        measured = list(rows(cases, trials, bar.update))
    write_table(table, measured)
    write_plot(plot, experiment, measured)
    click.echo(f"{table.read_text('utf-8')}Wrote {table} and {plot}.")
