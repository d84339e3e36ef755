"""One image, with the mouse buttons that radiologists are used to."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image
from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QWidget

from ccd.domain.marks import Mark
from ccd.imaging.scan import EIGHT_BITS, Scan, Window
from ccd_gui.widgets.pictures import as_qimage
from ccd_gui.widgets.theme import COLOURS
from ccd_gui.workspaces.review.overlays import Overlay, mark_rect, paint_mark

_MOST_ZOOM = 64
ZOOM_STEP = 1.25
_PIXELS_TO_DOUBLE = 200
_CLICK_PIXELS = 5
_ALIGN = Qt.AlignmentFlag


class Viewer(QWidget):
    """`zoom` is relative to the fit, and `centre` is the point in the middle, as shares of the image's sides.

    `chosen_window` is the reader's own, in place of the file's.
    """

    frame_wanted = Signal(int)
    frame_shown = Signal()
    mark_drawn = Signal(object)
    mark_refused = Signal(object)
    """After a right click on a mark."""

    def __init__(self) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.StrongFocus, accessibleName="Image", mouseTracking=True)
        self.setMinimumSize(240, 200)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.scan: Scan | None = None
        self.message = ""
        self.zoom, self.centre = 1.0, QPointF(0.5, 0.5)
        self.chosen_window: Window | None = None
        self.is_inverted = False
        self.overlay: Overlay | None = None
        self.marks: list[tuple[Mark, str, bool]] = []
        """Each with its concept's name, and whether that is the picked one."""
        self.marking = ""
        """The name of the concept that the left button marks. If empty, it marks only with Ctrl."""
        self._drawn_from: QPointF | None = None
        self._stage = QRectF(self.rect())
        self._last_scan: Scan | None = None
        self._reduced: dict[int, np.ndarray] = {}
        self._painted: tuple[object, QImage] | None = None
        self._pointer: QPointF | None = None
        self._pressed_at, self._wheel = QPointF(), 0

    @property
    def shown_window(self) -> Window:
        return self.chosen_window or (self.scan.window if self.scan else EIGHT_BITS)

    def present(self, content: Scan | str) -> None:
        self.scan, self.message = (None, content) if isinstance(content, str) else (content, "")
        if self.scan:
            if not (self._last_scan and self.scan.shares_window_with(self._last_scan)):
                self.chosen_window, self.is_inverted = None, False
            self._last_scan = self.scan
        self._reduced, self._painted, self.overlay, self._drawn_from = {}, None, None, None
        self.fit()

    def show_frame(self, scan: Scan) -> None:
        self.scan, self._reduced, self._painted, self.overlay = scan, {}, None, None
        self.frame_shown.emit()
        self.update()

    def set_window(self, window: Window | None) -> None:
        self.chosen_window = window
        self.update()

    def invert(self) -> None:
        self.is_inverted = not self.is_inverted
        self.update()

    def reset(self) -> None:
        self.chosen_window, self.is_inverted = None, False
        self.fit()

    def fit(self) -> None:
        self._stage = QRectF(self.rect())
        self._look(1, QPointF(0.5, 0.5))

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        """The pixel under `around` stays where it is."""
        if self.scan:
            zoom = min(max(self.zoom * factor, 1), _MOST_ZOOM)
            offset = QPointF() if around is None else self._as_shares(around - self._stage.center())
            self._look(zoom, self.centre + offset * (1 - self.zoom / zoom))

    def pan_by(self, pixels: QPointF) -> None:
        if self.scan:
            self._look(self.zoom, self.centre - self._as_shares(pixels))

    def window_by(self, pixels: QPointF) -> None:
        """Right widens it, and down raises the level. Both go by its width, so they suit any scale of values."""
        if self.scan:
            window, own = self.shown_window, self.scan.window.high - self.scan.window.low
            width = max(window.high - window.low, own / 1000, 1e-9)
            level = (window.high + window.low) / 2 + pixels.y() * width / _PIXELS_TO_DOUBLE / 2
            width = min(width * 2 ** (pixels.x() / _PIXELS_TO_DOUBLE), 1000 * max(own, width / 999))
            self.set_window(replace(window, low=level - width / 2, high=level + width / 2))

    def image_rect(self) -> QRectF:
        assert self.scan is not None
        size = QSizeF(*self.scan.size).scaled(self._stage.size(), Qt.AspectRatioMode.KeepAspectRatio) * self.zoom
        shift = QPointF(self.centre.x() * size.width(), self.centre.y() * size.height())
        return QRectF(self._stage.center() - shift, size)

    def read_out(self) -> str:
        if self.scan is None or self._pointer is None:
            return ""
        shares, (height, width) = (
            self._as_shares(self._pointer - self.image_rect().topLeft()),
            self.scan.stored.shape[:2],
        )
        x, y = math.floor(shares.x() * width), math.floor(shares.y() * height)
        if not (0 <= x < width and 0 <= y < height):
            return ""
        values = np.atleast_1d(self.scan.stored[y, x]).astype(float) * self.scan.slope + self.scan.intercept
        return f"{x}, {y}:  {' '.join(f'{value:.6g}' for value in values)}{' HU' * self.scan.is_ct}"

    def _as_shares(self, pixels: QPointF) -> QPointF:
        area = self.image_rect()
        return QPointF(pixels.x() / area.width(), pixels.y() / area.height())

    def _look(self, zoom: float, centre: QPointF) -> None:
        margin = 0.5 / zoom  # keeps the image from being lost off screen
        self.zoom = zoom
        self.centre = QPointF(*(min(max(share, margin), 1 - margin) for share in (centre.x(), centre.y())))
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """A message that comes or goes must not move the image from under a reader who is marking it."""
        if not (self.marking and event.size().width() == event.oldSize().width()):
            self._stage = QRectF(self.rect())

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.scan and self.scan.frames > 1 and not event.modifiers():
            self._wheel -= event.angleDelta().y()  # a touchpad sends fractions of a notch
            notches = int(self._wheel / 120)
            self._wheel -= 120 * notches
            self.frame_wanted.emit(notches)
        else:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = self._pressed_at = event.position()
        modifiers = event.modifiers()
        is_marking = modifiers == Qt.KeyboardModifier.ControlModifier or (self.marking and not modifiers)
        is_on_image = self.scan is not None and self.image_rect().contains(event.position())
        is_drawing = is_marking and is_on_image and event.button() == Qt.MouseButton.LeftButton
        self._drawn_from = self._place_at(event.position()) if is_drawing else None

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        if mark := self._mark_being_drawn():
            self._drawn_from = None
            self.mark_drawn.emit(mark)
        elif self.scan and event.button() == Qt.MouseButton.RightButton and self._is_click:
            area = self.image_rect()
            under = [
                each for each, *_ in self.marks if mark_rect(each, area).adjusted(-3, -3, 3, 3).contains(self._pointer)
            ]
            if under:
                self.mark_refused.emit(min(under, key=lambda each: each.width * each.height))
        self.update()

    @property
    def _is_click(self) -> bool:
        return self._pointer is not None and (self._pointer - self._pressed_at).manhattanLength() <= _CLICK_PIXELS

    def _place_at(self, position: QPointF) -> QPointF:
        return self._as_shares(position - self.image_rect().topLeft())

    def _mark_being_drawn(self) -> Mark | None:
        if self.scan is None or self._drawn_from is None or self._pointer is None:
            return None
        box = QRectF(
            self._drawn_from, self._drawn_from if self._is_click else self._place_at(self._pointer)
        ).normalized()
        if not self._is_click:  # a straight drag still encloses something
            least = self._as_shares(QPointF(_CLICK_PIXELS, _CLICK_PIXELS))
            across, down = max(least.x() - box.width(), 0) / 2, max(least.y() - box.height(), 0) / 2
            box.adjust(-across, -down, across, down)
        corners = box.left(), box.top(), box.right(), box.bottom()
        return Mark.from_shares(corners, self.scan.size, self.scan.frame, self.scan.frames)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        step, self._pointer = event.position() - (self._pointer or event.position()), event.position()
        buttons = event.buttons()
        if self._drawn_from is not None:
            pass
        elif buttons & Qt.MouseButton.MiddleButton or (buttons & Qt.MouseButton.LeftButton and event.modifiers()):
            self.pan_by(step)
        elif buttons & Qt.MouseButton.RightButton:
            self.zoom_by(2 ** (-step.y() / _PIXELS_TO_DOUBLE), self._pressed_at)
        elif buttons & Qt.MouseButton.LeftButton:
            self.window_by(step)
        self.update()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if not (self.marking or event.modifiers()):
            self.fit()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if (scan := self.scan) is None:
                painter.setPen(QColor(COLOURS.muted))
                painter.drawText(
                    self.rect().adjusted(10, 8, -10, -8), _ALIGN.AlignCenter | Qt.TextFlag.TextWordWrap, self.message
                )
                return
            area = self.image_rect()
            scale = area.width() * self.devicePixelRatioF() / scan.size[0]
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            self._paint_scan(painter, scan, area, max(1, int(1 / scale / max(scan.aspect, 1 / scan.aspect))))
            if self.overlay:
                self.overlay.paint(painter, area, QRectF(self.rect()))
            drawn = self._mark_being_drawn()
            for mark, title, is_picked in [*self.marks, *([(drawn, "", True)] if drawn else [])]:
                paint_mark(painter, mark, area, title, is_picked)
            size = f"{scan.stored.shape[1]} × {scan.stored.shape[0]} · {scale:.0%}"
            window = "" if self.shown_window == EIGHT_BITS else f" · {self.shown_window.describe()}"
            frame = f"Frame {scan.frame + 1} of {scan.frames}" + (" (scored)" * (scan.frame == scan.frames // 2))
            self._paint_note(painter, size + window, _ALIGN.AlignBottom | _ALIGN.AlignLeft)
            self._paint_note(painter, self.read_out(), _ALIGN.AlignBottom | _ALIGN.AlignRight)
            top = " · ".join(filter(None, [frame * (scan.frames > 1), self.overlay.note if self.overlay else ""]))
            badges = " · ".join(
                filter(None, [self.marking and f"Marking {self.marking}", "INVERTED" * self.is_inverted])
            )
            self._paint_note(painter, top, _ALIGN.AlignTop | _ALIGN.AlignLeft)
            self._paint_note(painter, badges, _ALIGN.AlignTop | _ALIGN.AlignRight, is_badge=True)

    def _paint_scan(self, painter: QPainter, scan: Scan, area: QRectF, step: int) -> None:
        """Only what is in view is shaded, at about screen resolution. Averaging `step` pixels keeps fine lines."""
        if step not in self._reduced:
            values = scan.stored if scan.stored.dtype == np.uint8 or step == 1 else scan.stored.astype(np.float32)
            self._reduced[step] = values if step == 1 else np.asarray(Image.fromarray(values).reduce(step))
        values, (height, width) = self._reduced[step], scan.stored.shape[:2]
        across, down = area.width() * step / width, area.height() * step / height
        left, top = max(0, int(-area.left() / across) - 1), max(0, int(-area.top() / down) - 1)
        right, bottom = int((self.width() - area.left()) / across) + 2, int((self.height() - area.top()) / down) + 2
        part = values[top:bottom, left:right]
        key = step, left, top, part.shape, self.shown_window, self.is_inverted
        if self._painted is None or self._painted[0] != key:
            self._painted = key, as_qimage(scan.shades(part, self.shown_window, self.is_inverted))
        corner = area.topLeft() + QPointF(left * across, top * down)
        painter.drawImage(QRectF(corner, QSizeF(part.shape[1] * across, len(part) * down)), self._painted[1])

    def _paint_note(self, painter: QPainter, text: str, corner: Qt.AlignmentFlag, is_badge: bool = False) -> None:
        if text:
            inside = self.rect().adjusted(10, 8, -10, -8)
            backing = QColor(COLOURS.unsure) if is_badge else QColor(0, 0, 0)
            painter.fillRect(painter.boundingRect(inside, corner, text).adjusted(-4, -1, 4, 1), backing)
            painter.setPen(QColor(COLOURS.base if is_badge else COLOURS.muted))
            painter.drawText(inside, corner, text)
