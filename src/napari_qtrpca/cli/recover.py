"""`qtrpca recover`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from napari_qtrpca import io
from napari_qtrpca.cli.flags import settings_of, with_settings
from napari_qtrpca.errors import InputError

format_flag = click.option(
    "--format",
    type=click.Choice(list(io.FORMATS), case_sensitive=False),
    help="Of the results. By default the input's.",
)


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import Client

        client = Client(address)
    except ModuleNotFoundError:
        raise InputError('--scheduler needs the "cluster" extra: pip install "napari-qtrpca[cluster]"') from None
    except (OSError, ValueError) as error:
        raise InputError(f"No dask scheduler answers at {address}: {error}") from None
    with client:
        yield


@click.command()
@click.argument("inputs", nargs=-1, required=True)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the results.",
)
@format_flag
@click.option("--overwrite", is_flag=True, help="Replace results that are already there.")
@click.option("--mask", type=click.Path(path_type=Path), help="An image that is not 0 where entries are invalid.")
@click.option("--threads", type=click.IntRange(1), help="By default, all cores.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the tiles on this dask.distributed cluster.")
@click.option("--progress/--no-progress", default=None, help="Show a progress bar. By default, on a terminal.")
@with_settings
def command(inputs: tuple[str, ...], out: Path, scheduler: str | None, **flags: Any) -> None:
    """Split each of INPUTS into <name>_low_rank, <name>_sparse and <name>_report.json.

    INPUTS are files, folders and globs. Finished inputs are skipped, and an interrupted one resumes.
    Every option can be left out: it is then estimated from each input. Lists take commas.
    """
    options = {name: flags.pop(name) for name in ("format", "overwrite", "mask", "threads", "progress")}
    settings, counts = settings_of(flags), Counter[str]()
    from napari_qtrpca.batch import outcomes

    with _cluster(scheduler):
        for outcome in outcomes(inputs, out, settings, **options):
            counts[outcome.status] += 1
            click.echo(outcome, err=outcome.status == "failed")
    if counts.total() > 1 or not counts["failed"]:
        click.echo(
            f"{counts['done']} done, {counts['skipped']} skipped, {counts['failed']} failed. The results are in {out}."
        )
    if counts["failed"]:
        raise SystemExit(1)
