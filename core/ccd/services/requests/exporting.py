"""Requests that write a project's scores, labels and features to files."""

from dataclasses import dataclass
from pathlib import Path

from ccd.analysis.exploring.spaces import Source
from ccd.domain.splits import Split
from ccd.services.requests.base import ProjectRequest


@dataclass(frozen=True)
class Exported:
    path: str
    format: str
    split: str
    images: int
    notes: list[str]


@dataclass(frozen=True)
class Export(ProjectRequest[Exported]):
    """With no `split`, all images. `ids` is a file that picks the images, and their order and spelling."""

    target: Path
    format: str
    split: Split | None = None
    run: str | None = None
    ids: Path | None = None
    identify: bool = False


@dataclass(frozen=True)
class ExportFeatures(ProjectRequest[tuple[int, int]]):
    """Returns the shape of the features written: (images, dimensions)."""

    target: Path
    source: Source
    identify: bool = False
