"""The thumbnail grid. It paints only what is in view; Qt's item views lay out every item first."""

from PySide6.QtCore import QEvent, QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QHelpEvent, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QFrame, QToolTip

from ccd.domain.labels import State
from ccd.domain.review import Status
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import plain_tooltip
from ccd_gui.widgets.pictures import draw_fitted, thumbnails_for
from ccd_gui.widgets.theme import COLOURS
from ccd_gui.workspaces.review.state_icons import draw_state_icon

_NARROWEST_TILE = 104
_GAP = 4


class ThumbnailGrid(QAbstractScrollArea):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.setAccessibleName("Thumbnails")
        self._session = session
        self.thumbnails = thumbnails_for(self.viewport(), megabytes=150)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setMinimumWidth(_NARROWEST_TILE + 20)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        session.editor.edited.connect(self._repaint)
        session.selection.changed.connect(self._fit_scroll_bar)
        session.selection.current_changed.connect(self._show_current)

    @property
    def columns(self) -> int:
        return max(1, self.viewport().width() // _NARROWEST_TILE)

    @property
    def page(self) -> int:
        return self.columns * max(1, self.viewport().height() // self._tile_size().height())

    def tile_rect(self, place: int) -> QRect:
        size = self._tile_size()
        line, column = divmod(place, self.columns)
        return QRect(QPoint(column * size.width(), line * size.height() - self.verticalScrollBar().value()), size)

    def _tile_size(self) -> QSize:
        width = self.viewport().width() // self.columns
        return QSize(width, width + self.fontMetrics().height())

    def _place_at(self, point: QPoint) -> int | None:
        size = self._tile_size()
        column = min(point.x() // size.width(), self.columns - 1)
        place = (point.y() + self.verticalScrollBar().value()) // size.height() * self.columns + column
        return place if 0 <= place < len(self._session.selection.images) else None

    def _repaint(self) -> None:
        self.viewport().update()

    def _fit_scroll_bar(self) -> None:
        lines = -(-len(self._session.selection.images) // self.columns)
        bar = self.verticalScrollBar()
        bar.setRange(0, max(0, lines * self._tile_size().height() - self.viewport().height()))
        bar.setPageStep(self.viewport().height())
        bar.setSingleStep(self._tile_size().height() // 3)

    def _show_current(self) -> None:
        tile, bar = self.tile_rect(self._session.selection.place), self.verticalScrollBar()
        below = tile.bottom() + 1 - self.viewport().height()
        bar.setValue(bar.value() + (tile.top() if tile.top() < 0 else max(below, 0)))
        self._repaint()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_scroll_bar()
        self._show_current()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := self._place_at(event.position().toPoint())) is not None:
            self._session.selection.go_to(place)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (place := self._place_at(event.pos())) is not None:
            path = self._session.project.images.paths[self._session.selection.images[place]]
            QToolTip.showText(event.globalPos(), plain_tooltip(path), self.viewport(), self.tile_rect(place))
            return True
        return super().viewportEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self._session.is_open:
            return
        first = self.verticalScrollBar().value() // self._tile_size().height() * self.columns
        images = self._session.selection.images[first : first + 2 * self.page + 2 * self.columns].tolist()
        paths = [self._session.project.image_path(image) for image in images]
        self.thumbnails.want(paths)
        with QPainter(self.viewport()) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            font = painter.font()
            font.setPointSizeF(font.pointSizeF() * 0.85)
            painter.setFont(font)
            for place, (image, path) in enumerate(zip(images, paths, strict=True), first):
                if self.tile_rect(place).intersects(event.rect()):
                    self._paint_tile(painter, place, image, self.thumbnails.get(path))

    def _paint_tile(self, painter: QPainter, place: int, image: int, picture: QImage | str | None) -> None:
        tile = self.tile_rect(place)
        frame = QRect(tile.topLeft() + QPoint(_GAP, _GAP), QSize(1, 1) * (tile.width() - 2 * _GAP))
        is_current = place == self._session.selection.place
        draw_fitted(painter, frame, picture)

        caption = QRect(frame.left(), frame.bottom() + 2, frame.width(), tile.bottom() - frame.bottom())
        name = self._session.project.images.ids[image]
        painter.setPen(QColor(COLOURS.text if is_current else COLOURS.muted))
        shown = painter.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, caption.width())
        painter.drawText(caption, Qt.AlignmentFlag.AlignCenter, shown)

        badge = QRectF(frame.right() - 21, frame.top() + 4, 18, 18)
        if image in self._session.editor.disputed:
            draw_state_icon(painter, badge, State.UNSURE, COLOURS.base, COLOURS.unsure, None)
        elif self._session.editor.statuses[image] == Status.CONFIRMED:
            draw_state_icon(painter, badge, State.PRESENT, COLOURS.base, COLOURS.present, None)
        elif self._session.editor.statuses[image] == Status.STARTED:
            draw_state_icon(painter, badge, State.UNDECIDED, COLOURS.unsure, COLOURS.base, COLOURS.unsure)
            painter.drawText(badge.translated(0, -3), Qt.AlignmentFlag.AlignCenter, "…")
        if is_current:
            painter.setPen(QPen(QColor(COLOURS.accent), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(frame.adjusted(-1, -1, 1, 1), 3, 3)
