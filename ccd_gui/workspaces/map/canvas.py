"""One map: drag to pan, turn the wheel to zoom, and drag with Shift or the right button for a lasso."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
    QPolygonF,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QWidget

from ccd.analysis.exploring.regions import Region
from ccd_gui.state.session import Session
from ccd_gui.widgets.pictures import draw_fitted, thumbnails_for
from ccd_gui.widgets.theme import COLOURS
from ccd_gui.workspaces.map.dots import Dots

ZOOM_STEP = 1.3
_MOST_FOR_THUMBNAILS = 250
_TILE, _HOVER_TILE = 52, 128
_FINE_NAMES_FROM_ZOOM = 2
_SAME_NAME_GAP = 180
_BACKING = QColor(10, 12, 15, 200)


class MapCanvas(QWidget):
    """`seen` holds the dots in view, in device pixels. `zoom` is relative to the fit."""

    lassoed = Signal(object, bool)
    """The images, and whether they add to those chosen already."""
    opened = Signal(int)

    def __init__(self, session: Session) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus, accessibleName="Map", mouseTracking=True)
        self.setMinimumSize(240, 200)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self._session = session
        self._thumbnails = thumbnails_for(self, megabytes=60)
        self.dots: Dots | None = None
        self.message = ""
        self.names: list[tuple[Region, str]] = []
        self.describe: Callable[[int], list[str]] = lambda image: []
        self.always_lasso = False
        self.zoom = 1.0
        self.hovered: int | None = None
        self._centre, self._extent = QPointF(), (1.0, 1.0)
        self._seen: tuple[Dots, QImage] | None = None
        self._lasso: QPolygonF | None = None
        self._dragged_from = QPointF()

    def present(self, content: Dots | str, refit: bool = False) -> None:
        self.dots, self.message = (None, content) if isinstance(content, str) else (content, "")
        self.fit() if refit else self._look(self.zoom, self._centre)

    def fit(self) -> None:
        if self.dots and len(self.dots.images):
            (left, right), (top, bottom) = (
                (float(axis.min()), float(axis.max())) for axis in (self.dots.x, self.dots.y)
            )
            self._extent = max(right - left, 1e-4), max(bottom - top, 1e-4)
            self._centre = QPointF(left + right, top + bottom) / 2
        self._look(1, self._centre)

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        zoom = min(max(self.zoom * factor, 0.5), 5000)
        offset = QPointF() if around is None else (around - self.rect().toRectF().center()) / self._scale
        self._look(zoom, self._centre + offset * (1 - self.zoom / zoom))

    def pan_by(self, pixels: QPointF) -> None:
        self._look(self.zoom, self._centre - pixels / self._scale)

    @property
    def seen(self) -> Dots:
        return self._view()[0]

    @property
    def _scale(self) -> float:
        return 0.9 * self.zoom * min(self.width() / self._extent[0], self.height() / self._extent[1])

    @property
    def _origin(self) -> QPointF:
        return self._centre - self.rect().toRectF().center() / self._scale

    def _look(self, zoom: float, centre: QPointF) -> None:
        self.zoom, self._centre, self._seen, self.hovered = zoom, centre, None, None
        self.update()

    def _view(self) -> tuple[Dots, QImage]:
        assert self.dots is not None
        if self._seen is None:
            density = self.devicePixelRatioF()
            seen = self.dots.in_view(self._origin, self._scale * density, self.size() * density)
            self._seen = seen, seen.picture(self.size() * density, density)
        return self._seen

    def _pixel(self, place: int) -> QPoint:
        return QPoint(int(self.seen.x[place]), int(self.seen.y[place])) / self.devicePixelRatioF()

    def _tile(self, place: int) -> QRect:
        return QRect(self._pixel(place) - QPoint(_TILE, _TILE) / 2, QSize(_TILE, _TILE))

    def _tiles(self) -> list[int]:
        """The places of the dots that are drawn as thumbnails: as many as fit without overlapping."""
        seen, side = self.seen, (_TILE + 4) * self.devicePixelRatioF()
        if len(seen.images) > _MOST_FOR_THUMBNAILS or (self.zoom < 1.5 and len(seen.images) > 40):
            return []
        kept: list[int] = []
        for place in np.argsort(seen.images).tolist():
            if not (
                (np.abs(seen.x[kept] - seen.x[place]) < side) & (np.abs(seen.y[kept] - seen.y[place]) < side)
            ).any():
                kept.append(place)
        return kept

    def _dot_at(self, position: QPointF) -> int | None:
        density = self.devicePixelRatioF()
        under = (place for place in self._tiles() if self._tile(place).contains(position.toPoint()))
        return next(under, self.seen.nearest(position * density, 8 * density))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._look(self.zoom, self._centre)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._dragged_from, self.hovered = event.position(), None
        is_asked = event.modifiers() or event.button() == Qt.MouseButton.RightButton
        if is_asked or (self.always_lasso and event.button() == Qt.MouseButton.LeftButton):
            self._lasso = QPolygonF([event.position()])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._lasso is not None:
            self._lasso.append(event.position())
        elif event.buttons():
            self.pan_by(event.position() - self._dragged_from)
            self._dragged_from = event.position()
        elif self.dots:
            self.hovered = self._dot_at(event.position())
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        lasso, self._lasso, density = self._lasso, None, self.devicePixelRatioF()
        if lasso is not None and self.dots:
            images = self.seen.within(QTransform.fromScale(density, density).map(lasso), self.size() * density)
            self.lassoed.emit(images, bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier))
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self.dots and (place := self._dot_at(event.position())) is not None:
            self.opened.emit(int(self.seen.images[place]))

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            if self.dots is None or not len(self.dots.images):
                painter.fillRect(self.rect(), QColor(COLOURS.base))
                painter.setPen(QColor(COLOURS.muted))
                text = self.message or "No image passes the filter. Clear it here, or change it in Review."
                centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(self.rect().adjusted(20, 0, -20, 0), centred, text)
                return
            seen, picture = self._view()
            painter.drawImage(0, 0, picture)
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            tiles = self._tiles()
            places = ([] if self.hovered is None else [self.hovered]) + tiles
            paths = {place: self._session.project.image_path(int(seen.images[place])) for place in places}
            self._thumbnails.want(list(paths.values()))
            for place in tiles:
                frame = self._tile(place)
                painter.fillRect(frame.adjusted(-2, -2, 2, 2), QColor(int(seen.colours[place])))
                draw_fitted(painter, frame, self._thumbnails.get(paths[place]))
            if not tiles:
                self._paint_names(painter)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(COLOURS.text), 1.5))
            if self._lasso is not None:
                painter.drawPolygon(self._lasso)
            if self.hovered is not None:
                painter.drawEllipse(self._pixel(self.hovered), 7, 7)
                self._paint_card(painter, self.hovered, self._thumbnails.get(paths[self.hovered]))

    def _paint_names(self, painter: QPainter) -> None:
        taken: list[tuple[QRect, str]] = []
        painter.setPen(QColor(COLOURS.text))
        origin, scale, is_close = self._origin, self._scale, self.zoom >= _FINE_NAMES_FROM_ZOOM
        for region, name in self.names:
            centre = ((QPointF(region.x, -region.y) - origin) * scale).toPoint()
            if region.is_fine == is_close and self.rect().contains(centre):
                shown = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, 180)
                box = self.fontMetrics().boundingRect(shown).adjusted(-5, -1, 5, 1)
                box.moveCenter(centre - QPoint(0, box.height()))  # a small cluster would be hidden under it
                box.moveTo(max(0, min(box.left(), self.width() - box.width())), max(0, box.top()))
                gaps = ((other, _SAME_NAME_GAP if said == name else 8) for other, said in taken)
                if not any(box.adjusted(-gap, -gap, gap, gap).intersects(other) for other, gap in gaps):
                    taken.append((box, name))
                    painter.fillRect(box, _BACKING)
                    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, shown)

    def _paint_card(self, painter: QPainter, place: int, picture: QImage | str | None) -> None:
        point, metrics = self._pixel(place), self.fontMetrics()
        lines = self.describe(int(self.seen.images[place]))[: _HOVER_TILE // metrics.height()]
        card = QRect(point + QPoint(14, 14), QSize(_HOVER_TILE + 230, _HOVER_TILE + 12))
        if card.right() > self.width():
            card.moveRight(max(point.x() - 14, card.width()))
        if card.bottom() > self.height():
            card.moveBottom(point.y() - 14)
        painter.fillRect(card, QColor(COLOURS.raised))
        draw_fitted(painter, QRect(card.topLeft() + QPoint(6, 6), QSize(_HOVER_TILE, _HOVER_TILE)), picture)
        text = "\n".join(metrics.elidedText(line, Qt.TextElideMode.ElideRight, 208) for line in lines)
        painter.drawText(card.adjusted(_HOVER_TILE + 14, 6, -6, -6), Qt.AlignmentFlag.AlignTop, text)
