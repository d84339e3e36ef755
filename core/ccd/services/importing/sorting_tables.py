"""Telling which of a folder's tables hold labels, concept names or lists of images."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.domain.concepts import Concept, concept_key, is_cui
from ccd.domain.image_ids import ImageIndex
from ccd.domain.splits import words_of
from ccd.formats.columns import Role, find_header
from ccd.formats.concept_lists import holds_cuis
from ccd.formats.id_column import SeveralImagesPerRow, may_head_ids
from ccd.formats.image_tables import AS_FOUND, ImageRow, read_image_table
from ccd.formats.names import read_names
from ccd.formats.tables import Table, read_table, table_error
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.outputs import is_named_as_labels, is_named_as_output, looks_like_export
from ccd.storage.export_log import is_export, table_digest

_SAMPLE = 2000
_PROSE_WORDS = {"caption", "captions", "keywords", "licence", "licences", "license", "licenses", "attribution"}
_PROSE_WORDS |= {"attributions", "dlinks", "links", "readme", "semtypes"}
_IF_CONCEPTS = "Head a column of patients Patient. If these are concepts, list them in a table headed Code,Name."


class Kind(StrEnum):
    LABELS = "labels"
    NAMES = "concept names"
    IMAGE_LIST = "image list"
    OTHER = "other"


@dataclass
class FoundTable:
    """`remark` says why a table is not `used`, or why its labels are not.

    `import_order` counts from 1 for files that were imported later.
    """

    path: Path
    is_chosen: bool = False
    import_order: int = 0
    digest: str = ""
    kind: Kind = Kind.OTHER
    used: bool = False
    is_export: bool = False
    remark: str = ""
    rows: list[ImageRow] = field(default_factory=list)
    unread_columns: list[str] = field(default_factory=list)
    unread_anonymous: list[str] = field(default_factory=list)
    key_headings: tuple[str, ...] = ("", "")
    column_codes: list[str] = field(default_factory=list)
    names: list[Concept] = field(default_factory=list)

    @property
    def has_concept_columns(self) -> bool:
        return bool(self.rows) and self.rows[0].scope is not None


def sort_tables(
    paths: Sequence[Path], choice: LabelChoice, index: ImageIndex, progress: Progress, trusted: Collection[str] = ()
) -> list[FoundTable]:
    """Unless the files were chosen, one that holds labels but cannot be read is an error.

    `trusted` are the digests of tables that the project has used before.
    """
    found = _candidates(paths, choice)
    progress.begin("Reading tables", len(found))
    about_images: list[tuple[FoundTable, Table]] = []
    others: list[tuple[FoundTable, Table]] = []
    for entry in found:
        try:
            table = read_table(entry.path)
            with entry.path.open("rb") as file:
                entry.digest = table_digest(file)
        except (UserError, OSError) as error:
            if entry.is_chosen or (choice.files is None and is_named_as_labels(entry.path) and not entry.import_order):
                raise
            entry.remark = str(getattr(error, "strerror", error)).replace(str(entry.path), "it")
        else:
            (about_images if entry.is_chosen or _is_about_images(table, index) else others).append((entry, table))
        progress.advance()

    for entry, table in about_images:
        if not (entry.is_chosen or entry.digest in trusted):
            entry.is_export = is_export(entry.digest) or looks_like_export(table, index, paths)
    # Names help to read labels ("Foramen Ovale, Patent" is one concept), and labels to recognise names.
    known_keys = {concept_key(concept.code) for _, table in others for concept in read_names(table) or ()}
    any_cuis = any(_lists_cuis(table) and not (entry.is_export or entry.import_order) for entry, table in about_images)
    for entry, table in about_images:
        is_wanted = entry.is_chosen or (entry.import_order and not entry.is_export)
        doubt = "" if is_wanted else _doubt(entry, table, any_cuis) or "not chosen" * (choice.files is not None)
        try:
            read = read_image_table(table, index.has, known_keys, choice.corrections.get(str(entry.path), AS_FOUND))
        except UserError as error:
            if isinstance(error, SeveralImagesPerRow) and not (entry.is_chosen or is_named_as_labels(entry.path)):
                doubt = doubt or "two of its columns name different images"
            if not (doubt or entry.import_order):
                raise
            entry.remark = doubt
        else:
            entry.rows, entry.unread_columns, entry.column_codes = read.rows, read.unread_columns, read.column_codes
            entry.unread_anonymous, entry.key_headings = read.unread_anonymous, read.key_headings
            if read.not_concepts:
                _drop_concepts(entry, read.not_concepts)
            _set_kind(entry, table, doubt)

    codes = {code for entry in found if entry.used for row in entry.rows for code in row.concepts or ()}
    used_keys = set(map(concept_key, codes))
    for entry, table in others:
        if names := read_names(table, used_keys):
            entry.kind, entry.used, entry.names = Kind.NAMES, True, names
        else:
            entry.remark = "none of its rows names an image of this folder"
    return found


def _candidates(paths: Sequence[Path], choice: LabelChoice) -> list[FoundTable]:
    chosen = {path.resolve(): FoundTable(path, is_chosen=True) for path in choice.files or ()}
    for order, path in enumerate(choice.imported, 1):
        if path.is_file():
            chosen[path] = FoundTable(path, import_order=order)
    corrected = choice.corrections if choice.files is None else ()
    return [*chosen.values(), *(FoundTable(p, str(p) in corrected) for p in paths if p.resolve() not in chosen)]


def _drop_concepts(entry: FoundTable, cause: str) -> None:
    """The table's patients and splits still count."""
    if entry.is_chosen:
        raise table_error(entry.path, f" is no label file: {cause}. {_IF_CONCEPTS}")
    entry.rows = [ImageRow(row.line, row.image, None, row.split, row.patient, row.study) for row in entry.rows]
    entry.remark = cause


