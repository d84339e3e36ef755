"""The open project and what is selected in it. Workspaces meet here and nowhere else."""

import getpass
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PySide6.QtCore import QObject, QSettings, QTimer, Signal
from scipy.sparse import csr_array

from ccd_gui.background import Latest
from ccd_gui.jobs import Job, Jobs
from ccd_gui.training import Training
from core.browsing import Picked, Query, select_images, suggestions_of
from core.concepts import Concept
from core.errors import UserError, explain
from core.project.history import AnyEdit, History
from core.project.runs import Run
from core.project.store import Project
from core.review import Edit, Sheet
from core.thresholds import LEVELS, ThresholdEdit, Thresholds

_POSITION_SAVED_AFTER_MS = 400
Result = TypeVar("Result")


@dataclass(frozen=True)
class _Loaded:
    project: Project
    run: Run | None
    suggestions: csr_array
    problem: str | None


def _load(folder: Path) -> _Loaded:
    project = Project(folder)
    run = problem = None
    try:
        run = project.runs.load() if project.runs.current else None
    except UserError as error:  # decisions must stay within reach though a run is damaged
        problem = str(error)
    return _Loaded(project, run, suggestions_of(run, project), problem)


class Session(QObject):
    """`project`, `history`, `statuses` and `suggestions` exist once `is_open`.

    `selection` is worked out when the query changes and then holds still, whatever is decided.
    """

    opened = Signal()
    closing = Signal()
    workspace_wanted = Signal(str)
    abilities_changed = Signal()
    """Some command may have become possible or impossible."""
    run_changed = Signal()
    selection_changed = Signal()
    current_changed = Signal()
    edited = Signal(Edit)
    thresholds_changed = Signal(ThresholdEdit)
    told = Signal(str)
    warned = Signal(str)

    project: Project
    history: History
    statuses: np.ndarray
    suggestions: csr_array

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs = Jobs(self)
        self.is_open = False
        self.run: Run | None = None
        self.query = Query()
        self.selection = np.array([], np.int64)
        self.place = 0
        self.training = Training(self)
        self._loader = Latest(self)
        self._loader.failed.connect(lambda cause: self.warned.emit(f"The project could not be opened. {cause}"))
        self._refresher, self._suggester = self.background(), self.background()
        self._position_timer = QTimer(self, singleShot=True, interval=_POSITION_SAVED_AFTER_MS)
        self._position_timer.timeout.connect(self._save_position)
        self.current_changed.connect(self._position_timer.start)

    @property
    def reader(self) -> str:
        if name := QSettings().value("reader", type=str):
            return str(name)
        try:
            return getpass.getuser()
        except (KeyError, OSError):  # a container may run under an id with no account
            return "unnamed reader"

    @property
    def current(self) -> int | None:
        return int(self.selection[self.place]) if len(self.selection) else None

    def open(self, folder: Path, then: Callable[[], object] = lambda: None) -> None:
        def take_up(loaded: _Loaded) -> None:
            self._close_project()
            self.history = History(loaded.project)
            self._adopt(loaded)
            position = self.project.settings.get("position", {})
            self.query = Query.from_stored(position.get("query", {}))
            self._select(position.get("image"), keep_anyway=True)
            self.opened.emit()
            self._announce_selection()
            then()

        self._loader.run(lambda: _load(folder), take_up)

    def refresh(self) -> None:
        """Takes up what a worker has written. The image on screen stays."""
        folder = self.project.folder

        def take_up(loaded: _Loaded) -> None:
            self.project.close()
            self._adopt(loaded)
            self.history.project = self.project
            self._select(self.current, keep_anyway=True)
            self.run_changed.emit()
            self._announce_selection()

        self._refresher.run(lambda: _load(folder), take_up)

    def close(self) -> None:
        self._close_project()
        self.jobs.cancel_all()

    def background(self) -> Latest:
        """A thread whose failures are shown, and whose outcomes never reach another project."""
        latest = Latest(self)
        latest.failed.connect(self.warned)
        self.closing.connect(latest.forget)
        return latest

    def read(self, thread: Latest, work: Callable[[Project], Result], then: Callable[[Result], object]) -> None:
        """`work` gets a connection of its own."""
        copy = self.project.for_another_thread()

        def use_copy() -> Result:
            with copy() as project:
                return work(project)

        thread.run(use_copy, then)

    def write(self, target: Path, work: Callable[[], object]) -> None:
        """Writes a small file on a thread of its own, and says how that went."""
        thread = Latest(self)
        thread.failed.connect(self.warned)
        thread.run(work, lambda _: self.told.emit(f"Wrote {target}."))

    def start_job(self, title: str, task: str, **arguments: Any) -> Job:
        return self.jobs.start(title, task, project=str(self.project.folder), **arguments)

    def change_project(self, title: str, task: str, report: Callable[[Any], str], **arguments: Any) -> None:
        """Has a worker change the project, and then shows the change and what `report` makes of its result."""
        job, folder = self.start_job(title, task, **arguments), self.project.folder

        def finish(result: Any) -> None:
            self.told.emit(" ".join([report(result), *job.notices[-3:]]))
            if self.is_open and self.project.folder == folder:
                self.refresh()

        job.succeeded.connect(finish)
        job.failed.connect(self.warned)

    def use_run(self, run: str) -> None:
        if self.attempt(lambda: self.project.runs.make_current(run), "That was not saved."):
            self.refresh()

    def review_images(self, title: str, images: Sequence[int] | np.ndarray, first: int | None = None) -> None:
        self.query = Query(picked=Picked(title, np.asarray(images, np.int64)))
        self._select(first, keep_anyway=False)
        self._announce_selection()
        self.workspace_wanted.emit("Review")

    def change_query(self, **changes: object) -> None:
        """A new order starts from its top. A new filter stays on the image if that passes it."""
        query = replace(self.query, **changes)  # type: ignore[arg-type]
        staying = self.current if query.order == self.query.order else None
        self.query = query
        self._select(staying, keep_anyway=False)
        self._announce_selection()

    def go_to(self, place: int) -> None:
        place = max(0, min(place, len(self.selection) - 1))
        if place != self.place:
            self.place = place
            self.current_changed.emit()

    def sheet(self, image: int) -> Sheet:
        findings = self.project.decisions.findings(image)
        if self.run is None:
            return Sheet(image, findings, {}, Thresholds(LEVELS), None)
        return Sheet(image, findings, self.run.scores.of_image(image), self.run.thresholds, self.run.record.run)

    def apply(self, edit: AnyEdit, continues: bool = False) -> bool:
        """False if it could not be saved, and then nothing on screen changes."""
        return self._change(lambda: self.history.apply(edit, self.reader, continues))

    def set_thresholds(self, thresholds: Thresholds, concept: int | None = None, continues: bool = False) -> bool:
        assert self.run is not None
        edit = ThresholdEdit(self.run.record.run, self.run.thresholds, thresholds, concept)
        return thresholds == self.run.thresholds or self.apply(edit, continues)

    def undo(self) -> None:
        self._change(self.history.undo, show=True)

    def redo(self) -> None:
        self._change(self.history.redo, show=True)

    def add_concept(self, text: str) -> int | None:
        added: list[int] = []
        self.attempt(
            lambda: added.extend(self.project.add_concepts([Concept(text)]).tolist()), "The concept was not saved."
        )
        return added[0] if added else None

    def _change(self, step: Callable[[], AnyEdit], show: bool = False) -> bool:
        """With `show`, the workspace that the change belongs to comes forward."""
        edits: list[AnyEdit] = []
        if not self.attempt(lambda: edits.append(step()), "That was not saved."):
            return False
        if show:
            self.workspace_wanted.emit("Thresholds" if isinstance(edits[0], ThresholdEdit) else "Review")
        if isinstance(edits[0], ThresholdEdit):
            self._take_up_thresholds(edits[0])
            return True
        image = edits[0].image
        self.statuses[image] = self.project.decisions.findings(image).status
        if image != self.current:
            self._bring_into_view(image)
            self._announce_selection()
        self.edited.emit(edits[0])
        return True

    def _take_up_thresholds(self, edit: ThresholdEdit) -> None:
        if self.run is None or self.run.record.run != edit.run:
            self.told.emit(f"That changed the thresholds of run {edit.run}, which is not in use.")
            return
        run = self.run = replace(self.run, thresholds=edit.after)
        self._suggester.run(partial(suggestions_of, run, self.project), partial(setattr, self, "suggestions"))
        self.thresholds_changed.emit(edit)
        if self._refresher.is_busy:  # it may have read the thresholds already
            self.refresh()

    def attempt(self, step: Callable[[], object], consequence: str) -> bool:
        try:
            step()
        except Exception as error:
            if (cause := explain(error)) is None:
                raise
            self.warned.emit(f"{consequence} {cause}".strip())
            return False
        return True

    def _adopt(self, loaded: _Loaded) -> None:
        self.project, self.run, self.suggestions = loaded.project, loaded.run, loaded.suggestions
        self._suggester.forget()
        self.project.reload_concepts()  # one may have been added while the rest was loading
        self.statuses = self.project.statuses()
        self.is_open = True
        if loaded.problem:
            self.warned.emit(loaded.problem)

    def _select(self, staying: int | None, keep_anyway: bool) -> None:
        self.selection = select_images(self.project, self.run, self.suggestions, self.query)
        self.place = 0
        if staying is not None and (keep_anyway or staying in self.selection):
            self._bring_into_view(staying)

    def _bring_into_view(self, image: int) -> None:
        if image not in self.selection:
            self.selection = np.insert(self.selection, self.place, image)
        self.place = int(np.argmax(self.selection == image))

    def _announce_selection(self) -> None:
        self.selection_changed.emit()
        self.current_changed.emit()

    def _save_position(self) -> None:
        self._position_timer.stop()
        with suppress(sqlite3.OperationalError):  # a read-only project can still be looked through
            self.project.settings.update(position={"image": self.current, "query": self.query.to_stored()})

    def _close_project(self) -> None:
        if self.is_open:
            self._save_position()
            self.closing.emit()
            self.project.close()
            self.is_open = False
