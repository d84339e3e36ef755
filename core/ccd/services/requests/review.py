"""Requests of the reading room: evidence, concepts and other readers' decisions."""

from dataclasses import dataclass
from pathlib import Path

from ccd.services.requests.base import Array, ProjectRequest


@dataclass(frozen=True)
class LoadedConcepts:
    found: int
    added: int
    lacking: list[str]


@dataclass(frozen=True)
class ImportedMarks:
    """`marks` counts those of the file that the project now has, and `added` those that it lacked before."""

    marks: int
    added: int
    images: int
    unmatched: int
    disputed_images: int


@dataclass(frozen=True)
class Merged:
    edits: int
    images: int
    unknown_images: int
    disputed_images: int
    same_name: list[str]


@dataclass(frozen=True)
class MergeDecisions(ProjectRequest[Merged]):
    file: Path


@dataclass(frozen=True)
class ImportMarks(ProjectRequest[ImportedMarks]):
    file: Path
    reader: str | None = None


@dataclass(frozen=True)
class LoadUmls(ProjectRequest[LoadedConcepts]):
    file: Path
    wanted: list[str]


@dataclass(frozen=True)
class MergeConcepts(ProjectRequest[None]):
    concept: int
    target: int


@dataclass(frozen=True)
class EncodePatches(ProjectRequest[None]):
    """Fills the patch cache of a run that locates, after it was deleted."""

    run: str


@dataclass(frozen=True)
class HeatMaps(ProjectRequest[dict[int, Array]]):
    """Returns, for each concept, the fall in log-odds when each cell of a grid over the image is covered."""

    run: str
    image: int
    concepts: list[int]
