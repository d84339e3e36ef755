"""Plots as data. The window draws them, and `ccd.formats.figures` writes them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

# Told apart with any kind of colour blindness, on dark and on white. Lines differ in style too.
BLUE, ORANGE, GREEN, PINK, GREY = "#3f9be0", "#e69f00", "#1fae86", "#cc79a7", "#8a94a2"


@dataclass(frozen=True)
class Series:
    """`band` is the lower and upper edge of its uncertainty. A histogram's `x` are its bins' left edges."""

    name: str
    x: np.ndarray
    y: np.ndarray
    colour: str = BLUE
    style: Literal["solid", "dashed", "dotted", "histogram", "points"] = "solid"
    band: tuple[np.ndarray, np.ndarray] | None = None

    def outline(self) -> tuple[np.ndarray, np.ndarray]:
        if self.style != "histogram":
            return self.x, self.y
        edges = np.append(self.x, 2 * self.x[-1] - self.x[-2])
        return np.repeat(edges, 2)[1:-1], np.repeat(self.y, 2)


@dataclass(frozen=True)
class Chart:
    """`marker` is a vertical line at (x, None), or a point."""

    title: str
    x_label: str
    y_label: str
    series: list[Series]
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    log_y: bool = False
    marker: tuple[float, float | None] | None = None
