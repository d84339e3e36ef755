"""Short work on a thread, for reading that would otherwise stall the window."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal


class Latest(QObject):
    """Delivers only the newest request's outcome, on the window's thread."""

    _done = Signal(int, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1)
        self._generation = 0
        self._done.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(self, work: Callable[[], Any], then: Callable[[Future], None]) -> None:
        generation = self._generation = self._generation + 1
        self._pool.submit(work).add_done_callback(lambda future: self._done.emit(generation, future, then))

    def stop(self) -> None:
        self._generation += 1
        self._pool.shutdown(cancel_futures=True)

    def _deliver(self, generation: int, future: Future, then: Callable[[Future], None]) -> None:
        if generation == self._generation:
            then(future)
