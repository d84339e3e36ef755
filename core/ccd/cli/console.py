"""Progress for the command line, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, TextColumn
from rich.progress import Progress as Display

from ccd.base.progress import DeviceInUse, Epoch, Event, Notice, Progress, Step
from ccd.base.text import duration

_SECONDS_BETWEEN_LOG_LINES = 10
_MOST_EPOCH_LINES = 40


def _status(step: Step) -> str:
    share = f"{step.done / step.total:.0%}" if step.total else ""
    return share + (f", {duration(step.seconds_left)} left" if step.seconds_left else "")


@contextmanager
def console_progress() -> Iterator[Progress]:
    """A bar on a terminal. In a log, a line now and then, so a quick command prints nothing here."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TextColumn("{task.fields[standing]}")
    display = Display(*columns, console=console, transient=True, redirect_stdout=False)
    bar = display.add_task("", total=None, standing="")
    logged_at = time.monotonic()

    def show(event: Event) -> None:
        nonlocal bar, logged_at
        match event:
            case Notice(text):
                console.print(text)
            case DeviceInUse(text):
                console.print(f"Device: {text}")
            case Epoch() if event.planned <= _MOST_EPOCH_LINES or event.number % (event.planned // 10) == 0:
                f1 = "" if event.f1 is None else f", F1 for picking the epoch {event.f1:.4f}"
                console.print(
                    f"Epoch {event.number} of {event.planned} of the {event.network}: loss {event.loss:.4g}{f1}"
                )
            case Step() if console.is_terminal:
                if event.done == 0:
                    display.remove_task(bar)
                    bar = display.add_task(event.stage, total=event.total, standing="")
                display.update(bar, completed=event.done, standing=_status(event))
            case Step() if time.monotonic() - logged_at > _SECONDS_BETWEEN_LOG_LINES:
                logged_at = time.monotonic()
                print(event.stage, _status(event), file=sys.stderr)

    if console.is_terminal:
        with display:
            yield Progress(show)
    else:
        yield Progress(show)
