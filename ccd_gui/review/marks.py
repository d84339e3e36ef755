"""The signs for present, absent and unsure. They are drawn, so they look alike in every font and at every density."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from ccd_gui.theme import COLOURS
from core.labels import State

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


def draw_mark(painter: QPainter, box: QRectF, state: State, ink: str, fill: str | None, border: str | None) -> None:
    painter.setPen(QColor(border) if border else Qt.GlobalColor.transparent)
    painter.setBrush(QColor(fill) if fill else Qt.GlobalColor.transparent)
    painter.drawRoundedRect(box.adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
    round_ends = Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
    painter.setPen(QPen(QColor(ink), box.width() / 10, *round_ends))
    for stroke in _STROKES[state]:
        painter.drawPolyline([box.topLeft() + QPointF(x * box.width(), y * box.height()) for x, y in stroke])
