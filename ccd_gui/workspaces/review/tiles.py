"""A page of tiles, which all take one state until the reader changes some."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, QRect, QRectF, QSettings, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QWidget

from ccd.domain.labels import State
from ccd_gui.state.session import Session
from ccd_gui.widgets.pictures import Crop, Source, draw_fitted, thumbnails_for
from ccd_gui.widgets.theme import COLOURS
from ccd_gui.workspaces.review.state_icons import STATE_COLOURS, draw_state_icon

_SIDES = (112, 144, 176, 224, 300, 400)


class Tiles(QWidget):
    """`images` may be more than fit. Those that do not are the next page, and are decoded ahead."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus, accessibleName="Tiles")
        self._session = session
        self._thumbnails = thumbnails_for(self, megabytes=200, side=448)
        self.side = min(_SIDES, key=lambda side: abs(side - int(str(QSettings().value("review/tile_side", 176)))))
        self.usual_state = State.PRESENT
        self.crop_of: Callable[[int], tuple[float, float, float, float] | None] = lambda image: None
        self.images: list[int] = []
        self.captions: dict[int, str] = {}
        self.exceptions: dict[int, State] = {}
        self.place = 0
        self.message = ""
        self._thumbnails.arrived.connect(self.changed)
        session.closing.connect(lambda: self.present([], {}, ""))

    @property
    def columns(self) -> int:
        return max(1, self.width() // self.side)

    @property
    def _rows(self) -> int:
        return max(1, self.height() // self.side)

    @property
    def page(self) -> list[int]:
        return self.images[: self.columns * self._rows]

    @property
    def is_loaded(self) -> bool:
        return all(self._thumbnails.get(self._path(image)) is not None for image in self.page)

    def states(self) -> dict[int, State]:
        """Of the images whose pictures are on screen."""
        visible = (image for image in self.page if isinstance(self._thumbnails.get(self._path(image)), QImage))
        return {image: self.exceptions.get(image, self.usual_state) for image in visible}

    def present(self, images: list[int], captions: dict[int, str], when_empty: str) -> None:
        self.images, self.captions, self.message, self.place = images, captions, when_empty, 0
        self._want()

    def move_by(self, step: int) -> None:
        self.place = min(max(self.place + step, 0), max(len(self.page) - 1, 0))
        self.update()

    def mark(self, state: State) -> None:
        """Marked so already, it goes back to the page's usual state."""
        for image in self.page[self.place : self.place + 1]:
            if state not in (self.exceptions.pop(image, None), self.usual_state):
                self.exceptions[image] = state
        self.update()
        self.changed.emit()

    def toggle(self) -> None:
        self.mark(State.ABSENT if self.usual_state is State.PRESENT else State.PRESENT)

    def resize_tiles(self, step: int) -> None:
        self.side = _SIDES[min(max(_SIDES.index(self.side) + step, 0), len(_SIDES) - 1)]
        QSettings().setValue("review/tile_side", self.side)
        self.move_by(0)
        self._want()

    def tile_rect(self, place: int) -> QRect:
        width, height = self.width() // self.columns, self.height() // self._rows
        return QRect(place % self.columns * width, place // self.columns * height, width, height).adjusted(4, 4, -4, -4)

    def _path(self, image: int) -> Source:
        path, box = self._session.project.image_path(image), self.crop_of(image)
        return Crop(path, box) if box else path

    def _want(self) -> None:
        self._thumbnails.want(list(map(self._path, self.images[: 2 * len(self.page)])))
        self.update()
        self.changed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.move_by(0)
        self._want()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for place in range(len(self.page)):
            if self.tile_rect(place).contains(event.position().toPoint()):
                self.place = place
                self.toggle() if event.button() == Qt.MouseButton.LeftButton else self.mark(State.UNSURE)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.setPen(QColor(COLOURS.muted))
            painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, "" if self.images else self.message)
            for place, image in enumerate(self.page):
                frame, state = self.tile_rect(place), self.exceptions.get(image, self.usual_state)
                draw_fitted(painter, frame, self._thumbnails.get(self._path(image)))
                box = QRectF(frame.left() + 5, frame.top() + 5, 22, 22)
                if image not in self.exceptions:  # outlined, as in the list: it is only what Enter would accept
                    sign, ink = (state, COLOURS.accent) if state is State.PRESENT else (State.UNDECIDED, COLOURS.muted)
                    draw_state_icon(painter, box, sign, ink, COLOURS.base, ink)
                else:
                    painter.fillRect(frame, QColor(0, 0, 0, 0 if state is State.PRESENT else 120))
                    draw_state_icon(painter, box, state, COLOURS.base, STATE_COLOURS[state], None)
                caption = self.fontMetrics().boundingRect(self.captions[image]).adjusted(-4, 0, 4, 0)
                caption.moveBottomRight(frame.bottomRight() - QPoint(2, 2))
                painter.fillRect(caption, QColor(0, 0, 0, 190))
                painter.setPen(QColor(COLOURS.muted))
                painter.drawText(caption, Qt.AlignmentFlag.AlignCenter, self.captions[image])
                if place == self.place:
                    painter.setPen(QPen(QColor(COLOURS.accent), 2))
                    painter.drawRoundedRect(frame.adjusted(-1, -1, 1, 1), 3, 3)
