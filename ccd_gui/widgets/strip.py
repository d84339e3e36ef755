"""One row of thumbnails with a caption under each. A click opens them in Review."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QRect, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from ccd_gui.state.session import Session
from ccd_gui.widgets.pictures import draw_fitted, thumbnails_for
from ccd_gui.widgets.theme import COLOURS

_GAP = 4


class ThumbnailStrip(QWidget):
    clicked = Signal(int)

    def __init__(self, session: Session, name: str, side: int) -> None:
        super().__init__(accessibleName=name)
        self._session, self._side = session, side
        self.images = np.array([], np.int64)
        self._caption: Callable[[int], str] = str
        self._thumbnails = thumbnails_for(self, megabytes=20, side=max(side, 128))
        self.setFixedHeight(side + self.fontMetrics().height() + 2)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        session.closing.connect(lambda: self.present(self.images[:0], str))

    @property
    def room(self) -> int:
        return (self.width() + _GAP) // (self._side + _GAP)

    def present(self, images: np.ndarray, caption: Callable[[int], str]) -> None:
        """`caption` takes a place in `images`."""
        self.images, self._caption = images, caption
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := int(event.position().x()) // (self._side + _GAP)) < len(self.images):
            self.clicked.emit(int(self.images[place]))

    def paintEvent(self, event: QPaintEvent) -> None:
        shown = self.images[: self.room].tolist()
        paths = [self._session.project.image_path(image) for image in shown]
        self._thumbnails.want(paths)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            font = painter.font()
            font.setPointSizeF(font.pointSizeF() * 0.85)
            painter.setFont(font)
            painter.setPen(QColor(COLOURS.muted))
            for place, path in enumerate(paths):
                frame = QRect(place * (self._side + _GAP), 0, self._side, self._side)
                draw_fitted(painter, frame, self._thumbnails.get(path))
                below = QRect(frame.left(), frame.bottom(), frame.width(), self.height() - frame.bottom())
                painter.drawText(below, Qt.AlignmentFlag.AlignCenter, self._caption(place))
