"""Half a million dots as one image. NumPy writes them some ten times faster than a painter draws them."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPolygonF

from ccd.analysis.exploring.map_data import Colouring
from ccd_gui.widgets.theme import COLOURS

_LARGEST_RADIUS = 4.0
_RIM = 10
_MOST_PIXELS_WRITTEN = 1_500_000


@dataclass(frozen=True)
class Dots:
    """The points that are shown, in the order of painting. y grows downward."""

    images: np.ndarray
    x: np.ndarray
    y: np.ndarray
    colours: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, shown: np.ndarray, colouring: Colouring, chosen: np.ndarray | None) -> "Dots":
        """Where some are `chosen`, the others fade."""
        bright = [QColor(name) for name in colouring.colours]
        palette = np.array([colour.rgb() for colour in [*map(_faded, bright), *bright]], np.uint32)
        layers = (colouring.classes + len(bright) * (True if chosen is None else chosen)).astype(np.uint8)
        images = np.flatnonzero(shown)
        images = images[np.argsort(layers[images], kind="stable")]
        return cls(images, points[:, 0][images], -points[:, 1][images], palette[layers[images]])

    def in_view(self, origin: QPointF, scale: float, size: QSize) -> "Dots":
        """With whole pixels for coordinates."""
        x, y = (self.x - origin.x()) * scale, (self.y - origin.y()) * scale
        inside = (x >= 0) & (x < size.width()) & (y >= 0) & (y < size.height())
        at = slice(None) if inside.all() else np.flatnonzero(inside)
        return Dots(self.images[at], x[at].astype(np.int32), y[at].astype(np.int32), self.colours[at])

    def picture(self, size: QSize, density: float) -> QImage:
        count, width = max(len(self.images), 1), size.width() + 2 * _RIM
        fitting = density * min(max(140 / count**0.5, 0.5), _LARGEST_RADIUS)
        radius = min(fitting, (_MOST_PIXELS_WRITTEN / count / np.pi) ** 0.5, _RIM - 1)
        down, right = np.mgrid[-_RIM + 1 : _RIM, -_RIM + 1 : _RIM]
        offsets = (down * width + right)[np.hypot(down, right) <= radius]
        pixels = np.full((size.height() + 2 * _RIM, width), QColor(COLOURS.base).rgb(), np.uint32)
        centres = (self.y + _RIM) * width + self.x + _RIM
        if len(offsets) == 1:
            pixels.ravel()[centres] = self.colours
        else:
            pixels.ravel()[(centres[:, None] + offsets).ravel()] = np.repeat(self.colours, len(offsets))
        whole = QImage(pixels.data, width, len(pixels), QImage.Format.Format_RGB32)
        picture = whole.copy(_RIM, _RIM, size.width(), size.height())
        picture.setDevicePixelRatio(density)
        return picture

    def within(self, outline: QPolygonF, size: QSize) -> np.ndarray:
        mask = QImage(size, QImage.Format.Format_Grayscale8)
        mask.fill(0)
        with QPainter(mask) as painter:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(Qt.GlobalColor.white)
            painter.drawPolygon(outline, Qt.FillRule.WindingFill)
        filled = np.frombuffer(mask.constBits(), np.uint8).reshape(size.height(), -1)
        return self.images[filled[self.y, self.x] > 0]

    def nearest(self, point: QPointF, reach: float) -> int | None:
        """Its place among the dots."""
        near = np.flatnonzero(np.abs(self.x - round(point.x())) <= reach)
        gaps = np.hypot(self.x[near] - point.x(), self.y[near] - point.y())
        return int(near[gaps.argmin()]) if len(near) and gaps.min() <= reach else None


def _faded(colour: QColor) -> QColor:
    ground = QColor(COLOURS.base)
    channels = zip(*((each.red(), each.green(), each.blue()) for each in (colour, ground)), strict=True)
    red, green, blue = (round(0.28 * own + 0.72 * under) for own, under in channels)
    return QColor(red, green, blue)
