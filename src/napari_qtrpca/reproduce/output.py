"""An experiment's table and plot."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_qtrpca.reproduce.experiment import Experiment, Row
from napari_qtrpca.runtime.atomic import replacing


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    text = str(value)
    return f"'{text}" if text.startswith(tuple("=+-@\t\r")) else text  # a spreadsheet would run it as a formula


def write_table(path: Path, rows: list[Row]) -> None:
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        table.writeheader()
        table.writerows({name: _cell(value) for name, value in row.items()} for row in rows)


def _grouped(rows: list[Row], *labels: str) -> dict[tuple[str | float, ...], list[Row]]:
    groups: dict[tuple[str | float, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[label] for label in labels), []).append(row)
    return groups


def _literal(value: str | float) -> str | float:
    """Matplotlib would typeset whatever stands between dollar signs in a file's name."""
    return value.replace("$", r"\$") if isinstance(value, str) else value


def _lines(axes: Axes, experiment: Experiment, rows: list[Row]) -> None:
    for (method,), series in _grouped(rows, "method").items():
        across = [_literal(row[experiment.x]) for row in series]
        [line] = axes.plot(
            across,
            [row[experiment.y] for row in series],
            "o" if experiment.x == "image" else "o-",
            ms=4,
            label=method,
        )
        if (published := f"published {experiment.y}") in series[0]:
            axes.plot(
                across,
                [row[published] for row in series],
                "x:",
                color=line.get_color(),
                label=f"{method}, published",
            )
    axes.set(
        xscale="log" if experiment.x == "sigma" else axes.get_xscale(),
        yscale="log" if experiment.y == "error" else "linear",
    )
    axes.tick_params("x", labelrotation=30 * (experiment.x == "image"))


def write_plot(path: Path, experiment: Experiment, rows: list[Row]) -> None:
    panels = _grouped(rows, *experiment.panel)
    columns = len(_grouped(rows, *experiment.panel[-1:]))
    lines = -(-len(panels) // columns)
    figure = Figure(figsize=(3.2 * columns + 3, 2.6 * lines + 0.8), layout="constrained")
    for axes, (key, shown) in zip(np.ravel(figure.subplots(lines, columns)), panels.items(), strict=False):
        if experiment.heat:
            across, up, heat = ([row[name] for row in shown] for name in (experiment.x, experiment.y, experiment.heat))
            figure.colorbar(
                axes.scatter(across, up, c=heat, marker="s", s=200, cmap="gray", vmin=0, vmax=1, edgecolors="gray")
            )
        else:
            _lines(axes, experiment, shown)
        title = ", ".join(f"{label} = {value}" for label, value in zip(experiment.panel, key, strict=True))
        axes.set(xlabel=experiment.x, ylabel=experiment.y, title=_literal(title))
    if not experiment.heat:
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", fontsize="x-small")
    figure.suptitle(experiment.title, fontsize="medium", wrap=True)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=90)
