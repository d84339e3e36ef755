"""Progress bars and notices for a notebook or a terminal, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

from ccd.api.errors import in_python
from ccd.base.progress import Epoch, Event, Notice, Progress, Step
from ccd.services.handlers.dispatch import execute
from ccd.services.requests.base import AnyRequest, Result
from ccd.storage.project import Project

_COUNTED = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


def tell(*notes: str) -> None:
    for note in filter(None, notes):
        tqdm.write(in_python(note), sys.stderr)


@contextmanager
def shown_progress() -> Iterator[Progress]:
    """Text bars, which every notebook shows without widgets. A log file gets only the notices."""
    is_watched = "ipykernel" in sys.modules or sys.stderr.isatty()
    bar = tqdm(disable=True)

    def show(event: Event) -> None:
        nonlocal bar
        match event:
            case Notice(text):
                tell(text)
            case Step(stage, 0, total):
                bar.close()
                layout = _COUNTED if total else "{desc}…"
                bar = tqdm(desc=stage, total=total, leave=False, bar_format=layout, disable=not is_watched)
            case Step(done=done):
                bar.update(done - bar.n)
            case Epoch(number=number, loss=loss):
                bar.set_postfix_str(f"epoch {number}, loss {loss:.4g}", refresh=False)

    try:
        yield Progress(show)
    finally:
        bar.close()


def send(request: AnyRequest[Result], project: Project | None = None) -> Result:
    with shown_progress() as progress:
        return execute(request, progress, project)