def _set_kind(entry: FoundTable, table: Table, doubt: str) -> None:
    has_keys = any(row.patient or row.study or row.split for row in entry.rows)
    is_prose = is_named_as_output(entry.path) or find_header(table, Role.IMAGE).column(Role.PROSE) is not None
    if any(row.concepts is not None for row in entry.rows):
        entry.kind, entry.used, entry.remark = Kind.LABELS, not doubt, doubt
    elif entry.is_chosen and not has_keys:
        needs = "It needs a column of ids and one headed Concepts, CUIs, patient or split."
        named, anonymous = (
            f" has no concepts. Not read: {', '.join(unread)}. {needs}" if unread else f" has no concepts. {needs}"
            for unread in (entry.unread_columns, entry.unread_anonymous)
        )
        raise table_error(entry.path, named, anonymous)
    elif entry.is_export or (is_prose and not has_keys):
        entry.remark = doubt if entry.is_export else "no concepts in it"
    elif has_keys or not entry.remark:
        entry.kind, entry.used = Kind.IMAGE_LIST, True


def _is_about_images(table: Table, index: ImageIndex) -> bool:
    """Also true of CUI labels for images that are all missing, so that the user hears of those."""
    layout = find_header(table, Role.CONCEPTS)
    if (name := layout.column(Role.NAME)) is not None and not find_header(table, Role.IMAGE).headings:
        return sum(index.has(row.cell(name)) for row in layout.rows) * 2 > len(layout.rows)  # file names
    further = [at for row in table.rows[:1] for at, heading in enumerate(row.cells) if at > 3 and may_head_ids(heading)]
    cells = (row.cell(at) for row in table.rows for at in (0, 1, 2, 3, *further))
    return _lists_cuis(table) or any(index.has(cell) for cell in cells if cell)


def _lists_cuis(table: Table) -> bool:
    sample = table.rows[:_SAMPLE]
    listing = sum(any(map(holds_cuis, row.cells[1:])) and not is_cui(row.cells[0]) for row in sample)
    return listing * 4 > len(sample)


def _doubt(entry: FoundTable, table: Table, any_cuis: bool) -> str:
    """Why a table with something beside each image should not be taken for labels unasked."""
    words = set(words_of(table.path.stem))
    layout = find_header(table, Role.IMAGE)
    if entry.is_export:
        return "it looks like an export, not like labels"
    if "manual" in words and any_cuis and _has_sibling_without_manual(table.path):
        return "manual labels are for the secondary score"
    if _lists_cuis(table):
        return ""
    if any_cuis:
        return "its values are not CUIs, and another file's are"
    if layout.column(Role.CONCEPTS) is not None:
        return ""
    values = [" ".join(row.cells[1:]) for row in layout.rows[:_SAMPLE]]
    is_prose = sum(len(value.split()) > 6 and ";" not in value for value in set(values)) * 2 > len(values)
    if words & _PROSE_WORDS or (is_prose and len(layout.headings) <= 2):
        return "it looks like captions or credits"
    return ""


def _has_sibling_without_manual(path: Path) -> bool:
    words = [word for word in words_of(path.stem) if word != "manual"]
    return any(words_of(sibling.stem) == words for sibling in path.parent.glob(f"*{path.suffix}"))
