"""`qtrpca info`."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from napari_qtrpca import io
from napari_qtrpca.cli.flags import settings_of, with_settings
from napari_qtrpca.cli.recover import format_flag
from napari_qtrpca.settings.request import Settings
from napari_qtrpca.stack import Stack


def _understood(stack: Stack) -> Iterator[tuple[str, object]]:
    yield "format", stack.format
    yield "shape", f"{stack.shape}, {stack.dtype}"
    yield "axes", "not named in the file" if "?" in stack.axes else stack.axes
    if stack.wavelengths:
        yield (
            "wavelengths",
            f"{stack.wavelengths[0]:g} to {stack.wavelengths[-1]:g} {stack.wavelength_unit or '(no unit given)'}",
        )
    for label, values in ("pixel size", stack.scale), ("position", stack.position):
        if values:
            yield (
                label,
                ", ".join(f"{axis} {value:.10g} {stack.units.get(axis, '')}".strip() for axis, value in values.items()),
            )
    if stack.nodata is not None:
        yield "no-data", stack.nodata
    if stack.bad_bands:
        yield "bad bands", ", ".join(map(str, stack.bad_bands))


def _intended(stack: Stack, settings: Settings, format: str | None) -> Iterator[tuple[str, object]]:
    from napari_qtrpca.api import estimate, plan_for
    from napari_qtrpca.batch import outputs_of
    from napari_qtrpca.engine.summary import describe

    plan = estimate(plan_for(stack, settings))
    _, parts, report = outputs_of(plan.source.stack, stack.name, Path(), format)
    size = math.prod(plan.source.result_shape) * plan.source.result_dtype.itemsize
    yield "taken as", plan.source.stack.axes
    yield "found", describe(plan)
    yield "method", settings.updated(plan.estimates({})).method
    yield "tiles", f"{len(plan.grid)}, each needing up to {plan.tile_bytes / 1e6:.0f} MB of memory"
    yield "writes", ", ".join(f"{path} ({size / 1e6:.1f} MB)" for path in parts.values()) + f", {report}"


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@format_flag
@with_settings
def command(file: Path, format: str | None, **flags: Any) -> None:
    """Show what is understood of FILE, and what `recover` would do with the same options."""
    settings = settings_of(flags)
    stack = io.read(file, settings.variable)
    for lines in _understood(stack), _intended(stack, settings, format):
        for label, value in lines:
            click.echo(f"{label:<12} {value}")
