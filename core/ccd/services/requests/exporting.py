"""Requests that write scores, labels and features to files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from ccd.analysis.comparison import Comparison
from ccd.analysis.exploring.spaces import Source
from ccd.domain.splits import Split, parse_split
from ccd.services.requests.base import ProjectRequest, Request

ALL: Final = "all"
SplitChoice = Split | Literal["all"] | None


def parse_split_choice(text: str | None) -> SplitChoice:
    return None if text is None else ALL if text == ALL else parse_split(text)


@dataclass(frozen=True)
class Exported:
    """`better_run` compares a clearly better run, if there is one, with the one that was written."""

    path: str
    format: str
    split: str
    images: int
    notes: list[str]
    better_run: Comparison | None = None


@dataclass(frozen=True)
class Export(ProjectRequest[Exported]):
    """A `format` or `split` of None is the usual one. `ids` is a file of the images' ids, in their order."""

    target: Path
    format: str | None = None
    split: SplitChoice = None
    run: str | None = None
    ids: Path | None = None
    identify: bool = False
    concept: str | None = None
    """A code or name, for locations."""


@dataclass(frozen=True)
class ExportFeatures(ProjectRequest[tuple[int, int]]):
    """Returns the shape of the features written: (images, dimensions)."""

    target: Path
    source: Source
    identify: bool = False


@dataclass(frozen=True)
class Unreadable:
    id: str
    reason: str


@dataclass(frozen=True)
class Predicted:
    path: str
    format: str
    images: int
    unreadable: list[Unreadable]
    notes: list[str]


@dataclass(frozen=True)
class Predict(Request[Predicted]):
    """Applies a saved run to a folder, at the run's own thresholds."""

    run_file: Path
    source: Path
    target: Path
    format: str = "csv"
    identify: bool = False
