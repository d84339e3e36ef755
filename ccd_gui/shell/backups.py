"""Backups, the way back to one, and changes that come from outside the window."""

import os
import sqlite3
import uuid
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6.QtCore import QDir, QLockFile, QObject, QTimer
from PySide6.QtWidgets import QWidget

from ccd.base.errors import UserError, explain, is_damage
from ccd.storage.backups import back_up, backups_of, made_at, restore
from ccd_gui.state.session import Session
from ccd_gui.tasks.background import BackgroundTask
from ccd_gui.widgets.basic import ask

_BACKUP_EVERY_MS = 600_000
_FIRST_BACKUP_AFTER_MS = 3_000
_LOOK_EVERY_MS = 2_000


class BackupManager(QObject):
    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        self._copier, self._watcher = BackgroundTask(self), session.background()
        self._lock: QLockFile | None = None
        self._revision_at_start = 0
        self._backups = QTimer(self, singleShot=True)
        self._backups.timeout.connect(self.back_up)
        self._looks = QTimer(self, interval=_LOOK_EVERY_MS)
        self._looks.timeout.connect(self._look_for_changes)
        session.opened.connect(self._start)
        session.closing.connect(self._end)
        session.failed_to_open.connect(partial(self._explain, "The project could not be opened."))

    def back_up(self) -> None:
        folder = self._session.project.folder
        self._backups.start(_BACKUP_EVERY_MS)
        self._copier.run(
            partial(back_up, folder), lambda _: None, partial(self._explain, "No backup was made.", folder)
        )

    def _start(self) -> None:
        project = self._session.project
        self._revision_at_start = project.revision_read
        self._backups.start(_FIRST_BACKUP_AFTER_MS)
        self._looks.start()
        # Inside the folder, the lock would be copied along for a second reader.
        self._lock = QLockFile(QDir.temp().filePath(f"ccd-{uuid.uuid5(uuid.NAMESPACE_URL, project.folder.as_uri())}"))
        self._lock.setStaleLockTime(0)
        if not self._lock.tryLock(0) and self._lock.error() == QLockFile.LockError.LockFailedError:
            self._session.told.emit("This project is open in another window too. Each shows what the other decides.")
        if not os.access(project.folder, os.W_OK):
            self._session.warned.emit("This project's folder is read-only. You can look, but nothing can be saved.")
            self._backups.stop()
        if not project.source.is_dir():
            remedy = "Connect the drive, or choose File ▸ Relink images"
            self._session.warned.emit(f"The images are not at {project.source}. {remedy}. Nothing is lost.")

    def _end(self) -> None:
        self._backups.stop()
        self._looks.stop()
        if self._lock:
            self._lock.unlock()
        if self._session.editor.history.can_undo or self._session.revision != self._revision_at_start:
            with suppress(UserError, OSError, sqlite3.DatabaseError):  # the decisions themselves are saved
                back_up(self._session.project.folder)

    def _look_for_changes(self) -> None:
        session, known = self._session, self._session.revision
        copy = session.project.for_another_thread()

        def read() -> int:
            with copy() as project:
                return project.revision()

        def compare(found: int) -> None:
            if known == session.revision != found:
                session.refresh()

        if not self._watcher.is_busy:
            self._watcher.run(read, compare, lambda error: None)  # the next decision will say what is wrong

    def _explain(self, consequence: str, folder: Path, error: BaseException) -> None:
        session, backups = self._session, backups_of(folder)
        if is_damage(error) and backups:
            question = f"The database of {folder.name} is damaged. Restore the latest sound backup? The newest is of"
            if ask(self._window, f"{question} {made_at(backups[0])}. The damaged file is kept.", "Restore"):
                if session.is_open and session.project.folder == folder:
                    session.jobs.cancel_all()
                    session.close_project()
                self._copier.run(
                    partial(restore, folder),
                    lambda text: session.open(folder, then=lambda: session.warned.emit(text)),
                    lambda failure: session.warned.emit(str(explain(failure))),
                )
                return
        session.warned.emit(f"{consequence} {explain(error)}")
