"""The signs for present, absent and unsure. They are drawn, so they look alike in every font and at every density."""

import functools

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from ccd.domain.labels import State
from ccd_gui.widgets.theme import COLOURS

STATE_COLOURS = {State.PRESENT: COLOURS.present, State.ABSENT: COLOURS.absent, State.UNSURE: COLOURS.unsure}
_STROKES = {
    State.PRESENT: [[(0.25, 0.52), (0.43, 0.7), (0.76, 0.32)]],
    State.ABSENT: [[(0.3, 0.3), (0.7, 0.7)], [(0.7, 0.3), (0.3, 0.7)]],
    State.UNSURE: [
        [(0.35, 0.36), (0.41, 0.25), (0.57, 0.24), (0.65, 0.34), (0.61, 0.45), (0.5, 0.52), (0.5, 0.6)],
        [(0.5, 0.76), (0.5, 0.77)],
    ],
    State.UNDECIDED: [],
}


def draw_state_icon(
    painter: QPainter, box: QRectF, state: State, ink: str, fill: str | None, border: str | None
) -> None:
    painter.drawImage(box, _mark(box.width(), painter.device().devicePixelRatioF(), state, ink, fill, border))


@functools.cache
def _mark(side: float, density: float, state: State, ink: str, fill: str | None, border: str | None) -> QImage:
    """Dozens are on screen at once, and drawing each anew took a third of the time to the next image."""
    image = QImage(round(side * density), round(side * density), QImage.Format.Format_ARGB32_Premultiplied)
    image.setDevicePixelRatio(density)
    image.fill(Qt.GlobalColor.transparent)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(border) if border else Qt.GlobalColor.transparent)
        painter.setBrush(QColor(fill) if fill else Qt.GlobalColor.transparent)
        painter.drawRoundedRect(QRectF(0.5, 0.5, side - 1, side - 1), 4, 4)
        round_ends = Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
        painter.setPen(QPen(QColor(ink), side / 10, *round_ends))
        for stroke in _STROKES[state]:
            painter.drawPolyline([QPointF(x, y) * side for x, y in stroke])
    return image
