"""What the user is told of an export."""

from ccd.presentation.runs import better_run_sentence
from ccd.services.requests.exporting import Exported


def export_notes(done: Exported) -> list[str]:
    return [*done.notes, *([better_run_sentence(done.better_run)] if done.better_run else [])]
