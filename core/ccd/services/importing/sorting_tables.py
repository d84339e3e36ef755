"""Telling which of a folder's tables hold labels, concept names or lists of images."""

from collections.abc import Mapping, Sequence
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
from ccd.formats.image_tables import AS_FOUND, Correction, ImageRow, read_image_table
from ccd.formats.names import read_names
from ccd.formats.tables import Table, read_table

_SAMPLE = 2000
_OUTPUT_WORDS = {"submission", "submissions", "prediction", "predictions", "suggestions", "reviewed", "scores"}
_PROSE_WORDS = {"caption", "captions", "keywords", "licence", "licences", "license", "licenses", "attribution"}
_PROSE_WORDS |= {"attributions", "dlinks", "links", "readme", "semtypes"}


class Kind(StrEnum):
    LABELS = "labels"
    NAMES = "concept names"
    IMAGE_LIST = "image list"
    OTHER = "other"


@dataclass
class FoundTable:
    """`remark` says why a table is not `used`."""

    path: Path
    kind: Kind = Kind.OTHER
    used: bool = False
    remark: str = ""
    rows: list[ImageRow] = field(default_factory=list)
    names: list[Concept] = field(default_factory=list)


def sort_tables(
    paths: Sequence[Path],
    chosen: Sequence[Path] | None,
    index: ImageIndex,
    progress: Progress,
    corrections: Mapping[str, Correction],
) -> list[FoundTable]:
    """With `chosen`, those are the label files. Without, a file that holds labels but cannot be read is an error."""
    wanted = {path.resolve(): path for path in chosen or ()}
    found = [FoundTable(path) for path in [*wanted.values(), *(path for path in paths if path.resolve() not in wanted)]]
    progress.begin("Reading tables", len(found))
    about_images: list[tuple[FoundTable, Table, bool]] = []
    others: list[tuple[FoundTable, Table, bool]] = []
    for entry in found:
        is_wanted = entry.path.resolve() in wanted or (chosen is None and str(entry.path) in corrections)
        try:
            table = read_table(entry.path)
        except (UserError, OSError) as error:
            if is_wanted or (chosen is None and _is_named_as_labels(entry.path)):
                raise
            entry.remark = str(error).replace(str(entry.path), "it")
        else:
            (about_images if is_wanted or _is_about_images(table, index) else others).append((entry, table, is_wanted))
        progress.advance()

    # Names help to read labels ("Foramen Ovale, Patent" is one concept), and labels to recognise names.
    known_keys = {concept_key(concept.code) for _, table, _ in others for concept in read_names(table) or ()}
    any_cuis = any(_lists_cuis(table) and not _is_output(entry.path) for entry, table, _ in about_images)
    for entry, table, is_wanted in about_images:
        doubt = "" if is_wanted else _doubt(table, any_cuis) or ("not chosen" if chosen is not None else "")
        try:
            entry.rows = read_image_table(table, index.has, known_keys, corrections.get(str(entry.path), AS_FOUND)).rows
        except UserError:
            if not doubt:
                raise
            entry.remark = doubt
            continue
        if any(row.concepts is not None for row in entry.rows):
            entry.kind, entry.used, entry.remark = Kind.LABELS, not doubt, doubt
        elif is_wanted:
            raise UserError(f"{entry.path} has no concepts. It needs a column of ids and one headed Concepts or CUIs.")
        elif _is_output(entry.path) or find_header(table, Role.IMAGE).column(Role.PROSE) is not None:
            entry.used = any(row.patient or row.study or row.split for row in entry.rows)
            entry.kind, entry.remark = (Kind.IMAGE_LIST, "") if entry.used else (Kind.OTHER, "no concepts in it")
        else:
            entry.kind, entry.used = Kind.IMAGE_LIST, True

    codes = {code for entry in found if entry.used for row in entry.rows for code in row.concepts or ()}
    used_keys = set(map(concept_key, codes))
    for entry, table, _ in others:
        if names := read_names(table, used_keys):
            entry.kind, entry.used, entry.names = Kind.NAMES, True, names
        else:
            entry.remark = "none of its rows names an image of this folder"
    return found


def _is_about_images(table: Table, index: ImageIndex) -> bool:
    """Also true of CUI labels for images that are all missing, so that the user hears of those."""
    if find_header(table, Role.CONCEPTS).column(Role.NAME) is not None and not find_header(table, Role.IMAGE).headings:
        return False
    return _lists_cuis(table) or any(index.has(cell) for row in table.rows for cell in row.cells[:4] if cell)


def _lists_cuis(table: Table) -> bool:
    sample = table.rows[:_SAMPLE]
    listing = sum(any(map(holds_cuis, row.cells[1:])) and not is_cui(row.cells[0]) for row in sample)
    return listing * 4 > len(sample)


def _is_output(path: Path) -> bool:
    return not _OUTPUT_WORDS.isdisjoint(words_of(path.stem))


def _is_named_as_labels(path: Path) -> bool:
    return not _is_output(path) and not {"labels", "concepts", "cuis"}.isdisjoint(words_of(path.stem))


def _doubt(table: Table, any_cuis: bool) -> str:
    """Why a table with something beside each image should not be taken for labels unasked."""
    words = set(words_of(table.path.stem))
    layout = find_header(table, Role.IMAGE)
    if _is_output(table.path) or layout.columns(Role.STATE) or layout.columns(Role.SCORE):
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
