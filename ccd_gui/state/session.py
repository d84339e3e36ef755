"""The open project and its run, with the selection, the editor and the reader. Workspaces meet only here."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from scipy.sparse import csr_array

from ccd.analysis.browsing import suggestions_of
from ccd.base.errors import UserError
from ccd.domain.runs import Run
from ccd.domain.thresholds import Thresholds
from ccd.storage.project import Project
from ccd_gui.state.editor import Editor
from ccd_gui.state.reader import Reader
from ccd_gui.state.selection import Selection
from ccd_gui.state.training import Training
from ccd_gui.tasks.background import BackgroundTask
from ccd_gui.tasks.runner import TaskRunner


@dataclass(frozen=True)
class _Loaded:
    project: Project
    revision: int
    run: Run | None
    problem: str | None


def _load(folder: Path) -> _Loaded:
    project = Project(folder)
    run = problem = None
    try:
        run = project.runs.load() if project.runs.current else None
        if run and run.record.locates:
            from ccd.services.review.evidence import with_evidence  # the heads are slow to import

            run = with_evidence(project, run)
    except UserError as error:  # decisions must stay within reach though a run is damaged
        problem = str(error)
    assert project.images.ids and project.reserved is not None  # worked out here, off the window's thread
    return _Loaded(project, project.revision_read, run, problem)


class Session(TaskRunner):
    opened = Signal()
    failed_to_open = Signal(Path, object)
    workspace_wanted = Signal(str)
    abilities_changed = Signal()
    """Some command may have become possible or impossible."""
    run_changed = Signal()
    """After anything was read again."""
    run_replaced = Signal()
    """Another run has become the current one."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.run: Run | None = None
        self.live_run: Run | None = None
        self.identify = False
        """Whether exports may name DICOM images by their files."""
        self.revision = 0
        self.reader = Reader(self)
        self.editor = Editor(self)
        self.selection = Selection(self)
        self.training = Training(self)
        self._suggestions: tuple[Run | None, csr_array] | None = None
        self._loader = BackgroundTask(self)
        self._refresher, self._suggester = self.background(), self.background()
        self.reader.changed.connect(self._change_reader)

    @property
    def shown_run(self) -> Run | None:
        """Whose suggestions Review shows."""
        return None if self.reader.is_blind else self.live_run or self.run

    def open(self, folder: Path, then: Callable[[], object] = lambda: None) -> None:
        def take_up(loaded: _Loaded) -> None:
            self.close_project()
            self.live_run, self.identify = None, False
            self.reader.read_mode(loaded.project)
            self._adopt(loaded)
            self.editor.clear_history()
            self.selection.restore_position()
            self.opened.emit()
            self.selection.announce()
            then()

        self._loader.run(lambda: _load(folder), take_up, partial(self.failed_to_open.emit, folder))

    def refresh(self) -> None:
        """Takes up what a worker or another window has written. The list and the image on screen stay."""

        def take_up(loaded: _Loaded) -> None:
            earlier, count = self.run, len(self.project.images)
            self.project.close()
            self._adopt(loaded)
            self.editor.history.project = self.project
            if count != len(self.project.images) or (earlier is None) != (self.run is None):
                self.selection.select_again()
            if (earlier and earlier.record.run) != (self.run and self.run.record.run):
                self.live_run = None
                self.run_replaced.emit()
            self.run_changed.emit()
            self.selection.announce()

        self._refresher.run(partial(_load, self.project.folder), take_up)

    def close_project(self) -> None:
        if self.is_open:
            self.selection.save_position()
            self.closing.emit()
            self.project.close()
            self.is_open = False

    def use_run(self, run: str) -> None:
        if self.attempt(lambda: self.project.runs.make_current(run), "That was not saved."):
            self.refresh()

    def adopt_thresholds(self, thresholds: Thresholds) -> None:
        """Shows the run with thresholds that have just been saved."""
        assert self.run is not None
        self.run, self.live_run = replace(self.run, thresholds=thresholds), None
        self._gather_suggestions()
        if self._refresher.is_busy:  # it may have read the earlier ones already
            self.refresh()

    @contextmanager
    def own_change(self) -> Iterator[None]:
        """Keeps `revision` in step, so that only what others change is read again."""
        was_current = self.project.revision() == self.revision
        yield
        if was_current:
            self.revision = self.project.revision()

    def _change_reader(self) -> None:
        self.editor.clear_history()  # nobody undoes another's decisions, or steps back into another mode
        self.editor.read_statuses()
        self.selection.select_again()
        self.workspace_wanted.emit("Review")
        self.editor.sheets_changed.emit()
        self.selection.announce()

    def _adopt(self, loaded: _Loaded) -> None:
        self.project, self.run, self.revision = loaded.project, loaded.run, loaded.revision
        self.project.reload_concepts()  # one may have been added while the rest was loading
        self.is_open, self._suggestions = True, None
        self.editor.read_statuses()
        self._gather_suggestions()
        if loaded.problem:
            self.warned.emit(loaded.problem)

    def _gather_suggestions(self) -> None:
        """Ahead of the filter that will need them, because it reads all of the run's scores."""
        run, project = self.run, self.project
        self._suggester.run(lambda: (run, suggestions_of(run, project)), partial(setattr, self, "_suggestions"))

    def suggestions(self) -> csr_array:
        if self._suggestions is None or self._suggestions[0] is not self.shown_run or self.shown_run is None:
            self._suggestions = self.shown_run, suggestions_of(self.shown_run, self.project)
        return self._suggestions[1]
