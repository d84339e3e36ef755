"""Importing points and boxes. They become decisions, as if a reader had drawn them."""

from collections import defaultdict
from pathlib import Path

from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.domain.labels import State
from ccd.domain.marks import Mark
from ccd.domain.review import BulkEdit, Decision, Edit
from ccd.formats.mark_files import MarkRow, read_mark_rows
from ccd.formats.tables import table_error
from ccd.imaging.loading import load_scan
from ccd.imaging.scan import UnreadableImage
from ccd.services.importing.checking import verify_files
from ccd.services.requests.review import ImportedMarks
from ccd.storage.backups import backed_up
from ccd.storage.project import Project
from ccd.storage.transactions import transaction

IMPORTING_READER = "imported marks"
# Tools round a box's edge outward. Beyond this share of the image's side, the box was drawn on another size of image.
_OVERHANG = 0.05


def import_marks(project: Project, path: Path, progress: Progress, reader: str | None = None) -> ImportedMarks:
    """Adds to the marks that are there. Where a reader has decided the concept otherwise, it becomes a dispute."""
    verify_files(project, progress)
    progress.begin("Reading marks")
    rows, index, by_image = read_mark_rows(path), project.image_index(), defaultdict(list)
    for row in rows:
        if len(images := index.find(row.image)) > 1:
            raise table_error(path, f", line {row.line}: the id may be any of {len(images)} images. Write its path.")
        if images:
            by_image[images[0]].append(row)
    if not by_image:
        raise table_error(path, " names no image of this project, so nothing was changed. Check the ids.")

    def place(image: int) -> list[tuple[str, Mark]]:
        try:
            scan = load_scan(files[image])
        except UnreadableImage:
            return []
        return [(row.concept, _placed(path, row, scan.size, scan.frames)) for row in by_image[image]]

    progress.begin("Placing marks", len(by_image))
    files, placed = {image: project.image_path(image) for image in by_image}, {}
    for image, marks in zip(by_image, map_ahead(place, by_image), strict=True):
        placed[image] = marks
        progress.advance()
    with backed_up(project.folder):
        added = _record(project, placed, reader or IMPORTING_READER)
    count, disputed = sum(map(len, placed.values())), len(placed.keys() & project.decisions.disputed())
    return ImportedMarks(count, added, sum(map(bool, placed.values())), len(rows) - count, disputed)


def _placed(path: Path, row: MarkRow, size: tuple[int, int], frames: int) -> Mark:
    box = row.x / size[0], row.y / size[1], (row.x + row.width) / size[0], (row.y + row.height) / size[1]
    if min(box) < -_OVERHANG or max(box) > 1 + _OVERHANG:
        raise table_error(
            path,
            f", line {row.line}: the mark lies outside its image of {size[0]} × {size[1]} pixels, so nothing was"
            " imported. Were the marks made on another size of the images?",
        )
    if row.frame is not None and not 0 <= row.frame < frames:
        raise table_error(path, f", line {row.line}: positions count from 0, and this image's last is {frames - 1}.")
    return Mark.from_shares(box, size, frames // 2 if row.frame is None else row.frame, frames)


def _record(project: Project, placed: dict[int, list[tuple[str, Mark]]], reader: str) -> int:
    """Returns how many marks were new."""
    parts, added = [], 0
    with transaction(project.database):
        concepts = {
            code: project.concept_called(code) for code in dict.fromkeys(c for m in placed.values() for c, _ in m)
        }
        for image, marks in placed.items():
            own, by_concept = project.decisions.annotations(image, reader, blind=True).marks, defaultdict(list)
            for code, mark in marks:
                by_concept[concepts[code]].append(mark)
            decisions = []
            for concept, new in by_concept.items():
                old = own.get(concept, ())
                if (joined := tuple(dict.fromkeys([*old, *new]))) != old:
                    decisions.append(Decision(concept, State.PRESENT, marks=joined))
                    added += len(joined) - len(old)
            parts += [Edit(image, tuple(decisions))] * bool(decisions)
        if parts:
            project.decisions.record(BulkEdit(tuple(parts)), reader)
    return added
