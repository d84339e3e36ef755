"""What a folder holds: its images with their labels, splits and patients. Nothing is written here."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.concepts import Concept, concept_key
from ccd.domain.image_ids import DICOM_SUFFIXES, IMAGE_SUFFIXES, ImageIndex, stem
from ccd.domain.splits import Split, split_in_id, split_named
from ccd.formats.image_tables import Correction, ImageRow
from ccd.services.importing.folders import Contents, patient_and_study, walk
from ccd.services.importing.sorting_tables import FoundTable, Kind, sort_tables

MOST_IMAGES = 5_000_000


@dataclass(slots=True)
class FoundImage:
    """`labels` holds concept keys, and is None without a row. `listed_at` is its place in a list of ids."""

    path: str
    split: Split | None
    patient: str | None
    study: str | None
    labels: set[str] | None = None
    listed_at: int | None = None
    is_split_given: bool = False


@dataclass
class Survey:
    source: Path
    images: list[FoundImage]
    tables: list[FoundTable]
    concepts: dict[str, Concept] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unmatched: list[tuple[str, int, str]] = field(default_factory=list)


@dataclass(frozen=True)
class LabelChoice:
    """`files` replace the label files found; names and lists of images are found either way."""

    files: Sequence[Path] | None = None
    corrections: Mapping[str, Correction] = field(default_factory=dict)

    def to_stored(self) -> dict[str, Any]:
        corrections = {path: asdict(correction) for path, correction in self.corrections.items()}
        return {"files": self.files and [str(path.resolve()) for path in self.files], "corrections": corrections}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        corrections = {path: Correction(**values) for path, values in stored["corrections"].items()}
        return cls(stored["files"] and [Path(name) for name in stored["files"]], corrections)


def list_folder(source: Path, progress: Progress) -> Contents:
    if not source.is_dir():
        raise UserError(f"{source} is not a folder. Give the folder that holds the images.")
    contents = walk(source, progress)
    if not contents.images:
        kinds = ", ".join(sorted(suffix[1:] for suffix in IMAGE_SUFFIXES - DICOM_SUFFIXES)) + ", DICOM"
        raise UserError(f"There are no images in {source} or its subfolders. Choose a folder with some ({kinds}).")
    if len(contents.images) > MOST_IMAGES:
        raise UserError(f"{source} holds more than the limit of {MOST_IMAGES:,} images. Choose a part of it.")
    return contents


def survey_folder(
    source: Path, contents: Contents, choice: LabelChoice, progress: Progress, aliases: Sequence[str] = ()
) -> Survey:
    images = [FoundImage(path, split_named(path.split("/")[:-1]), *patient_and_study(path)) for path in contents.images]
    index = ImageIndex(contents.images, aliases)
    tables = sort_tables([source / path for path in contents.tables], choice.files, index, progress, choice.corrections)
    survey = Survey(source, images, tables)
    if contents.passed_over:
        survey.notes.append(f"Passed over: {examples(contents.passed_over)}.")

    labelled_by: dict[int, Path] = {}
    for table in tables:
        if table.used and table.rows:
            _apply(survey, table, _match_rows(survey, table, index), labelled_by)
    for table in tables:
        for concept in table.names:
            survey.concepts[concept_key(concept.code)] = concept
    for image in images:
        given = image.split or split_in_id(stem(image.path))
        image.split, image.is_split_given = given or Split.TRAIN, given is not None
    if not labelled_by:
        survey.notes.append("No labels were found. Confirm some images in Review, and then train on those.")
    return survey


def _place_of(survey: Survey, table: FoundTable) -> list[str]:
    """The table's folders below the source, and its own name."""
    folders = table.path.parent.relative_to(survey.source).parts if table.path.is_relative_to(survey.source) else ()
    return [*folders, table.path.stem]


def _match_rows(survey: Survey, table: FoundTable, index: ImageIndex) -> list[tuple[int, ImageRow]]:
    place = _place_of(survey, table)
    folder = "".join(f"{name}/" for name in place[:-1])
    table_split = split_named(place)
    matched, unmatched = [], []
    for row in table.rows:
        images = index.find(row.image)
        if len(images) > 1:
            images = [image for image in images if survey.images[image].path.startswith(folder)] or images
            split = row.split or table_split
            images = [image for image in images if split and survey.images[image].split is split] or images
        if len(images) > 1:
            paths = examples([survey.images[image].path for image in images])
            raise UserError(f'{table.path}, line {row.line}: "{row.image}" may be any of {paths}. Write its path.')
        if images:
            matched.append((images[0], row))
        else:
            unmatched.append(row)
    matched, unmatched = _without_namesakes(survey, matched, unmatched, table_split)
    survey.unmatched += [(table.path.name, row.line, row.image) for row in unmatched]
    if unmatched:
        rows = examples([f"{row.image} (line {row.line})" for row in unmatched])
        survey.notes.append(f"{table.path.name}: left out {counted(len(unmatched), 'row')} with no image: {rows}.")
    return matched


def _without_namesakes(
    survey: Survey, matched: list[tuple[int, ImageRow]], unmatched: list[ImageRow], split: Split | None
) -> tuple[list[tuple[int, ImageRow]], list[ImageRow]]:
    """Where each split numbers its images from 1, a row whose image is missing must not label another split's."""
    if split is None:
        return matched, unmatched
    own = {stem(image.path) for image in survey.images if image.split is split}
    if not any(image.split not in (split, None) and stem(image.path) in own for image in survey.images):
        return matched, unmatched
    strays = [row for image, row in matched if survey.images[image].split not in (row.split or split, None)]
    stray_lines = {row.line for row in strays}
    return [pair for pair in matched if pair[1].line not in stray_lines], unmatched + strays


def _apply(survey: Survey, table: FoundTable, rows: list[tuple[int, ImageRow]], labelled_by: dict[int, Path]) -> None:
    table_split = split_named(_place_of(survey, table))
    keys: dict[str, str] = {}
    labels: dict[int, set[str]] = {}
    for position, (at, row) in enumerate(rows):
        image = survey.images[at]
        image.split = row.split or image.split or table_split
        image.patient, image.study = row.patient or image.patient, row.study or image.study
        if table.kind is Kind.IMAGE_LIST and table_split and image.listed_at is None:
            image.listed_at = position
        if row.concepts is not None:
            for code in row.concepts:
                if code not in keys:
                    keys[code] = concept_key(code)
                    survey.concepts.setdefault(keys[code], Concept(code))
            # Several rows for one image add up: some files have a row for each image and concept.
            labels.setdefault(at, set()).update(keys[code] for code in row.concepts)
    for at, concepts in labels.items():
        image = survey.images[at]
        if image.labels not in (None, concepts):
            raise UserError(
                f"{labelled_by[at]} and {table.path} give {image.path} different labels. Choose the label files to use"
                " (--labels FILE on the command line)."
            )
        image.labels, labelled_by[at] = concepts, table.path
