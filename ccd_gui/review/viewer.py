"""One image, with zoom and pan."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from ccd_gui.theme import COLOURS

_MOST_ZOOM = 64
ZOOM_STEP = 1.25


class Viewer(QWidget):
    """`zoom` is relative to the fit, and `centre` is the point in the middle, as shares of the image's sides."""

    def __init__(self) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus, accessibleName="Image")
        self.setMinimumSize(240, 200)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.picture: QImage | None = None
        self.message = ""
        self.zoom = 1.0
        self.centre = QPointF(0.5, 0.5)
        self._shrunk = QImage()
        self._dragged_from = QPointF()

    def present(self, content: QImage | str) -> None:
        self.picture, self.message = (None, content) if isinstance(content, str) else (content, "")
        self._shrunk = QImage()
        self.fit()

    def fit(self) -> None:
        self._look(1, QPointF(0.5, 0.5))

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        """The pixel under `around` stays where it is."""
        if self.picture is None:
            return
        zoom = min(max(self.zoom * factor, 1), _MOST_ZOOM)
        offset = QPointF() if around is None else self._as_shares(around - QRectF(self.rect()).center())
        self._look(zoom, self.centre + offset * (1 - self.zoom / zoom))

    def pan_by(self, pixels: QPointF) -> None:
        if self.picture is not None:
            self._look(self.zoom, self.centre - self._as_shares(pixels))

    def image_rect(self) -> QRectF:
        assert self.picture is not None
        size = self.picture.size().toSizeF().scaled(self.size().toSizeF(), Qt.AspectRatioMode.KeepAspectRatio)
        size *= self.zoom
        shift = QPointF(self.centre.x() * size.width(), self.centre.y() * size.height())
        return QRectF(QRectF(self.rect()).center() - shift, size)

    def _as_shares(self, pixels: QPointF) -> QPointF:
        area = self.image_rect()
        return QPointF(pixels.x() / area.width(), pixels.y() / area.height())

    def _look(self, zoom: float, centre: QPointF) -> None:
        margin = 0.5 / zoom  # keeps the image from being lost off screen
        self.zoom = zoom
        self.centre = QPointF(*(min(max(share, margin), 1 - margin) for share in (centre.x(), centre.y())))
        self.setCursor(Qt.CursorShape.OpenHandCursor if zoom > 1 else Qt.CursorShape.ArrowCursor)
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_from = event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.pan_by(event.position() - self._dragged_from)
        self._dragged_from = event.position()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            painter.setPen(QColor(COLOURS.muted))
            inside = self.rect().adjusted(10, 8, -10, -8)
            if self.picture is None:
                painter.drawText(inside, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.message)
                return
            area = self.image_rect()
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(area, self._without_aliasing(self.picture, area))
            scale = area.width() * self.devicePixelRatioF() / self.picture.width()
            corner = Qt.AlignmentFlag.AlignBottom | Qt.AlignmentFlag.AlignLeft
            caption = f"{self.picture.width()} × {self.picture.height()} · {scale:.0%}"
            painter.fillRect(painter.boundingRect(inside, corner, caption).adjusted(-4, -1, 4, 1), QColor(0, 0, 0, 190))
            painter.drawText(inside, corner, caption)

    def _without_aliasing(self, picture: QImage, area: QRectF) -> QImage:
        """The painter samples four pixels, so under half size it would drop fine lines. Scaling averages them all."""
        size = (area.size() * self.devicePixelRatioF()).toSize()
        if size.width() * 2 > picture.width():
            return picture
        if self._shrunk.size() != size:
            self._shrunk = picture.scaled(size, mode=Qt.TransformationMode.SmoothTransformation)
        return self._shrunk
