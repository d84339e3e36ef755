"""Undo and redo of one sitting."""

from dataclasses import replace

from ccd.domain.review import BulkEdit, Edit
from ccd.domain.thresholds import ThresholdEdit
from ccd.services.thresholds import store_edit
from ccd.storage.project import Project

AnyEdit = Edit | BulkEdit | ThresholdEdit


class History:
    """A step that fails to reach the disk stays where it was."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self._done: list[tuple[int, AnyEdit]] = []
        self._undone: list[tuple[int, AnyEdit]] = []

    @property
    def can_undo(self) -> bool:
        return bool(self._done)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def apply(self, edit: AnyEdit, reader: str, continues: bool = False, blind: bool = False) -> AnyEdit:
        """A move of a threshold that `continues` the last one is undone with it."""
        if isinstance(edit, ThresholdEdit):
            store_edit(self.project, edit)
            last = self._done[-1][1] if self._done and continues else None
            if isinstance(last, ThresholdEdit) and (last.run, last.concept) == (edit.run, edit.concept):
                self._done[-1] = 0, replace(edit, before=last.before, aims=last.aims)
            else:
                self._done.append((0, edit))
        else:
            self._done.append((self.project.decisions.record(edit, reader, blind), edit))
        self._undone.clear()
        return edit

    def undo(self) -> AnyEdit:
        """Returns the change that it made, as `redo` does."""
        return self._move(self._done, self._undone)

    def redo(self) -> AnyEdit:
        return self._move(self._undone, self._done)

    def _move(self, source: list[tuple[int, AnyEdit]], target: list[tuple[int, AnyEdit]]) -> AnyEdit:
        number, edit = source[-1]
        if isinstance(edit, ThresholdEdit):
            edit = edit.reversed() if target is self._undone else edit
            store_edit(self.project, edit)
        else:
            self.project.decisions.set_undone(number, target is self._undone)
        target.append(source.pop())
        return edit
