"""The formats scores, labels and cases: CSV with a row for each image, written a block at a time."""

import csv
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.base.progress import Progress
from ccd.domain.runs import Run
from ccd.formats.tables import as_text_cell
from ccd.services.exporting import tables
from ccd.services.exporting.writing import export_file
from ccd.storage.project import Project

_CELLS_AT_ONCE = 500_000
_LABEL_TEXT = {tables.PRESENT: "1", tables.ABSENT: "0", tables.UNSURE: "-1", tables.UNKNOWN: ""}
_SCORE_TEXT = "{:.9g}"  # the digits that bring every float32 back exactly


@dataclass(frozen=True)
class Table:
    """`rows` gives the cells after the id, for an array of images."""

    name: str
    headings: list[str]
    rows: Callable[[np.ndarray], Iterable[Iterable[object]]]

    def write(self, target: Path, images: np.ndarray, ids: Sequence[str], progress: Progress) -> None:
        """`ids` has one entry for each of `images`."""
        progress.begin(f"Writing {self.name}", len(images))
        with export_file(target, f"{self.name}.csv", is_large=True) as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["ID", *map(as_text_cell, self.headings)])
            for block in in_blocks(np.arange(len(images)), max(1, _CELLS_AT_ONCE // (len(self.headings) + 1))):
                rows = zip(block.tolist(), self.rows(images[block]), strict=True)
                writer.writerows([as_text_cell(ids[at]), *cells] for at, cells in rows)
                progress.advance(len(block))


def scores_table(project: Project, run: Run) -> Table:
    concepts = tables.scored_concepts(run)
    return Table(
        "scores",
        tables.codes_of(project, concepts),
        lambda images: (map(_SCORE_TEXT.format, row) for row in tables.score_rows(run, images, concepts).tolist()),
    )


def labels_table(project: Project) -> Table:
    truth, concepts = project.truth(), tables.labelled_concepts(project)

    def rows(images: np.ndarray) -> Iterable[Iterable[object]]:
        values = tables.label_rows(truth, images, concepts)
        # With no zero beside them, empty cells would be read back as absences, as in a sheet of ticks.
        text = _LABEL_TEXT if (values == tables.ABSENT).any() else _LABEL_TEXT | {tables.UNKNOWN: "NA"}
        return (map(text.get, row) for row in values.tolist())

    return Table("labels", tables.codes_of(project, concepts), rows)


def cases_table(project: Project, identify: bool) -> Table:
    """A case is one whole file, so its position is 0 and it names no frame."""
    columns = {"split": project.images.splits.tolist(), **tables.case_keys(project)}
    if identify:
        columns["file"] = list(map(as_text_cell, project.images.paths))
    return Table(
        "cases",
        ["position", "frame", *columns],
        lambda images: ([0, None, *(column[image] for column in columns.values())] for image in images.tolist()),
    )
