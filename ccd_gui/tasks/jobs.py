"""Long work in worker processes, so that the window outlives whatever happens to it."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Generic

from PySide6.QtCore import QObject, QProcess, Signal

from ccd.base.progress import DeviceInUse, Epoch, Notice, Picture, Step
from ccd.services.requests.base import AnyRequest, Result
from ccd.worker.messages import Failed, Finished, decode
from ccd.worker.wire import encode_request, load_result
from ccd_gui.tasks.failures import LOG

_KILLED = 9
_OUTPUT_KEPT = 20_000


class Job(QObject, Generic[Result]):
    """Emits `succeeded` or `failed`, unless it is cancelled, and then `ended`."""

    stepped = Signal(Step)
    noticed = Signal(str)
    device_found = Signal(str)
    learnt = Signal(object)
    """An Epoch or a Picture."""
    succeeded = Signal(object)
    failed = Signal(str)
    surprised = Signal(str)
    """Before `failed`, if the fault is ours."""
    ended = Signal()

    def __init__(self, parent: QObject, title: str, request: AnyRequest[Result], project: Path | None) -> None:
        super().__init__(parent)
        self.title = title
        self.request = request
        self.notices: list[str] = []
        self._outcome: Finished | Failed | None = None
        self.is_cancelled = False
        self.problem = ""
        self.history: list[Epoch | Picture] = []
        self._output = b""
        self.process = QProcess(self)
        self.process.readyReadStandardOutput.connect(self._read_messages)
        self.process.readyReadStandardError.connect(self._read_output)
        self.process.finished.connect(self._finish)
        self.process.errorOccurred.connect(self._check_start)
        self._line = encode_request(request, project)

    def start(self) -> None:
        # Without -P, a stray ccd.py in the working folder would shadow the engine.
        self.process.start(sys.executable, ["-P", "-m", "ccd.worker.main"])
        self.process.write(self._line)

    @property
    def has_crashed(self) -> bool:
        """Once it has ended."""
        return self._outcome is None and not self.is_cancelled

    def then(self, receive: Callable[[Result], object]) -> None:
        """Connects to `succeeded`, with the result's type checked."""
        self.succeeded.connect(receive)

    def stop_at_best_epoch(self) -> None:
        self.process.write(b"stop\n")

    def cancel(self) -> None:
        self.is_cancelled = True
        self.process.kill()

    def _read_messages(self) -> None:
        while self.process.canReadLine():
            match message := decode(bytes(self.process.readLine().data())):
                case Step():
                    self.stepped.emit(message)
                case Notice(text):
                    self.notices.append(text)
                    self.noticed.emit(text)
                case DeviceInUse(text):
                    self.device_found.emit(text)
                case Epoch() | Picture():
                    self.history.append(message)
                    self.learnt.emit(message)
                case _:
                    self._outcome = message

    def _read_output(self) -> None:
        self._output = (self._output + bytes(self.process.readAllStandardError().data()))[-_OUTPUT_KEPT:]

    def _check_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._outcome = Failed(f"The worker could not be started ({self.process.errorString()}).")
            self._finish(1)

    def _finish(self, exit_code: int) -> None:
        self._read_messages()
        outcome = self._outcome or Failed(_sudden_end(exit_code), _code_lines(exit_code, self._output))
        if isinstance(outcome, Finished):
            self.succeeded.emit(load_result(self.request, outcome.result))
        elif not self.is_cancelled:
            LOG.error("%s: %s", type(self.request).__name__, outcome.details)
            if outcome.is_unexpected:
                self.surprised.emit(outcome.message)
            self.problem = outcome.message
            self.failed.emit(outcome.message)
        self.ended.emit()


def _code_lines(exit_code: int, output: bytes) -> str:
    """Of a crashed worker's last words, only where it was: the rest may name a patient."""
    lines = re.findall(
        r'^(?:Fatal Python error: [\w ]+|  File "[^"]+\.py", line .*)$', output.decode(errors="replace"), re.M
    )
    return "\n".join([f"ended with code {exit_code}", *lines])


def _sudden_end(exit_code: int) -> str:
    if exit_code == _KILLED:
        cause = "was stopped by the system, most likely for lack of memory. Close other programs and try again"
    else:
        cause = f"crashed (code {exit_code}). Help ▸ Open log says where"
    return f"The worker {cause}. Your decisions are safe, and finished work will not be repeated."


class Jobs(QObject):
    started = Signal(Job)
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.running: list[Job] = []

    def start(self, title: str, request: AnyRequest[Result], project: Path | None = None) -> Job[Result]:
        job = Job(self, title, request, project)
        job.ended.connect(lambda: self._forget(job))
        self.running.append(job)
        self.started.emit(job)
        self.changed.emit()
        job.start()
        return job

    def is_running(self, kind: type) -> bool:
        return any(isinstance(job.request, kind) for job in self.running)

    def cancel_all(self) -> None:
        for job in list(self.running):
            job.cancel()
            job.process.waitForFinished(5000)

    def _forget(self, job: Job) -> None:
        self.running.remove(job)
        job.deleteLater()
        self.changed.emit()
