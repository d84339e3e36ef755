"""The labels of reviewed images, with their provenance and marks."""

from pathlib import Path

from ccd.base.errors import UserError
from ccd.domain.opinions import WHOLE_IMAGE
from ccd.domain.splits import Split
from ccd.formats import reviewed
from ccd.services.exporting.choices import REVIEWED_CSV, REVIEWED_JSONL
from ccd.services.exporting.rows import exported_in
from ccd.services.exporting.writing import export_file
from ccd.storage.project import Project

WRITERS = {REVIEWED_CSV: reviewed.write_csv, REVIEWED_JSONL: reviewed.write_json_lines}


def write_reviewed(project: Project, target: Path, format_name: str, split: Split | None, identify: bool) -> int:
    """Returns the number of images written."""
    in_split, ids, marks = exported_in(project, split), project.exported_ids(identify), project.decisions.marks()
    images, authors = dict[int, reviewed.ReviewedImage](), project.decisions.mark_authors()
    for image, concept, state, source, reader, time, run, score, *flags in project.decisions.provenance():
        if not in_split[image]:
            continue
        entry = images.setdefault(image, reviewed.ReviewedImage(ids[image], str(project.images.splits[image])))
        if concept == WHOLE_IMAGE:
            entry.status, entry.confirmed_by, entry.confirmed_at = "confirmed", reader, time
        else:
            code, name = project.concepts[concept].code, project.concepts[concept].name
            suggested, blind, saw_others = (None if flag is None else bool(flag) for flag in flags)
            seen = None if score is None else round(score, 4), suggested, blind, saw_others
            places = reviewed.mark_values({mark: authors[image, mark] for mark in marks.get((image, concept), ())})
            entry.concepts.append(reviewed.ReviewedConcept(code, name, state, source, reader, time, run, *seen, places))
    if not images:
        raise UserError("No image has been reviewed yet, so there is nothing to export.")
    with export_file(target, format_name.replace("-", ".")) as file:
        WRITERS[format_name](file, images.values())
    return len(images)
