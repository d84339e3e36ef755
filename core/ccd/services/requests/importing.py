"""Requests that make a project, or keep it in step with its folder."""

from dataclasses import dataclass, field
from pathlib import Path

from ccd.domain.aim import Aim
from ccd.domain.path_groups import AUTOMATIC
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.summary import SurveySummary, TableSummary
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
    group_by: str = AUTOMATIC


@dataclass(frozen=True)
class Created:
    tables: list[TableSummary]


@dataclass(frozen=True)
class CreateProject(Request[Created]):
    """With no `aim`, the concepts decide it. With `identify`, messages may name the files of a DICOM archive."""

    project: Path
    source: Path
    choice: LabelChoice = field(default_factory=LabelChoice)
    group_by: str = AUTOMATIC
    aim: Aim | None = None
    identify: bool = False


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
    """With `new_source`, the images are looked for there, by their content. `group_by` replaces the stored one."""

    new_source: Path | None = None
    score_new_images: bool = True
    group_by: str | None = None
    identify: bool = False


@dataclass(frozen=True)
class ImportLabels(ProjectRequest[Imported]):
    choice: LabelChoice
    identify: bool = False
