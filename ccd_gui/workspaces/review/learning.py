"""Suggestions that follow the reader's decisions. The fit runs on a thread, from cached vectors."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QObject

from ccd.analysis.browsing import Order
from ccd.domain.aim import aim_of
from ccd.domain.labels import State
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.storage.cache import CachedRows
from ccd.storage.project import Project
from ccd_gui.state.session import Session
from ccd_gui.state.spaces import SpaceLoader, source_of

if TYPE_CHECKING:
    from ccd.services.review.live import Learnt


_MOST_AHEAD, _STEPS_TO_RESCORE = 2000, 50


class LiveLearning(QObject):
    """Unless the reader has chosen, it is on while the project has neither a run nor imported labels."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._loader, self._fitter = SpaceLoader(session, "kernel"), session.background()
        self._vectors: tuple[CachedRows, np.ndarray] | None = None
        self._choice: bool | None = None
        self._has_failed = self._is_behind = self._was_queueing = False
        self._queue = np.array([], np.int64)
        self._rescored_at = 0
        self._has_tried_training = False
        self._loader.gave_up.connect(self._give_up)
        session.opened.connect(self._start)
        session.run_changed.connect(self._follow_project)
        session.editor.edited.connect(self.catch_up)
        session.editor.thresholds_changed.connect(self._start_over)
        session.selection.changed.connect(self._follow_order)
        session.selection.current_changed.connect(self._follow_place)
        session.run_replaced.connect(lambda: setattr(self, "_has_tried_training", False))

    @property
    def is_on(self) -> bool:
        session = self._session
        if not session.is_open or self._has_failed:
            return False
        return not (session.run or session.project.images.has_label_row.any()) if self._choice is None else self._choice

    @property
    def _is_queueing(self) -> bool:
        return self._session.selection.query.order is Order.INFORMATIVE

    def toggle(self) -> None:
        choice = not self.is_on
        if self._session.attempt(lambda: self._session.project.settings.update(learns=choice), "That was not saved."):
            self._choice, self._has_failed = choice, False
            if self._is_queueing and not choice:
                self._session.selection.change_query(order=Order.NAME)
            self.catch_up()
            self._session.editor.sheets_changed.emit()

    def catch_up(self) -> None:
        session = self._session
        if not self.is_on or session.reader.is_blind:
            self._loader.cancel()
            self._fitter.forget()
            session.live_run = None
        elif self._vectors is None:
            if not self._loader.is_busy and (self._is_queueing or self._choice or session.editor.statuses.any()):
                self._loader.load(source_of(None), self._take_vectors, lambda project, rows: (rows, project.groups()))
        elif self._fitter.is_busy:
            self._is_behind = True
        else:
            self._is_behind, (vectors, groups) = False, self._vectors
            run, self._rescored_at = session.run, session.selection.place
            upcoming = session.selection.images[self._rescored_at :][:_MOST_AHEAD]
            session.read(self._fitter, lambda project: _learn(project, vectors, groups, run, upcoming), self._take_up)

    def _start(self) -> None:
        self._choice, self._has_failed = self._session.project.settings.get("learns"), False
        self._queue, self._was_queueing, self._has_tried_training = self._queue[:0], False, False
        self._follow_project()

    def _follow_project(self) -> None:
        self._vectors = None
        self._start_over()

    def _start_over(self) -> None:
        self._fitter.forget()
        self.catch_up()

    def _follow_order(self) -> None:
        has_begun, self._was_queueing = self._is_queueing and not self._was_queueing, self._is_queueing
        if has_begun and not self.is_on:
            self.toggle()
        elif has_begun:
            self._session.selection.put_next(self._queue)
            self.catch_up()

    def _follow_place(self) -> None:
        """The patch head rescores only the images just ahead, so it has to keep up with a reader who moves on."""
        live = self._session.live_run
        if live and live.evidence and not 0 <= self._session.selection.place - self._rescored_at < _STEPS_TO_RESCORE:
            self.catch_up()

    def _take_vectors(self, vectors: tuple[CachedRows, np.ndarray]) -> None:
        self._vectors = vectors
        self.catch_up()

    def _give_up(self, cause: str) -> None:
        self._has_failed = True
        self._session.warned.emit(f"Not learning from review. {cause} Review ▸ Learn from review tries again.")

    def _take_up(self, result: "tuple[Learnt, bool]") -> None:
        learnt, needs_training = result
        if needs_training and self._session.training.is_idle and not self._has_tried_training:
            self._train_on_marks()
        self._session.live_run, self._queue = learnt.run, learnt.queue
        if self._is_queueing:
            self._session.selection.put_next(learnt.queue)
        self._session.abilities_changed.emit()
        if self._is_behind:
            self.catch_up()

    def _train_on_marks(self) -> None:
        """Learning stays on afterwards, though the project then has a run."""
        session, self._has_tried_training = self._session, True
        if session.attempt(lambda: session.project.settings.update(learns=True), "That was not saved."):
            self._choice = True
            if session.training.start_findings():
                session.told.emit("Training the findings detector on your marks. You can go on reading meanwhile.")


def _learn(
    project: Project, vectors: CachedRows, groups: np.ndarray, run: Run | None, upcoming: np.ndarray
) -> "tuple[Learnt, bool]":
    """Also returns whether the marks call for training the findings detector."""
    from ccd.services.review.live import learn, with_users_rules  # SciPy's solvers are slow to import
    from ccd.services.review.live_findings import marks_call_for_training, with_marks_learnt

    truth, decided = project.truth(), project.decisions.cells(State.PRESENT)[:, 1]
    learnt = learn(vectors, truth, project.images.in_split(Split.TRAIN), groups, decided, aim_of(project))
    if run and learnt.run:
        learnt = replace(
            learnt, run=with_marks_learnt(project, truth, with_users_rules(learnt.run, run), run, groups, upcoming)
        )
    return learnt, marks_call_for_training(project, truth, run)
