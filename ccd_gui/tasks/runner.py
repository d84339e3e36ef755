"""Having work done on the open project: at once, on a thread or in a worker, and telling the user how it went."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal

from ccd.base.errors import explain
from ccd.services.requests.base import ProjectRequest
from ccd.storage.project import Project
from ccd_gui.tasks.background import BackgroundTask
from ccd_gui.tasks.jobs import Job, Jobs

Result = TypeVar("Result")


class TaskRunner(QObject):
    """`project` exists once `is_open`."""

    closing = Signal()
    told = Signal(str)
    warned = Signal(str)
    advised = Signal(str)

    project: Project

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.jobs = Jobs(self)
        self.is_open = False

    def refresh(self) -> None:
        raise NotImplementedError

    def attempt(self, step: Callable[[], object], consequence: str) -> bool:
        try:
            step()
        except Exception as error:
            if (cause := explain(error)) is None:
                raise
            self.warned.emit(f"{consequence} {cause}".strip())
            return False
        return True

    def background(self) -> BackgroundTask:
        """A thread whose failures are shown, and whose outcomes never reach another project."""
        latest = BackgroundTask(self)
        latest.failed.connect(self.warned)
        self.closing.connect(latest.forget)
        return latest

    def read(self, thread: BackgroundTask, work: Callable[[Project], Result], then: Callable[[Result], object]) -> None:
        """`work` gets a connection of its own."""
        copy = self.project.for_another_thread()

        def use_copy() -> Result:
            with copy() as project:
                return work(project)

        thread.run(use_copy, then)

    def write(self, target: Path, work: Callable[[], object]) -> None:
        """For a small file."""
        thread = BackgroundTask(self)
        thread.failed.connect(self.warned)
        thread.run(work, lambda _: self.told.emit(f"Wrote {target}."))

    def start_job(self, title: str, request: ProjectRequest[Result]) -> Job[Result]:
        return self.jobs.start(title, request, self.project.folder)

    def write_in_worker(self, title: str, request: ProjectRequest[Any], target: Path) -> None:
        job = self.start_job(title, request)
        job.succeeded.connect(lambda: self.told.emit(" ".join([f"Wrote {target}.", *job.notices[-3:]])))
        job.failed.connect(self.warned)

    def change_project(self, title: str, request: ProjectRequest[Result], report: Callable[[Result], str]) -> None:
        """Has a worker change the project, and then shows the change and what `report` makes of its result."""
        job, folder = self.start_job(title, request), self.project.folder
        job.succeeded.connect(lambda result: self.told.emit(" ".join([report(result), *job.notices[-3:]])))
        job.failed.connect(self.warned)
        job.ended.connect(lambda: self.refresh() if self.is_open and self.project.folder == folder else None)
