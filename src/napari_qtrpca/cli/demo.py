"""`qtrpca demo`."""

from pathlib import Path

import click
from numpy.typing import NDArray

from napari_qtrpca.errors import InputError
from napari_qtrpca.runtime.atomic import replacing

SHOWN_BANDS = 10, 30, 50


def _draw(path: Path, panels: dict[str, NDArray]) -> None:
    import numpy as np
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3 * len(panels), 3.3), layout="constrained")
    low, high = np.quantile(panels["truth"][list(SHOWN_BANDS)], [0.005, 0.995], axis=(1, 2))
    for axes, (title, cube) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        picture = np.moveaxis(cube[list(SHOWN_BANDS)], 0, -1)
        picture = 0.5 + picture / 2 if title == "sparse" else (picture - low) / (high - low)
        axes.imshow(picture[..., ::-1].clip(0, 1), interpolation="nearest")
        axes.set(title=title, xticks=[], yticks=[])
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)


def _view(path: Path) -> None:
    import napari

    from napari_qtrpca.plugin.reader import layers_of

    try:
        viewer = napari.Viewer()
    except ImportError:
        raise InputError('--view needs a Qt binding: pip install "napari-qtrpca[qt]"') from None
    [(data, options, _)] = layers_of(path)
    viewer.add_image(data, **options)
    _, widget = viewer.window.add_plugin_dock_widget("napari-qtrpca", "Recover")
    widget.run()
    napari.run()


@click.command()
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results.",
)
@click.option("--view", is_flag=True, help="Also watch the run in napari.")
def command(out: Path, view: bool) -> None:
    """Recover a hyperspectral scene from 6 levels with 15% outliers, and report the gain."""
    import numpy as np

    from napari_qtrpca import io, metrics, samples
    from napari_qtrpca.batch import recover_files

    source = samples.path_of("indian_pines_corrupted")
    [outcome] = recover_files(source, out, progress=None)
    if outcome.error:
        raise InputError(outcome.error)
    paths = source, *outcome.outputs[:2], samples.path_of("indian_pines_truth")
    observed, low_rank, sparse, truth = (np.asarray(io.read(path).data) for path in paths)
    before, after = metrics.psnr(observed, truth), metrics.psnr(low_rank, truth)
    panels = {
        f"input, {before:.1f} dB": observed,
        f"low rank, {after:.1f} dB": low_rank,
        "sparse": sparse,
        "truth": truth,
    }
    _draw(picture := out / "before_and_after.png", panels)
    click.echo(
        f"Found {outcome.report}.\n"
        f"PSNR {before:.1f} dB -> {after:.1f} dB: {after - before:.1f} dB gained. See {picture}."
    )
    if view:
        _view(source)
