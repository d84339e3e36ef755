"""Charts as PNG, SVG or CSV."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.domain.charts import Chart
from ccd.formats.reports import as_csv

FIGURE_SUFFIXES = (".png", ".svg", ".csv")


def check_figure_name(target: Path) -> None:
    if target.suffix.lower() not in FIGURE_SUFFIXES:
        raise UserError(f"The name {target.name} does not say which format. End it in {', '.join(FIGURE_SUFFIXES)}.")


@contextmanager
def saved_figure(target: Path, width: float, height: float) -> Iterator[Any]:
    """A Matplotlib figure of so many inches, written when the block ends."""
    from matplotlib import rc_context  # slow to import
    from matplotlib.figure import Figure

    # Dollar signs in a concept's name are not mathematics.
    with rc_context({"text.parse_math": False, "svg.fonttype": "none"}), staged_file(target) as staging:
        figure = Figure((width, height), dpi=200, layout="constrained")
        yield figure
        figure.savefig(staging, format=target.suffix[1:].lower())


def write_charts(charts: Sequence[Chart], target: Path, title: str = "") -> None:
    check_figure_name(target)
    if target.suffix.lower() == ".csv":
        with staged_file(target) as staging:
            staging.write_text(as_csv(list(_rows(charts))), "utf-8")
        return
    columns = min(len(charts), 2)
    rows = -(-len(charts) // columns)
    with saved_figure(target, 5.5 * columns, 3.6 * rows) as figure:
        figure.suptitle(title)
        for at, chart in enumerate(charts, 1):
            _draw(chart, figure.add_subplot(rows, columns, at))


def _rows(charts: Sequence[Chart]) -> Iterator[list[str]]:
    yield ["Chart", "Series", "x", "y", "Low", "High"]
    for chart in charts:
        for series in chart.series:
            for values in zip(series.x, series.y, *(series.band or [np.full(len(series.x), np.nan)] * 2), strict=True):
                yield [chart.title, series.name, *("" if np.isnan(value) else f"{value:.6g}" for value in values)]


def _draw(chart: Chart, axes: Any) -> None:
    lines = []
    for series in chart.series:
        style = {"histogram": "solid", "points": "none"}.get(series.style, series.style)
        marker = "o" if series.style == "points" else ""
        lines += axes.plot(*series.outline(), color=series.colour, linestyle=style, marker=marker)
        if series.band:
            axes.fill_between(series.x, *series.band, color=series.colour, alpha=0.2, linewidth=0)
    if chart.marker:
        x, y = chart.marker
        axes.axvline(x, color="black", linewidth=0.8) if y is None else axes.plot(x, y, "ko")
    if chart.log_y:
        axes.set_yscale("log")
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.yaxis.set_minor_formatter("")
    axes.set(title=chart.title, xlabel=chart.x_label, ylabel=chart.y_label, xlim=chart.x_range, ylim=chart.y_range)
    if len(lines) > 1:
        axes.legend(lines, [series.name for series in chart.series], frameon=False)
