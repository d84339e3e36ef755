"""Short work on a thread, for reading that would otherwise stall the window."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from ccd.base.errors import explain

Result = TypeVar("Result")


class BackgroundTask(QObject):
    """Delivers only the newest request's outcome, on the window's thread. A failure's cause goes to `failed`."""

    failed = Signal(str)
    _done = Signal(int, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_busy = False
        self._pool = ThreadPoolExecutor(1)
        self._generation = 0
        self._done.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        otherwise: Callable[[BaseException], object] | None = None,
    ) -> None:
        """`otherwise` takes the place of `failed`."""
        generation = self._generation = self._generation + 1
        self.is_busy = True
        future = self._pool.submit(lambda: work() if generation == self._generation else None)
        future.add_done_callback(lambda future: self._done.emit(generation, future, (then, otherwise)))

    def forget(self) -> None:
        self._generation += 1
        self.is_busy = False

    def stop(self) -> None:
        self.forget()
        self._pool.shutdown(cancel_futures=True)

    def _deliver(self, generation: int, future: Future, receivers: tuple[Any, Any]) -> None:
        if generation != self._generation:
            return
        self.is_busy, (then, otherwise) = False, receivers
        if (error := future.exception()) and (cause := explain(error)):
            otherwise(error) if otherwise else self.failed.emit(cause)
        else:
            then(future.result())
