"""Decoding images for the screen, off the window's thread."""

import os
from collections import OrderedDict
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from PySide6.QtCore import QObject, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QWidget

from ccd.imaging.loading import UnreadableImage, load_image, load_scan
from ccd.imaging.scan import Scan
from ccd_gui.widgets.theme import COLOURS

_REPAINT_AFTER_MS = 30
# A finding is judged in its surroundings: twice its own size, and at least this share of the image.
_CROP_MARGIN, _SMALLEST_CROP = 2, 0.3
# A picture, or the reason why there is none.
Picture = QImage | str


class Crop(NamedTuple):
    """A square around a box, which is (left, top, right, bottom) as shares of the image's sides."""

    path: Path
    box: tuple[float, float, float, float]


Source = Path | Crop


def as_qimage(shades: np.ndarray) -> QImage:
    """A copy, in the format that Qt paints fastest."""
    shades = np.ascontiguousarray(shades)
    layout = QImage.Format.Format_Grayscale8 if shades.ndim == 2 else QImage.Format.Format_RGB888
    picture = QImage(shades.data, shades.shape[1], len(shades), shades.nbytes // len(shades), layout)
    return picture.convertToFormat(QImage.Format.Format_RGB32)


def _cropped(crop: Crop, side: int) -> QImage:
    image = load_image(crop.path)
    size, box = np.array(image.size), np.reshape(crop.box, (2, 2)) * image.size
    extent = min(max(_CROP_MARGIN * np.ptp(box, axis=0).max(), _SMALLEST_CROP * size.max()), size.min())
    corner = np.clip(box.mean(axis=0) - extent / 2, 0, size - extent)
    return as_qimage(np.asarray(image.resize((side, side), Image.Resampling.BICUBIC, (*corner, *corner + extent))))


def _decode(path: Source, side: int | None) -> Scan | Picture:
    try:
        if isinstance(path, Crop):
            return _cropped(path, side or 0)
        if side is None:
            return load_scan(path)
        image = load_image(path, side)
    except UnreadableImage as error:
        return str(error)
    image.thumbnail((side, side), Image.Resampling.BILINEAR)
    return as_qimage(np.asarray(image))


class Pictures(QObject):
    """Keeps the most recently used pictures, up to a number of megabytes. Without `side` they are whole scans."""

    arrived = Signal(object)
    _decoded = Signal(object, object)

    def __init__(self, parent: QObject, megabytes: int, threads: int, side: int | None = None) -> None:
        super().__init__(parent)
        self._side = side
        self._room = megabytes * 1_000_000
        self._kept: OrderedDict[Source, Any] = OrderedDict()
        self._pending: dict[Source, Future] = {}
        self._pool = ThreadPoolExecutor(threads)
        self._decoded.connect(self._keep, Qt.ConnectionType.QueuedConnection)

    def want(self, paths: Sequence[Source]) -> None:
        """Decodes these in order, and drops earlier wishes that have not been started on."""
        for path in self._pending.keys() - set(paths):
            if self._pending[path].cancel():
                del self._pending[path]
        for path in paths:
            if path not in self._kept and path not in self._pending:
                future = self._pending[path] = self._pool.submit(_decode, path, self._side)
                future.add_done_callback(lambda future, path=path: self._decoded.emit(path, future))  # type: ignore[misc]

    def get(self, path: Source, patience: float = 0) -> Any:
        """None until it has arrived. Waiting a few milliseconds looks better than a blank frame."""
        if patience and (future := self._pending.get(path)) and wait([future], patience).done:
            self._keep(path, future)
        if path in self._kept:
            self._kept.move_to_end(path)
        return self._kept.get(path)

    def forget(self) -> None:
        """A drive may have come back, or a file may have changed."""
        self._room += sum(map(_bytes, self._kept.values()))
        self._kept.clear()

    def stop(self) -> None:
        self._pending.clear()
        self._pool.shutdown(cancel_futures=True)

    def _keep(self, path: Source, future: Future) -> None:
        if self._pending.get(path) is not future:
            return
        del self._pending[path]
        self._kept[path] = future.result()
        self._room -= _bytes(self._kept[path])
        while self._room < 0 and len(self._kept) > 1:
            self._room += _bytes(self._kept.popitem(last=False)[1])
        self.arrived.emit(path)


def _bytes(picture: Scan | Picture) -> int:
    return (
        0 if isinstance(picture, str) else picture.stored.nbytes if isinstance(picture, Scan) else picture.sizeInBytes()
    )


def thumbnails_for(widget: QWidget, megabytes: int, side: int = 128) -> Pictures:
    """The widget is repainted as they arrive."""
    # Cores are left for the window and for the image that the reader is waiting for.
    threads = max(1, min((os.cpu_count() or 1) - 2, 4))
    thumbnails = Pictures(widget, megabytes, threads, round(side * widget.devicePixelRatioF()))
    arrivals = QTimer(widget, singleShot=True, interval=_REPAINT_AFTER_MS)  # one repaint for many thumbnails
    arrivals.timeout.connect(widget.update)
    thumbnails.arrived.connect(lambda: None if arrivals.isActive() else arrivals.start())
    return thumbnails


def draw_fitted(painter: QPainter, frame: QRect, picture: Picture | None) -> None:
    painter.fillRect(frame, Qt.GlobalColor.black)
    if isinstance(picture, QImage):
        target = QRect(QPoint(), picture.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio))
        target.moveCenter(frame.center())
        painter.drawImage(target, picture)
    elif picture is not None:
        painter.save()
        painter.setPen(QColor(COLOURS.absent))
        painter.drawText(frame, Qt.AlignmentFlag.AlignCenter, "Unreadable")
        painter.restore()
