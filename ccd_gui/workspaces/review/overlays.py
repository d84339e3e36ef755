"""What is drawn over an image: a detector's evidence in orange, and readers' marks in green."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen, QPolygonF, QTransform

from ccd.domain.evidence import Evidence
from ccd.domain.marks import Mark
from ccd_gui.widgets.theme import COLOURS

_ORANGE = "#ff9f1c"
# Lines differ in style as well as in width, so that the scale does not rest on colour.
_CONTOURS = {0.25: (1.2, Qt.PenStyle.DotLine), 0.5: (1.2, Qt.PenStyle.DashLine), 0.75: (1.8, Qt.PenStyle.SolidLine)}
FAINTEST_OUTLINE = min(_CONTOURS)
_SMOOTHING = 4
POINT_RADIUS = 11


@dataclass(frozen=True)
class Overlay:
    """`note` says what it shows. `outlines`, by strength, and `strongest` are in shares of the image's sides."""

    note: str
    picture: QImage | None = None
    outlines: Sequence[tuple[float, QPainterPath]] = ()
    strongest: QRectF | None = None

    @classmethod
    def of_evidence(cls, note: str, evidence: Evidence) -> Self:
        from contourpy import contour_generator  # not needed to start the window

        size = np.array(evidence.strengths.shape[::-1]) * _SMOOTHING
        smooth = Image.fromarray(evidence.strengths.astype(np.float32)).resize(tuple(size), Image.Resampling.BICUBIC)
        # The border of zeros closes the outlines that touch the image's edge.
        contours, outlines = contour_generator(z=np.pad(np.asarray(smooth), 1)), []
        for strength in _CONTOURS:
            path = QPainterPath()
            for line in contours.lines(strength):
                path.addPolygon(QPolygonF([QPointF(*point) for point in ((np.asarray(line) - 0.5) / size).tolist()]))
            outlines.append((strength, path))
        left, top, right, bottom = evidence.box
        return cls(note, outlines=outlines, strongest=QRectF(left, top, right - left, bottom - top))

    def paint(self, painter: QPainter, area: QRectF, view: QRectF) -> None:
        """`area` is where the image lies, and `view` is all that is on screen."""
        if self.picture:
            painter.drawImage(area, self.picture)
        to_screen = QTransform(area.width(), 0, 0, area.height(), area.left(), area.top())
        for strength, path in self.outlines:
            _stroke(painter, to_screen.map(path), _ORANGE, *_CONTOURS[strength])
        if self.strongest:
            _stroke(painter, _corners(to_screen.mapRect(self.strongest)), COLOURS.text, 1.4)
        if self.outlines:
            _paint_scale(painter, view)


def _corners(box: QRectF) -> QPainterPath:
    """Only the corners, which leave the finding uncovered."""
    path, arm = QPainterPath(), min(8, box.width() / 3, box.height() / 3)
    for x, across in ((box.left(), arm), (box.right(), -arm)):
        for y, down in ((box.top(), arm), (box.bottom(), -arm)):
            path.addPolygon(QPolygonF([QPointF(x + across, y), QPointF(x, y), QPointF(x, y + down)]))
    return path


def _paint_scale(painter: QPainter, view: QRectF) -> None:
    metrics = painter.fontMetrics()
    line, entry, title = metrics.height(), 34 + metrics.horizontalAdvance("00%  "), "Evidence  "
    left, top = view.left() + 10, view.top() + 12 + line
    width = metrics.horizontalAdvance(title) + entry * len(_CONTOURS)
    painter.fillRect(QRectF(left - 4, top - 4, width + 4, line + 7), QColor(0, 0, 0))
    painter.setPen(QColor(COLOURS.muted))
    painter.drawText(QRectF(left, top, width, line), title)
    for at, (strength, style) in enumerate(_CONTOURS.items()):
        start = left + metrics.horizontalAdvance(title) + at * entry
        sample = QPainterPath(QPointF(start, top + line / 2))
        sample.lineTo(start + 26, top + line / 2)
        _stroke(painter, sample, _ORANGE, *style)
        painter.drawText(QRectF(start + 31, top, entry, line), f"{strength:.0%}")


def mark_rect(mark: Mark, area: QRectF) -> QRectF:
    """On screen. A point gets a ring around it, which leaves the finding itself uncovered."""
    left, top, right, bottom = (np.array(mark.shares) * ((area.width(), area.height()) * 2)).tolist()
    rect, reach = QRectF(QPointF(left, top), QPointF(right, bottom)).translated(area.topLeft()), POINT_RADIUS
    return rect.adjusted(-reach, -reach, reach, reach) if mark.is_point else rect


def paint_mark(painter: QPainter, mark: Mark, area: QRectF, title: str, is_picked: bool) -> None:
    rect, path, colour = mark_rect(mark, area), QPainterPath(), COLOURS.present if is_picked else COLOURS.muted
    path.addEllipse(rect) if mark.is_point else path.addRect(rect)
    _stroke(painter, path, colour, 1.8 if is_picked else 1.2)
    if title:
        text = painter.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, 160)
        box = QRectF(painter.fontMetrics().boundingRect(text).adjusted(-3, 0, 3, 0))
        box.moveTopLeft(rect.bottomLeft() + QPointF(0, 4))
        painter.fillRect(box, QColor(0, 0, 0, 170))
        painter.setPen(QColor(colour))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)


def _stroke(
    painter: QPainter, path: QPainterPath, colour: str, width: float, style: Qt.PenStyle = Qt.PenStyle.SolidLine
) -> None:
    """A dark edge keeps the line visible on white bone."""
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.strokePath(path, QPen(QColor(0, 0, 0, 110), width + 1.5))
    painter.strokePath(path, QPen(QColor(colour), width, style))
