"""How long work tells its caller where it stands."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

_SECONDS_BETWEEN_REPORTS = 0.1
_SECONDS_BEFORE_ESTIMATE = 1.0


@dataclass(frozen=True)
class Step:
    stage: str
    done: int = 0
    total: int | None = None
    seconds_left: float | None = None
    can_stop: bool = False
    """Whether it can end early and keep its best epoch."""


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the work goes on."""

    text: str


@dataclass(frozen=True)
class DeviceInUse:
    text: str


@dataclass(frozen=True)
class Epoch:
    network: str
    number: int
    planned: int
    loss: float
    f1: float | None


@dataclass(frozen=True)
class Picture:
    """An auto-encoder's inputs above its reconstructions, as a PNG in base 64."""

    png: str


Event = Step | Notice | DeviceInUse | Epoch | Picture


class Progress:
    def __init__(self, send: Callable[[Event], None] = lambda event: None) -> None:
        self.send = send
        self.stop_requested = threading.Event()
        self._can_stop = False
        self._stage = ""
        self._done = 0
        self._total: int | None = None
        self._first_step: tuple[float, int] | None = None
        self._reported_at = 0.0

    def begin(self, stage: str, total: int | None = None, can_stop: bool = False) -> None:
        self._stage, self._done, self._total, self._first_step = stage, 0, total, None
        self._can_stop = can_stop
        self.send(Step(stage, 0, total, None, can_stop))

    def advance(self, count: int = 1) -> None:
        self._done += count
        now = time.monotonic()
        # The rate is taken from the end of the first step, which also pays for compiling and warming up.
        started_at, done_then = self._first_step = self._first_step or (now, self._done)
        if now - self._reported_at < _SECONDS_BETWEEN_REPORTS and self._done != self._total:
            return
        self._reported_at = now
        seconds_left = None
        if self._total and self._done > done_then and now - started_at >= _SECONDS_BEFORE_ESTIMATE:
            seconds_left = (self._total - self._done) * (now - started_at) / (self._done - done_then)
        self.send(Step(self._stage, self._done, self._total, seconds_left, self._can_stop))

    def notice(self, text: str) -> None:
        self.send(Notice(text))
