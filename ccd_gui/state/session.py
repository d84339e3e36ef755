"""The open project and what is selected in it. Workspaces meet here and nowhere else."""

import getpass
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, QSettings, QTimer, Signal
from scipy.sparse import csr_array

from ccd.analysis.browsing import Order, Picked, Query, select_images, suggestions_of
from ccd.base.errors import UserError
from ccd.domain.review import KEYED_ROWS, Annotations, BulkEdit, Edit, Sheet
from ccd.domain.runs import Run
from ccd.domain.thresholds import LEVELS, ThresholdEdit, Thresholds
from ccd.services.review.history import AnyEdit, History
from ccd.storage.project import Project
from ccd_gui.state.training import Training
from ccd_gui.tasks.background import BackgroundTask
from ccd_gui.tasks.runner import TaskRunner

_POSITION_SAVED_AFTER_MS = 400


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
    except UserError as error:  # decisions must stay within reach though a run is damaged
        problem = str(error)
    assert project.images.ids  # worked out here, off the window's thread
    return _Loaded(project, project.revision_read, run, problem)


class Session(TaskRunner):
    """`history`, `statuses`, `disputed` and `filtered` exist once `is_open`.

    `selection` is worked out when the query changes and then holds still, whatever is decided.
    """

    opened = Signal()
    failed_to_open = Signal(Path, object)
    workspace_wanted = Signal(str)
    abilities_changed = Signal()
    """Some command may have become possible or impossible."""
    run_changed = Signal()
    """After anything was read again."""
    run_replaced = Signal()
    """Another run has become the current one."""
    sheets_changed = Signal()
    """What a sheet would show has changed by the user's own act, so the one on screen may be made anew."""
    selection_changed = Signal()
    images_picked = Signal()
    current_changed = Signal()
    edited = Signal(object)
    thresholds_changed = Signal(ThresholdEdit)

    history: History
    statuses: np.ndarray
    disputed: set[int]
    filtered: np.ndarray
    """The mask of the images that pass the filter, whether or not they were picked."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.run: Run | None = None
        self.live_run: Run | None = None
        self.is_blind = False
        self.identify = False
        """Whether exports may name DICOM images by their files."""
        self.revision = 0
        self.query = Query()
        self.selection = np.array([], np.int64)
        self.place = 0
        self.training = Training(self)
        self._suggestions: tuple[Run | None, csr_array] | None = None
        self._loader = BackgroundTask(self)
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

    @property
    def shown_run(self) -> Run | None:
        """Whose suggestions Review shows."""
        return None if self.is_blind else self.live_run or self.run

    def open(self, folder: Path, then: Callable[[], object] = lambda: None) -> None:
        def take_up(loaded: _Loaded) -> None:
            self.close_project()
            self.history, self.live_run, self.identify = History(loaded.project), None, False
            self.is_blind = self._reads_blind(loaded.project)
            self._adopt(loaded)
            position = self.project.settings.get("position", {})
            self.query = Query.from_stored(position.get("query", {}))
            self._select(position.get("image"), keep_anyway=True)
            self.opened.emit()
            self._announce_selection()
            then()

        self._loader.run(lambda: _load(folder), take_up, partial(self.failed_to_open.emit, folder))

    def refresh(self) -> None:
        """Takes up what a worker or another window has written. The list and the image on screen stay."""

        def take_up(loaded: _Loaded) -> None:
            earlier, count = self.run, len(self.project.images)
            self.project.close()
            self._adopt(loaded)
            self.history.project = self.project
            if count != len(self.project.images) or (earlier is None) != (self.run is None):
                self._select(self.current, keep_anyway=True)
            if (earlier and earlier.record.run) != (self.run and self.run.record.run):
                self.run_replaced.emit()
            self.run_changed.emit()
            self._announce_selection()

        self._refresher.run(partial(_load, self.project.folder), take_up)

    def close_project(self) -> None:
        if self.is_open:
            self._save_position()
            self.closing.emit()
            self.project.close()
            self.is_open = False

    def use_run(self, run: str) -> None:
        if self.attempt(lambda: self.project.runs.make_current(run), "That was not saved."):
            self.refresh()

    def set_blind(self, blind: bool) -> None:
        """It is kept in the project for this reader, so that reopening cannot give a glimpse."""
        others = [name for name in self.project.settings.get("blind_readers", []) if name != self.reader]
        store = partial(self.project.settings.update, blind_readers=others + [self.reader] * blind)
        if self.attempt(store, "That was not saved."):
            self.change_reader()

    def _reads_blind(self, project: Project) -> bool:
        return self.reader in project.settings.get("blind_readers", [])

    def change_reader(self) -> None:
        self.is_blind = self._reads_blind(self.project)
        self.history = History(self.project)  # nobody undoes another's decisions, or steps back into another mode
        self._read_statuses()
        self._select(self.current, keep_anyway=True)
        self.workspace_wanted.emit("Review")
        self.sheets_changed.emit()
        self._announce_selection()

    def review_images(
        self, title: str, images: Sequence[int] | np.ndarray, first: int | None = None, keep_filter: bool = False
    ) -> None:
        self.query = replace(self.query if keep_filter else Query(), picked=Picked(title, np.asarray(images, np.int64)))
        self._select(first, keep_anyway=False)
        self._announce_selection()
        self.images_picked.emit()
        self.workspace_wanted.emit("Review")

    def change_query(self, **changes: object) -> None:
        """A new order starts from its top. A new filter stays on the image if that passes it."""
        query = replace(self.query, **changes)  # type: ignore[arg-type]
        staying = self.current if query.order == self.query.order or query.order is Order.INFORMATIVE else None
        self.query = query
        self._select(staying, keep_anyway=False)
        self._announce_selection()

    def put_next(self, images: np.ndarray) -> None:
        """Those of them that are in the list, and were not passed already, come straight after the image on screen."""
        behind, ahead = np.split(self.selection, [self.place + 1])
        images = images[np.isin(images, ahead)]
        self.selection = np.concatenate([behind, images, ahead[~np.isin(ahead, images)]])
        self._announce_selection()

    def go_to(self, place: int) -> None:
        place = max(0, min(place, len(self.selection) - 1))
        if place != self.place:
            self.place = place
            self.current_changed.emit()

    def annotations(self, image: int) -> Annotations:
        annotations = self.project.decisions.annotations(image, self.reader, self.is_blind)
        if max([*annotations.decided, *(annotations.imported or ())], default=-1) >= len(self.project.concepts):
            self.project.reload_concepts()  # another window has just added one
        return annotations

    def sheet(self, image: int) -> Sheet:
        run, concepts = self.shown_run, self.project.concepts
        # With no trained detector to narrow them down, the usual concepts are a key away.
        usual = self.project.usual_concepts(KEYED_ROWS) if run is None or run is self.live_run else ()
        if run is None:
            return Sheet(image, self.annotations(image), {}, Thresholds(LEVELS), None, usual)
        scores = {at: score for at, score in run.scores.of_image(image).items() if concepts[at].merged_into is None}
        return Sheet(image, self.annotations(image), scores, run.thresholds, run.record.run, usual)

    def apply(self, edit: AnyEdit, continues: bool = False) -> bool:
        """False if it could not be saved, and then nothing on screen changes."""
        return self._change(lambda: self.history.apply(edit, self.reader, continues, self.is_blind))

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

        def add() -> None:
            with self.own_change():
                added.append(self.project.concept_called(text))

        return added[0] if self.attempt(add, "The concept was not saved.") else None

    @contextmanager
    def own_change(self) -> Iterator[None]:
        """Keeps `revision` in step, so that only what others change is read again."""
        was_current = self.project.revision() == self.revision
        yield
        if was_current:
            self.revision = self.project.revision()

    def _change(self, step: Callable[[], AnyEdit], show: bool = False) -> bool:
        """With `show`, the workspace that the change belongs to comes forward."""
        edits: list[AnyEdit] = []

        def write() -> None:
            with self.own_change():
                edits.append(step())

        if not self.attempt(write, "That was not saved."):
            return False
        (edit,) = edits
        if show:
            self.workspace_wanted.emit("Thresholds" if isinstance(edit, ThresholdEdit) else "Review")
        if isinstance(edit, ThresholdEdit):
            self._take_up_thresholds(edit)
        else:
            self._take_up_decisions(edit)
        return True

    def _take_up_decisions(self, edit: Edit | BulkEdit) -> None:
        if isinstance(edit, BulkEdit):
            self._read_statuses()
            self.sheets_changed.emit()
        else:
            annotations = self.annotations(edit.image)
            self.statuses[edit.image] = annotations.status
            (self.disputed.add if annotations.disputes else self.disputed.discard)(edit.image)
            if edit.image != self.current:
                self._bring_into_view(edit.image)
                self._announce_selection()
        self.edited.emit(edit)

    def _take_up_thresholds(self, edit: ThresholdEdit) -> None:
        if self.run is None or self.run.record.run != edit.run:
            self.told.emit(f"That changed the thresholds of run {edit.run}, which is not in use.")
            return
        self.run = replace(self.run, thresholds=edit.after)
        self._gather_suggestions()
        self.thresholds_changed.emit(edit)
        self.sheets_changed.emit()
        if self._refresher.is_busy:  # it may have read the thresholds already
            self.refresh()

    def _adopt(self, loaded: _Loaded) -> None:
        self.project, self.run, self.revision = loaded.project, loaded.run, loaded.revision
        self.project.reload_concepts()  # one may have been added while the rest was loading
        self.is_open, self._suggestions = True, None
        self._read_statuses()
        self._gather_suggestions()
        if loaded.problem:
            self.warned.emit(loaded.problem)

    def _read_statuses(self) -> None:
        self.statuses = self.project.statuses(self.reader if self.is_blind else None)
        self.disputed = set() if self.is_blind else set(self.project.decisions.disputed())

    def _gather_suggestions(self) -> None:
        """Ahead of the filter that will need them, because it reads all of the run's scores."""
        run, project = self.run, self.project
        self._suggester.run(lambda: (run, suggestions_of(run, project)), partial(setattr, self, "_suggestions"))

    def suggestions(self) -> csr_array:
        if self._suggestions is None or self._suggestions[0] is not self.shown_run or self.shown_run is None:
            self._suggestions = self.shown_run, suggestions_of(self.shown_run, self.project)
        return self._suggestions[1]

    def _select(self, staying: int | None, keep_anyway: bool) -> None:
        self.query = self.query.without_hints() if self.is_blind else self.query
        self.filtered, self.selection = select_images(
            self.project, self.shown_run, self.suggestions, self.query, self.statuses
        )
        self.place = 0
        if staying is not None and staying < len(self.statuses) and (keep_anyway or staying in self.selection):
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
        with suppress(sqlite3.DatabaseError):  # a read-only project can still be looked through
            self.project.settings.update(position={"image": self.current, "query": self.query.to_stored()})
