"""Requests that make runs, and take them in and out of a project."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ccd.domain.runs import RunRecord
from ccd.services.requests.base import ProjectRequest, Request


@dataclass(frozen=True)
class FindDevice(Request[None]):
    """Starts Keras, which reports its device as a progress event."""


@dataclass(frozen=True)
class Train(ProjectRequest[RunRecord]):
    """`recipe` is in its stored form, as in a run's record and the training queue. The handler validates it."""

    recipe: dict[str, Any]


@dataclass(frozen=True)
class ImportScores(ProjectRequest[RunRecord]):
    file: Path


@dataclass(frozen=True)
class ApplyRun(ProjectRequest[RunRecord]):
    file: Path


@dataclass(frozen=True)
class SaveRun(ProjectRequest[None]):
    target: Path
    run: str | None = None
    allow_image_features: bool = False
