"""Edits to decisions and thresholds, with undo."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject, Signal

from ccd.domain.review import KEYED_ROWS, Annotations, BulkEdit, Edit, Sheet
from ccd.domain.thresholds import ThresholdEdit, Thresholds
from ccd.services.review.history import AnyEdit, History

if TYPE_CHECKING:
    from ccd_gui.state.session import Session


class Editor(QObject):
    """`history`, `statuses` and `disputed` exist once a project is open."""

    edited = Signal(object)
    thresholds_changed = Signal(ThresholdEdit)
    sheets_changed = Signal()
    """What a sheet would show has changed by the user's own act, so the one on screen may be made anew."""

    history: History
    statuses: np.ndarray
    disputed: set[int]

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session, self._reader = session, session.reader

    def clear_history(self) -> None:
        self.history = History(self._session.project)

    def read_statuses(self) -> None:
        project, reader = self._session.project, self._reader
        self.statuses = project.statuses(reader.name if reader.is_blind else None)
        self.disputed = set() if reader.is_blind else set(project.decisions.disputed())

    def annotations(self, image: int) -> Annotations:
        project = self._session.project
        annotations = project.decisions.annotations(image, self._reader.name, self._reader.is_blind)
        if max([*annotations.decided, *(annotations.imported or ())], default=-1) >= len(project.concepts):
            project.reload_concepts()  # another window has just added one
        return annotations

    def sheet(self, image: int) -> Sheet:
        session = self._session
        run = None if session.project.reserved[image] else session.shown_run
        # With no trained detector to narrow them down, the usual concepts are a key away.
        usual = session.project.usual_concepts(KEYED_ROWS) if run is None or run is session.live_run else ()
        return Sheet(image, self.annotations(image), run, usual)

    def apply(self, edit: AnyEdit, continues: bool = False) -> bool:
        """False if it could not be saved, and then nothing on screen changes."""
        return self._change(lambda: self.history.apply(edit, self._reader.name, continues, self._reader.is_blind))

    def set_thresholds(self, thresholds: Thresholds, concept: int | None = None, continues: bool = False) -> bool:
        run = self._session.run
        assert run is not None
        edit = ThresholdEdit(run.record.run, run.thresholds, thresholds, concept)
        return not edit.changes_anything or self.apply(edit, continues)

    def undo(self) -> None:
        self._change(self.history.undo, show=True)

    def redo(self) -> None:
        self._change(self.history.redo, show=True)

    def add_concept(self, text: str) -> int | None:
        added: list[int] = []

        def add() -> None:
            with self._session.own_change():
                added.append(self._session.project.concept_called(text))

        return added[0] if self._session.attempt(add, "The concept was not saved.") else None

    def _change(self, step: Callable[[], AnyEdit], show: bool = False) -> bool:
        """With `show`, the workspace that the change belongs to comes forward."""
        edits: list[AnyEdit] = []

        def write() -> None:
            with self._session.own_change():
                edits.append(step())

        if not self._session.attempt(write, "That was not saved."):
            return False
        (edit,) = edits
        if show:
            self._session.workspace_wanted.emit("Thresholds" if isinstance(edit, ThresholdEdit) else "Review")
        if isinstance(edit, ThresholdEdit):
            self._show_thresholds(edit)
        else:
            self._show_decisions(edit)
        return True

    def _show_decisions(self, edit: Edit | BulkEdit) -> None:
        if isinstance(edit, BulkEdit):
            self.read_statuses()
            self.sheets_changed.emit()
        else:
            annotations = self.annotations(edit.image)
            self.statuses[edit.image] = annotations.status
            (self.disputed.add if annotations.disputes else self.disputed.discard)(edit.image)
            self._session.selection.show(edit.image)
        self.edited.emit(edit)

    def _show_thresholds(self, edit: ThresholdEdit) -> None:
        session = self._session
        if session.run is None or session.run.record.run != edit.run:
            session.told.emit(f"That changed the thresholds of run {edit.run}, which is not in use.")
            return
        session.adopt_thresholds(edit.after)
        self.thresholds_changed.emit(edit)
        self.sheets_changed.emit()
