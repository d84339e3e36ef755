"""Reviewed labels with their provenance, as CSV or JSON Lines."""

import csv
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, astuple, dataclass, field, fields
from typing import TextIO

from ccd.domain.marks import Mark
from ccd.formats.tables import as_text_cell


@dataclass(frozen=True)
class ReviewedConcept:
    """`source` is decision, bulk, unseen, disputed, or imported for a label that nobody has touched."""

    concept: str
    name: str
    state: str
    source: str
    reader: str | None
    time: str | None
    run: str | None
    score: float | None
    suggested: bool | None
    blind: bool | None
    saw_others: bool | None
    marks: list[dict[str, float | str]] = field(default_factory=list)
    """As `mark_values` gives them."""


@dataclass
class ReviewedImage:
    image: str
    split: str
    status: str = "in progress"
    confirmed_by: str | None = None
    confirmed_at: str | None = None
    concepts: list[ReviewedConcept] = field(default_factory=list)


def mark_values(readers: Mapping[Mark, str]) -> list[dict[str, float | str]]:
    """Takes each mark's reader. A point has a width and height of 0."""
    return [mark._asdict() | {"reader": reader} for mark, reader in readers.items()]


def write_json_lines(file: TextIO, images: Iterable[ReviewedImage]) -> None:
    file.writelines(json.dumps(asdict(image), ensure_ascii=False) + "\n" for image in images)


def write_csv(file: TextIO, images: Iterable[ReviewedImage]) -> None:
    """A row for each image and concept. An image that was checked and has nothing gets one row with no concept."""
    image_columns = [column.name for column in fields(ReviewedImage) if column.name != "concepts"]
    concept_columns = [column.name for column in fields(ReviewedConcept)]
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(image_columns + concept_columns)
    for image in images:
        start = [getattr(image, column) for column in image_columns]
        for rest in [astuple(concept) for concept in image.concepts] or [(None,) * len(concept_columns)]:
            writer.writerow(map(_cell, [*start, *rest]))


def _cell(value: object) -> object:
    if isinstance(value, list):
        return json.dumps(value) if value else ""
    return as_text_cell(value) if isinstance(value, str) else value
