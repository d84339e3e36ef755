"""The list of images that the workspaces share, and the one on screen."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, QTimer, Signal

from ccd.analysis.browsing import Order, Picked, Query, select_images

if TYPE_CHECKING:
    from ccd_gui.state.session import Session

_POSITION_SAVED_AFTER_MS = 400


class Selection(QObject):
    """`images` is worked out when the query changes and then holds still, whatever is decided."""

    changed = Signal()
    current_changed = Signal()
    images_picked = Signal()

    filtered: np.ndarray
    """Once a project is open, the mask of the images that pass the filter, whether or not they were picked."""

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self.query = Query()
        self.images = np.array([], np.int64)
        self.place = 0
        self._position_timer = QTimer(self, singleShot=True, interval=_POSITION_SAVED_AFTER_MS)
        self._position_timer.timeout.connect(self.save_position)
        self.current_changed.connect(self._position_timer.start)

    @property
    def current(self) -> int | None:
        return int(self.images[self.place]) if len(self.images) else None

    def review_images(
        self, title: str, images: Sequence[int] | np.ndarray, first: int | None = None, keep_filter: bool = False
    ) -> None:
        self.query = replace(self.query if keep_filter else Query(), picked=Picked(title, np.asarray(images, np.int64)))
        self._select(first, keep_anyway=False)
        self.announce()
        self.images_picked.emit()
        self._session.workspace_wanted.emit("Review")

    def change_query(self, **changes: object) -> None:
        """A new order starts from its top. A new filter stays on the image if that passes it."""
        query = replace(self.query, **changes)  # type: ignore[arg-type]
        staying = self.current if query.order == self.query.order or query.order is Order.INFORMATIVE else None
        self.query = query
        self._select(staying, keep_anyway=False)
        self.announce()

    def put_next(self, images: np.ndarray) -> None:
        """Those of them that are in the list, and were not passed already, come straight after the image on screen."""
        behind, ahead = np.split(self.images, [self.place + 1])
        images = images[np.isin(images, ahead)]
        self.images = np.concatenate([behind, images, ahead[~np.isin(ahead, images)]])
        self.announce()

    def go_to(self, place: int) -> None:
        place = max(0, min(place, len(self.images) - 1))
        if place != self.place:
            self.place = place
            self.current_changed.emit()

    def show(self, image: int) -> None:
        """Puts an image on screen, adding it to the list if need be."""
        if image != self.current:
            self._bring_into_view(image)
            self.announce()

    def select_again(self) -> None:
        """Runs the query again and keeps the image on screen. The caller announces it."""
        self._select(self.current, keep_anyway=True)

    def announce(self) -> None:
        self.changed.emit()
        self.current_changed.emit()

    def restore_position(self) -> None:
        position = self._session.project.settings.get("position", {})
        self.query = Query.from_stored(position.get("query", {}))
        self._select(position.get("image"), keep_anyway=True)

    def save_position(self) -> None:
        self._position_timer.stop()
        with suppress(sqlite3.DatabaseError):  # a read-only project can still be looked through
            self._session.project.settings.update(position={"image": self.current, "query": self.query.to_stored()})

    def _select(self, staying: int | None, keep_anyway: bool) -> None:
        session, statuses = self._session, self._session.editor.statuses
        self.query = self.query.without_hints() if session.reader.is_blind else self.query
        self.filtered, self.images = select_images(
            session.project, session.shown_run, session.suggestions, self.query, statuses
        )
        self.place = 0
        if staying is not None and staying < len(statuses) and (keep_anyway or staying in self.images):
            self._bring_into_view(staying)

    def _bring_into_view(self, image: int) -> None:
        if image not in self.images:
            self.images = np.insert(self.images, self.place, image)
        self.place = int(np.argmax(self.images == image))
