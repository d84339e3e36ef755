"""Bringing a stored thing up to the format of this release."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from ccd.base.errors import UserError

Stored = TypeVar("Stored")


def check_format(name: object, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(f"{name} was made by a newer CCD (format {version}). Update CCD to open it.")


def upgrade(name: object, stored: Stored, version: int, steps: Sequence[Callable[[Stored], Stored]]) -> Stored:
    """Returns `stored` in the newest format. `steps[0]` turns format 1 into format 2, and so on."""
    check_format(name, version, len(steps) + 1)
    for step in steps[max(version, 1) - 1 :]:
        stored = step(stored)
    return stored
