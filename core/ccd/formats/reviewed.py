"""Reviewed labels with their provenance, as CSV or JSON Lines."""

import csv
import json
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, field, fields
from typing import TextIO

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


@dataclass
class ReviewedImage:
    image: str
    split: str
    status: str = "in progress"
    confirmed_by: str | None = None
    confirmed_at: str | None = None
    concepts: list[ReviewedConcept] = field(default_factory=list)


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
            writer.writerow(as_text_cell(cell) if isinstance(cell, str) else cell for cell in [*start, *rest])
