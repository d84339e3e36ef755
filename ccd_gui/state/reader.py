"""Who is reading, and whether blind."""

import getpass
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QSettings, Signal

from ccd.storage.project import Project

if TYPE_CHECKING:
    from ccd_gui.state.session import Session


class Reader(QObject):
    changed = Signal()
    """Another name or another mode, while a project is open."""

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self.is_blind = False

    @property
    def name(self) -> str:
        if name := QSettings().value("reader", type=str):
            return str(name)
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # a container may run under an id with no account
            return "unnamed reader"

    def rename(self, name: str) -> None:
        QSettings().setValue("reader", name.strip())
        if self._session.is_open:
            self._announce()

    def set_blind(self, blind: bool) -> None:
        """It is kept in the project for this reader, so that reopening cannot give a glimpse."""
        others = [name for name in self._session.project.settings.get("blind_readers", []) if name != self.name]
        store = partial(self._session.project.settings.update, blind_readers=others + [self.name] * blind)
        if self._session.attempt(store, "That was not saved."):
            self._announce()

    def read_mode(self, project: Project) -> None:
        self.is_blind = self.name in project.settings.get("blind_readers", [])

    def _announce(self) -> None:
        self.read_mode(self._session.project)
        self.changed.emit()
