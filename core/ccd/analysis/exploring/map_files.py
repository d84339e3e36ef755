"""A map as coordinates, or as a figure."""

from pathlib import Path

import numpy as np

from ccd.analysis.exploring.map_data import MapData, MapStyle
from ccd.analysis.exploring.regions import named_regions
from ccd.base.files import staged_file
from ccd.formats.figures import saved_figure
from ccd.formats.reports import as_csv

_MOST_AS_VECTORS = 20_000
# White, which stands out in the dark window, would vanish on paper.
_ON_PAPER = {"#ffffff": "#000000", "#e8e8e8": "#000000", "#59616d": "#c4c8ce", "#ffee22": "#d8c400"}


def write_coordinates(target: Path, ids: list[str], points: np.ndarray, shown: np.ndarray) -> None:
    rows = zip(np.flatnonzero(shown).tolist(), points[shown].tolist(), strict=True)
    with staged_file(target) as staging:
        staging.write_text(
            as_csv([("ID", "x", "y"), *((ids[at], f"{x:.6g}", f"{y:.6g}") for at, (x, y) in rows)]), "utf-8"
        )


def write_map_figure(
    target: Path, title: str, points: np.ndarray, shown: np.ndarray, data: MapData, map_style: MapStyle
) -> None:
    colouring, count = data.colouring(map_style), int(shown.sum())
    with saved_figure(target, 10, 7.5) as figure:
        axes = figure.add_subplot(title=title, xticks=[], yticks=[])
        axes.set_aspect("equal", "datalim")
        style = {"markersize": min(max(200 / max(count, 1) ** 0.5, 0.6), 6), "markeredgewidth": 0}
        legend, dots = colouring.legend(shown), []
        for at, _ in reversed(legend):
            colour = _ON_PAPER.get(colouring.colours[at], colouring.colours[at])
            own = points[shown & (colouring.classes == at)]
            dots += axes.plot(*own.T, "o", color=colour, rasterized=count > _MOST_AS_VECTORS, **style)
        key = {"loc": "outside right upper", "frameon": False, "markerscale": 7 / style["markersize"]}
        figure.legend(dots[::-1], [name for _, name in legend], **key)
        figure.draw_without_rendering()
        taken: list = []
        for region in named_regions(np.where(shown[:, None], points, np.nan), data.cells):
            if not region.is_fine:
                box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1.5}
                name = axes.text(region.x, region.y, data.titles[region.concept][:32], ha="center", size=7, bbox=box)
                extent = name.get_window_extent()
                name.remove() if extent.count_overlaps(taken) else taken.append(extent)
