"""What a folder holds: its images with their labels, splits and patients. Nothing is written here."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.concepts import Concept, concept_key
from ccd.domain.image_ids import DICOM_SUFFIXES, IMAGE_SUFFIXES, ImageIndex, stem
from ccd.domain.privacy import IdentifyingError, Note, table_title
from ccd.domain.splits import Split, split_in_folders, split_in_id, split_named
from ccd.formats.image_tables import ImageRow
from ccd.formats.key_columns import key_rank, link_keys
from ccd.formats.tables import table_error
from ccd.services.importing.folders import Contents, walk
from ccd.services.importing.found_labels import FoundLabels
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.sorting_tables import FoundTable, Kind, sort_tables

MOST_IMAGES = 5_000_000
_NO_LABELS = "No labels were found. Confirm some images in Review, and then train on those."


@dataclass(slots=True)
class FoundImage:
    """What the tables say of one image. `listed_at` is its place in a list of ids."""

    path: str
    folder_split: Split | None
    column_split: Split | None = None
    table_name_split: Split | None = None
    patient: str | None = None
    study: str | None = None
    labels: FoundLabels | None = None
    listed_at: int | None = None

    @property
    def known_split(self) -> Split | None:
        return self.column_split or self.folder_split or self.table_name_split

    @property
    def has_table_split(self) -> bool:
        return bool(self.column_split or self.table_name_split)

    @property
    def given_split(self) -> Split | None:
        return self.known_split or split_in_id(stem(self.path))


@dataclass
class Survey:
    """`concepts` are by key. `unmatched` holds the file, line and id of each row that names no image."""

    source: Path
    images: list[FoundImage]
    tables: list[FoundTable]
    concepts: dict[str, Concept] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)
    unmatched: list[tuple[str, int, str]] = field(default_factory=list)


def list_folder(source: Path, progress: Progress) -> Contents:
    if not source.is_dir():
        remedy = "is not a folder. Give the folder that holds the images."
        raise IdentifyingError(f"{source} {remedy}", f"The source {remedy}")
    contents = walk(source, progress)
    if not contents.images:
        kinds = ", ".join(sorted(suffix[1:] for suffix in IMAGE_SUFFIXES - DICOM_SUFFIXES)) + ", DICOM"
        unread = [note.anonymous for note in contents.notes()]
        rest = " ".join(["or its subfolders.", *unread, f"Choose a folder with some ({kinds})."])
        raise IdentifyingError(f"There are no images in {source} {rest}", f"There are no images in the folder {rest}")
    if len(contents.images) > MOST_IMAGES:
        rest = f"holds more than the limit of {MOST_IMAGES:,} images. Choose a part of it."
        raise IdentifyingError(f"{source} {rest}", f"The folder {rest}")
    return contents


def survey_folder(source: Path, contents: Contents, choice: LabelChoice, progress: Progress) -> Survey:
    index = ImageIndex(contents.images)
    tables = sort_tables([source / path for path in contents.tables if choice.reads_tables], choice, index, progress)
    survey = apply_tables(source, contents.images, index, tables)
    if all(image.labels is None for image in survey.images):
        survey.notes.append(Note(_NO_LABELS, _NO_LABELS))
    survey.notes += contents.notes()
    return survey


def apply_tables(source: Path, paths: Sequence[str], index: ImageIndex, tables: list[FoundTable]) -> Survey:
    """Gives each image what the tables say of it. `index` is of these `paths`."""
    survey = Survey(source, [FoundImage(path, split_in_folders(path)) for path in paths], tables)
    keyed: list[tuple[FoundTable, list[tuple[int, ImageRow]]]] = []
    # Lists go first, so that a table of columns is laid over them whatever the files are called.
    for table in sorted(tables, key=lambda table: (table.import_order, table.has_concept_columns)):
        if table.used and table.rows:
            if table.remark:
                text = f": did not read its labels, as {table.remark}."
                survey.notes.append(Note(table.path.name + text, table_title(table.path) + text))
            rows = _match_rows(survey, table, index)
            _apply_places(survey, table, rows)
            _apply_labels(survey, table, rows)
            if table.unread_columns:
                start = f": did not read {counted(len(table.unread_columns), 'column')}: "
                named, anonymous = ", ".join(table.unread_columns), ", ".join(table.unread_anonymous)
                survey.notes.append(
                    Note(f"{table.path.name}{start}{named}.", f"{table_title(table.path)}{start}{anonymous}.")
                )
            keyed.append((table, rows))
        elif table.kind is Kind.LABELS and not table.is_export:
            # Labels that are not wanted still tell who the patients are.
            found = ((index.find(row.image), row) for row in table.rows if row.patient or row.study)
            keyed.insert(0, (table, [(images[0], row) for images, row in found if len(images) == 1]))
    _apply_keys(survey, keyed)
    for table in tables:
        for concept in table.names:
            survey.concepts[concept_key(concept.code)] = concept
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
            images = [image for image in images if split and survey.images[image].known_split is split] or images
        if len(images) > 1:
            paths = examples([survey.images[image].path for image in images])
            raise table_error(
                table.path,
                f', line {row.line}: "{row.image}" may be any of {paths}. Write its path.',
                f", line {row.line}: the id may be any of {len(images)} images. Write its path.",
            )
        if images:
            matched.append((images[0], row))
        else:
            unmatched.append(row)
    matched, unmatched = _without_namesakes(survey, matched, unmatched, table_split)
    survey.unmatched += [(table.path.name, row.line, row.image) for row in unmatched]
    if unmatched:
        left_out = f": left out {counted(len(unmatched), 'row')} with no image: "
        named = examples([f"{row.image} (line {row.line})" for row in unmatched])
        lines = examples([f"line {row.line}" for row in unmatched])
        title = table_title(table.path)
        survey.notes.append(Note(f"{table.path.name}{left_out}{named}.", f"{title}{left_out}{lines}."))
    return matched


def _without_namesakes(
    survey: Survey, matched: list[tuple[int, ImageRow]], unmatched: list[ImageRow], split: Split | None
) -> tuple[list[tuple[int, ImageRow]], list[ImageRow]]:
    """Where each split numbers its images from 1, a row whose image is missing must not label another split's."""
    if split is None:
        return matched, unmatched
    own = {stem(image.path) for image in survey.images if image.known_split is split}
    if not any(image.known_split not in (split, None) and stem(image.path) in own for image in survey.images):
        return matched, unmatched
    strays = [row for image, row in matched if survey.images[image].known_split not in (row.split or split, None)]
    stray_lines = {row.line for row in strays}
    return [pair for pair in matched if pair[1].line not in stray_lines], unmatched + strays


