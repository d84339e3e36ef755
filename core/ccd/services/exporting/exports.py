"""The two ways out of a project, kept apart: a detector's own output, and people's reviewed labels."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from natsort import natsorted

from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.concepts import is_cui
from ccd.domain.image_ids import ImageIndex, stem, unique_ids
from ccd.domain.opinions import WHOLE_IMAGE
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.formats import reviewed
from ccd.formats.concept_lists import join_concepts
from ccd.formats.editions import DEFAULT_EDITION, NAME_IN_ZIP, Edition, find_edition
from ccd.formats.reports import as_csv
from ccd.formats.submissions import SubmissionFile, find_problems, render
from ccd.services.requests.exporting import Exported
from ccd.storage.project import Project

PLAIN_CSV, REPORTS, DECISIONS = "csv", "dicom-sr", "decisions"
REVIEWED_FORMATS = {"reviewed-csv": reviewed.write_csv, "reviewed-jsonl": reviewed.write_json_lines}
OF_READERS = (*REVIEWED_FORMATS, REPORTS, DECISIONS)


def usual_split(project: Project) -> Split | None:
    return Split.TEST if project.images.in_split(Split.TEST).any() else None


def predicts_cuis(project: Project, run: Run) -> bool:
    return all(is_cui(project.concepts[concept].code) for concept in run.scores.concepts)


def usual_format(project: Project, run: Run) -> str:
    return DEFAULT_EDITION.name if predicts_cuis(project, run) and usual_split(project) else PLAIN_CSV


def export(
    project: Project,
    target: Path,
    format_name: str,
    progress: Progress,
    split: Split | None = None,
    run: str | None = None,
    ids: Sequence[str] | None = None,
    identify: bool = False,
) -> Exported:
    """In any format."""
    progress.begin("Exporting")
    notes: list[str] = []
    if format_name in REVIEWED_FORMATS:
        return export_reviewed(project, target, format_name, split, identify)
    if format_name == REPORTS:
        from ccd.services.exporting.structured_reports import write_reports  # highdicom is slow to import

        count, notes = write_reports(project, target, project.images.in_split(split), progress)
    elif format_name == DECISIONS:
        from ccd.services.review.merging import write_decisions

        count, split = write_decisions(project, target), None
    else:
        return export_suggestions(project, project.runs.load(run), target, format_name, split, ids, identify)
    return Exported(str(target), format_name, split or "all", count, notes)


def export_suggestions(
    project: Project,
    run: Run,
    target: Path,
    format_name: str,
    split: Split | None,
    ids: Sequence[str] | None = None,
    identify: bool = False,
) -> Exported:
    """The run's output alone: no label or decision is read. `ids` picks the images, and their order and spelling."""
    edition = None if format_name == PLAIN_CSV else find_edition(format_name)
    if edition and not predicts_cuis(project, run):
        raise UserError(f"{edition.name} takes only CUIs, and this project has other concepts. Use the format csv.")
    images, ids = _listed_images(project, split, ids) if ids else _images_in_order(project, split, edition, identify)
    suggested = run.suggestions(images, len(project.concepts))
    lists = []
    for start, end in zip(suggested.indptr, suggested.indptr[1:], strict=False):
        strongest_first = suggested.indices[start:end][np.argsort(-suggested.data[start:end], kind="stable")]
        lists.append([project.concepts[concept].code for concept in strongest_first])

    notes = []
    if unscored := [ids[at] for at in np.flatnonzero(~run.scores.covers(images))]:
        notes.append(f"Rows are empty for {counted(len(unscored), 'image')} with no scores: {examples(unscored)}.")
    if edition:
        most = edition.most_concepts
        if cut := sum(len(codes) > most for codes in lists):
            notes.append(f"{counted(cut, 'list')} had to be cut to the {most} strongest concepts.")
        data = render(zip(ids, (codes[:most] for codes in lists), strict=True), edition)
        if problems := find_problems(SubmissionFile(data), edition, ids):
            raise UserError(f"Nothing was written: it would not be valid {edition.name}. {problems[0]} Try format csv.")
    else:
        data = _plain_csv(ids, lists)
    _write(target, data, NAME_IN_ZIP)
    return Exported(str(target), edition.name if edition else PLAIN_CSV, split or "all", len(ids), notes)


def _images_in_order(
    project: Project, split: Split | None, edition: Edition | None, identify: bool
) -> tuple[np.ndarray, list[str]]:
    images = np.flatnonzero(project.images.in_split(split)).tolist()
    if not images:
        raise UserError(f"The project has no {split} split. Export another, or all.")
    is_hidden = project.images.is_dicom & (not identify)
    aliases = project.aliases() if is_hidden.any() else []
    paths = [aliases[image] if is_hidden[image] else project.images.paths[image] for image in images]
    ids = dict(zip(images, unique_ids(paths), strict=True))
    if edition and (alike := [path for path, name in zip(paths, ids.values(), strict=True) if name != stem(path)]):
        raise UserError(f"A submission cannot tell {examples(alike)} apart. Use the format csv, which writes paths.")
    listed = project.listed_order() if split else {}
    images = sorted(natsorted(images, key=ids.__getitem__), key=lambda image: listed.get(image, len(project.images)))
    return np.array(images), [ids[image] for image in images]


def _listed_images(project: Project, split: Split | None, ids: Sequence[str]) -> tuple[np.ndarray, list[str]]:
    candidates = np.flatnonzero(project.images.in_split(split))
    aliases = project.aliases()
    index = ImageIndex(*([names[image] for image in candidates] for names in (project.images.paths, aliases)))
    found = [index.find(image_id) for image_id in ids]
    if lacking := [image_id for image_id, images in zip(ids, found, strict=True) if len(images) != 1]:
        where = f"the {split} split" if split else "the project"
        raise UserError(f"The id file lists {examples(lacking)}, for which {where} has no image, or several.")
    return candidates[[images[0] for images in found]], [stem(i) if "/" not in i else i for i in ids]


def _plain_csv(ids: Sequence[str], lists: Sequence[Sequence[str]]) -> bytes:
    return as_csv([("ID", "Concepts"), *zip(ids, map(join_concepts, lists), strict=True)]).encode()


def export_reviewed(
    project: Project, target: Path, format_name: str, split: Split | None = None, identify: bool = False
) -> Exported:
    in_split, ids = project.images.in_split(split), project.exported_ids(identify)
    images: dict[int, reviewed.ReviewedImage] = {}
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
            entry.concepts.append(reviewed.ReviewedConcept(code, name, state, source, reader, time, run, *seen))
    if not images:
        raise UserError("No image has been reviewed yet, so there is nothing to export.")
    text = io.StringIO()
    REVIEWED_FORMATS[format_name](text, images.values())
    _write(target, text.getvalue().encode(), format_name.replace("-", "."))
    return Exported(str(target), format_name, split or "all", len(images), [])


def _write(target: Path, data: bytes, name_in_zip: str) -> None:
    with staged_file(target) as staging:
        if target.suffix.lower() == ".zip":
            with zipfile.ZipFile(staging, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(name_in_zip, data)
        else:
            staging.write_bytes(data)
