"""The queue of detectors to train. It is kept in the project, so that it outlives a crash."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, QSettings, Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from ccd.analysis.comparison import run_to_end_on
from ccd.analysis.evaluation import validation_result
from ccd.base.text import counted, duration
from ccd.domain.aim import Aim, aim_of
from ccd.domain.runs import RunRecord
from ccd.presentation.evaluation import headline
from ccd.services.requests.training import FindDevice, Train
from ccd.storage.project import Project
from ccd_gui.tasks.jobs import Job

if TYPE_CHECKING:
    from ccd.models.recipe import AnyRecipe
    from ccd_gui.state.session import Session

_WEIGHTS_FOLDER = "weights_folder"


def weights_folder() -> str:
    return str(QSettings().value(_WEIGHTS_FOLDER, "", type=str))


def _judged(folder: Path, record: RunRecord, rivals: Sequence[str]) -> tuple[str, str]:
    """Returns the run to end on, and the new run's figures as a sentence."""
    with Project(folder) as project:
        figures = headline(validation_result(project, project.runs.load(record.run)))
        return (run_to_end_on(project, [*rivals, record.run]) if rivals else record.run), figures


class Training(QObject):
    """While there is a `job`, it trains the first recipe of `queue`."""

    changed = Signal()
    started = Signal(Job)

    def __init__(self, session: "Session") -> None:
        super().__init__(session)
        self._session = session
        self.queue: list[dict[str, Any]] = []
        self.job: Job | None = None
        self._failures: list[str] = []
        self._made: list[str] = []
        self._has_warned = False
        self._judge = session.background()
        session.closing.connect(self._break_off)
        session.opened.connect(self._take_up_queue)

    @property
    def is_idle(self) -> bool:
        return self._session.is_open and self.job is None

    @property
    def can_resume(self) -> bool:
        return self.is_idle and bool(self.queue)

    def start_usual(self) -> None:
        """With the aim findings: quick suggestions first, unless there are better ones already, and then findings."""
        from ccd.models.catalogue import usual_recipes  # pydantic is not needed to start the window

        project, run = self._session.project, self._session.run
        recipes, too_large = usual_recipes(aim_of(project), len(project.images), bool(run and run.record.locates))
        self.add(recipes)
        if too_large:
            self._session.warned.emit(f"Only the default detector is trained. {too_large}")

    def start_findings(self) -> bool:
        """Returns False if the project is too large for it."""
        from ccd.models.catalogue import usual_recipes

        recipes, too_large = usual_recipes(Aim.FINDINGS, len(self._session.project.images), has_findings=True)
        if not too_large:
            self.add(recipes)
        return not too_large

    def add(self, recipes: "list[AnyRecipe]") -> None:
        """They go behind what is being trained, but ahead of what is only waiting to be resumed."""
        from ccd.models.catalogue import with_default_weights

        added = [with_default_weights(recipe, weights_folder()).model_dump() for recipe in recipes]
        self._keep(self.queue + added if self.job else added + [each for each in self.queue if each not in added])
        self.resume()

    def remove(self, at: int) -> None:
        if at == 0 and self.job:
            self.job.cancel()
        else:
            self._keep(self.queue[:at] + self.queue[at + 1 :])

    def resume(self) -> None:
        if self.can_resume:
            recipe = self.queue[0]
            job = self.job = self._session.start_job(f"Training {recipe['name']}", Train(recipe))
            job.then(lambda record: self._take_up(record, job.notices))
            job.failed.connect(lambda message: self._failures.append(f"{recipe['name']}: {message}"))
            job.ended.connect(lambda: self._go_on(job))
            self.started.emit(job)
            self.changed.emit()

    def report(self, record: RunRecord, opening: str, notices: Sequence[str], rivals: Sequence[str] = ()) -> None:
        """Shows a new run and its figures. If one of the `rivals` is better, that one becomes the current run."""
        session, folder = self._session, self._session.project.folder

        def tell(outcome: tuple[str, str]) -> None:
            best, figures = outcome
            ending = f"Run {best} is better, so it is the current run." if best != record.run else ""
            if not self._has_warned:
                session.told.emit(" ".join(filter(None, [opening, figures, *notices[-3:], ending])))
            if best != record.run:
                session.use_run(best)

        self._has_warned = False
        session.refresh()
        self._judge.run(lambda: _judged(folder, record, rivals), tell)

    def _take_up(self, record: RunRecord, notices: list[str]) -> None:
        opening = f"Trained {record.detector} in {duration(record.seconds)}."
        self.report(record, opening, notices, list(self._made) if len(self.queue) == 1 else ())
        self._made.append(record.run)

    def _go_on(self, job: Job) -> None:
        if job is not self.job:
            return
        self.job = None
        # After a crash the recipe stays, to be resumed. After Cancel, the rest waits rather than surprise the user.
        self._keep(self.queue if job.has_crashed else self.queue[1:])
        if not (job.has_crashed or job.is_cancelled):
            self.resume()
        if self._failures:
            again = " Detectors ▸ Resume training goes on from the last epoch." if job.has_crashed else ""
            self._session.warned.emit(" ".join(self._failures[-3:]) + again)
            self._has_warned = True  # news must not replace it
        if self.job is None:
            self._failures.clear()
            self._made.clear()

    def _keep(self, queue: list[dict[str, Any]]) -> None:
        self.queue = queue
        with suppress(sqlite3.OperationalError):  # the worker says why a project cannot be written
            self._session.project.settings.update(queue=queue)
        self.changed.emit()

    def _break_off(self) -> None:
        job, self.job, self._made = self.job, None, []
        if job:
            job.cancel()

    def _take_up_queue(self) -> None:
        self.queue = self._session.project.settings.get("queue", [])
        self.changed.emit()
        if self.queue:
            waiting = counted(len(self.queue), "detector")
            self._session.told.emit(f"Training broke off with {waiting} to go. Choose Detectors ▸ Resume training.")

    def choose_weights(self, parent: QWidget) -> None:
        title = "Choose the folder with DINOv2's config.json and model.safetensors"
        if folder := QFileDialog.getExistingDirectory(parent, title, weights_folder()):
            QSettings().setValue(_WEIGHTS_FOLDER, folder)
            self._session.told.emit(f"Training will use the weights in {folder}.")

    def use_hub_weights(self) -> None:
        QSettings().remove(_WEIGHTS_FOLDER)
        self._session.told.emit("Training will use the weights from Hugging Face.")

    def find_device(self) -> None:
        jobs = self._session.jobs
        if not jobs.is_running(FindDevice):
            jobs.start("Checking the device", FindDevice()).failed.connect(self._session.warned)
