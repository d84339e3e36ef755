"""Requests that make a project, or keep it in step with its folder."""

from dataclasses import dataclass, field
from pathlib import Path

from ccd.services.importing.summary import SurveySummary
from ccd.services.importing.survey import LabelChoice
from ccd.services.importing.updating import Imported, Update
from ccd.services.requests.base import ProjectRequest, Request


@dataclass(frozen=True)
class SurveyProblem:
    """A table could not be read. `files` are the folder's tables, so that the user can correct one or choose others."""

    problem: str
    files: list[str]


@dataclass(frozen=True)
class SurveyFolder(Request[SurveySummary | SurveyProblem]):
    source: Path
    choice: LabelChoice = field(default_factory=LabelChoice)


@dataclass(frozen=True)
class CreateProject(Request[SurveySummary]):
    project: Path
    source: Path
    choice: LabelChoice = field(default_factory=LabelChoice)


@dataclass(frozen=True)
class CreateDemo(Request[None]):
    project: Path


@dataclass(frozen=True)
class Rescanned:
    """`run` is the copy of the current run that also scores the new images, if one was made."""

    update: Update
    run: str | None


@dataclass(frozen=True)
class Rescan(ProjectRequest[Rescanned]):
    """With `new_source`, the images are looked for there, by their content."""

    new_source: Path | None = None
    score_new_images: bool = True


@dataclass(frozen=True)
class ImportLabels(ProjectRequest[Imported]):
    choice: LabelChoice