def _apply_places(survey: Survey, table: FoundTable, rows: list[tuple[int, ImageRow]]) -> None:
    """Splits, and the order of a submission."""
    table_split = split_named(_place_of(survey, table))
    for position, (at, row) in enumerate(rows):
        image = survey.images[at]
        image.column_split = row.split or image.column_split
        image.table_name_split = image.table_name_split or table_split
        if table.kind is Kind.IMAGE_LIST and table_split and image.listed_at is None:
            image.listed_at = position


def _apply_keys(survey: Survey, tables: list[tuple[FoundTable, list[tuple[int, ImageRow]]]]) -> None:
    """Under one heading, a later table overrides an earlier one. Keys under different headings all link images."""
    patients, studies = (defaultdict[str, list[str | None]](lambda: [None] * len(survey.images)) for _ in range(2))
    for table, rows in tables:
        patient_heading, study_heading = table.key_headings
        for at, row in rows:
            if row.patient:
                patients[patient_heading][at] = row.patient
            if row.study:
                studies[study_heading][at] = row.study
    if patients:
        keys = link_keys([patients[heading] for heading in sorted(patients, key=key_rank)])
        for image, key in zip(survey.images, keys, strict=True):
            image.patient = key
    if studies:
        keys = link_keys(list(studies.values()), [[image.patient for image in survey.images]])
        for image, key in zip(survey.images, keys, strict=True):
            image.study = key


def _apply_labels(survey: Survey, table: FoundTable, rows: list[tuple[int, ImageRow]]) -> None:
    @cache
    def key_of(code: str) -> str:
        survey.concepts.setdefault(key := concept_key(code), Concept(code))
        return key

    @cache
    def keys_of(codes: tuple[str, ...]) -> frozenset[str]:
        return frozenset(map(key_of, codes))

    keys_of(tuple(table.column_codes if rows else ()))
    labels: dict[int, list[FoundLabels]] = {}
    for at, row in rows:
        if row.concepts is not None and row.scope != ():
            present, unsure = frozenset(map(key_of, row.concepts)), keys_of(tuple(row.unsure))
            found = FoundLabels(table.path, present, unsure, None if row.scope is None else keys_of(row.scope))
            labels.setdefault(at, []).append(found)
    for at, (first, *others) in labels.items():
        image, found = survey.images[at], first.plus(others)
        if image.labels and not table.import_order and image.labels.contradicts(found):
            rest = "different labels. Choose the label files to use (--labels FILE on the command line)."
            raise IdentifyingError(
                f"{image.labels.table} and {table.path} give {image.path} {rest}",
                f"{table_title(image.labels.table)} and {table_title(table.path, 'another')} give an image {rest}",
            )
        image.labels = found.laid_over(image.labels)
