"""Tables with a row for each image: label files, id lists, and tables of patients or splits."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from ccd.domain.concepts import clean_code
from ccd.domain.splits import Split, split_named
from ccd.formats.columns import Layout, Role, find_header, plain_heading, role_of
from ccd.formats.concept_columns import (
    UNKNOWN,
    RowLabels,
    concept_columns,
    has_exported_form,
    read_concept_columns,
    read_long_rows,
)
from ccd.formats.concept_lists import AmbiguousCell, holds_cuis, split_concepts
from ccd.formats.id_column import find_id_column, may_head_ids
from ccd.formats.key_columns import key_columns, read_keys
from ccd.formats.long_tables import find_long_columns
from ccd.formats.rosters import is_person_name, why_not_concepts
from ccd.formats.tables import Row, Table, parse_number, table_error

_SAMPLE_ROWS = 2000


@dataclass(slots=True)
class ImageRow:
    """`concepts` are those present: None in a table without labels. `unsure` and `scope` are as in `RowLabels`."""

    line: int
    image: str
    concepts: list[str] | None
    split: Split | None = None
    patient: str | None = None
    study: str | None = None
    unsure: Sequence[str] = ()
    scope: tuple[str, ...] | None = None


@dataclass(frozen=True)
class ImageRows:
    """`unread_columns` are the headings of the columns that gave no id, label, split, patient or study.

    `unread_anonymous` has a column's number where its heading may be data. `key_headings` are those of the patients and
    of the studies. `not_concepts` says why the rows' concepts are more likely names or record numbers.
    `column_codes` are the concepts that have a column, even if all its cells are unknown.
    """

    rows: list[ImageRow]
    unread_columns: list[str]
    unread_anonymous: list[str]
    key_headings: tuple[str, ...]
    not_concepts: str
    column_codes: list[str]


class _Labels(NamedTuple):
    """Each row's labels, or None if the table has none, and the columns that they were read from."""

    rows: list[RowLabels] | None
    columns: list[int]
    not_concepts: str = ""
    has_concept_columns: bool = False


@dataclass(frozen=True)
class Correction:
    """What a user says of a table, where CCD understood it wrongly or not at all. None leaves that to CCD."""

    header_line: int | None = None
    """0 for a table with no header."""
    image_column: int | None = None
    concept_column: int | None = None
    between_concepts: str | None = None
    """Empty if each cell is one concept."""


AS_FOUND = Correction()


def read_image_rows(table: Table, is_image: Callable[[str], bool] = lambda cell: False) -> list[ImageRow]:
    return read_image_table(table, is_image).rows


def read_image_table(
    table: Table,
    is_image: Callable[[str], bool],
    known_keys: Set[str] = frozenset(),
    correction: Correction = AS_FOUND,
) -> ImageRows:
    """`is_image` helps to find the id column, and a header in other words than ours. `known_keys` are concept keys."""
    if (line := correction.header_line) is None:
        layout = _layout(table, is_image)
    else:
        layout = Layout(
            next((row.cells for row in table.rows if row.line == line), []),
            [row for row in table.rows if row.line > line],
        )
    if (
        correction == AS_FOUND
        and layout.columns(Role.CONCEPTS)
        and (layout.columns(Role.STATE) or layout.columns(Role.SCORE))
        and not _exported_columns(layout)
    ):
        raise table_error(table.path, " lists decisions or scores, not each image's concepts, so it is no label file.")
    if (id_column := correction.image_column) is None:
        id_column = find_id_column(table, layout, is_image)
    for row in layout.rows:
        if not row.cell(id_column):
            raise table.error(row, "the image id is missing. Fill it in or delete the row.")
    split, keys = layout.column(Role.SPLIT), [key_columns(layout, role) for role in (Role.PATIENT, Role.STUDY)]
    labels = _labels(table, layout, id_column, known_keys, correction)
    rows = [
        ImageRow(row.line, row.cell(id_column), None, None if split is None else _split_of(table, row, split), *both)
        for row, both in zip(layout.rows, zip(*read_keys(layout), strict=True), strict=True)
    ]
    for image_row, (present, unsure, scope) in zip(rows, labels.rows or (), strict=False):
        image_row.concepts, image_row.unsure, image_row.scope = present, unsure, scope
    read = {id_column, split, *keys[0], *keys[1], *labels.columns}
    # pandas writes its row numbers in a first column with no heading.
    unread = {
        f"column {at + 1}": heading
        for at, heading in enumerate(layout.headings)
        if at not in read and (heading or (at and any(layout.headings[at:]) and any(r.cell(at) for r in layout.rows)))
    }
    # Without a word that we know, the first row may be a patient's, whose image is missing.
    is_header = any(role_of(heading) or may_head_ids(heading) for heading in layout.headings)
    return ImageRows(
        rows,
        [heading or number for number, heading in unread.items()],
        [text if text and is_header and not is_person_name(text) else number for number, text in unread.items()],
        tuple(plain_heading(layout.headings[columns[0]]) if columns else "" for columns in keys),
        labels.not_concepts,
        [clean_code(layout.headings[at]) for at in labels.columns if labels.has_concept_columns],
    )


def _layout(table: Table, is_image: Callable[[str], bool]) -> Layout:
    layout = find_header(table, Role.IMAGE)
    # A concept may be called as an image is, but an image called "image" begins a row of data.
    ids = [*layout.headings[:1], *(layout.headings[at] for at in layout.columns(Role.IMAGE))]
    if layout.headings and not any(map(is_image, ids)):
        return layout
    rows = table.rows
    first = next(
        (at for at, row in enumerate(rows[:_SAMPLE_ROWS]) if any(is_image(c) or holds_cuis(c) for c in row.cells)), 0
    )
    if first == 0:
        return Layout([], rows)
    # What stands above is a header or a title, unless it looks like the rows below and only lacks its image.
    shape = _shape(rows[first].cells[0])
    start = next(at for at in range(first + 1) if _shape(rows[at].cells[0]) == shape)
    above = rows[start - 1].cells if start else []
    return Layout(above if sum(map(bool, above)) > 1 else [], rows[start:])


def _shape(image_id: str) -> str | None:
    return "".join(letter for letter in image_id if not letter.isdigit()) if image_id else None


def _split_of(table: Table, row: Row, column: int) -> Split | None:
    cell = row.cell(column)
    split = split_named([cell])
    if cell and split is None and cell.lower() not in UNKNOWN:
        remedy = "is not a split. Write train, valid or test."
        raise table.error(row, f'"{cell}" {remedy}', f"the cell in column {column + 1} {remedy}")
    return split


def _exported_columns(layout: Layout) -> list[int]:
    """In our own table of labels, even a heading such as "report" or "class" is a concept."""
    roles = list(map(role_of, layout.headings[1:]))
    never_concepts = {Role.SPLIT, Role.PATIENT, Role.STUDY, Role.READER}
    is_ours = None in roles and never_concepts.isdisjoint(roles) and has_exported_form(layout)
    return [at for at, heading in enumerate(layout.headings) if at and heading] if is_ours else []


def _labels(table: Table, layout: Layout, id_column: int, known_keys: Set[str], correction: Correction) -> _Labels:
    if correction.concept_column is None and (flags := concept_columns(table, layout, _exported_columns(layout))):
        return _Labels(read_concept_columns(layout, flags), flags, has_concept_columns=True)
    if (long := find_long_columns(table, layout, id_column)) and correction.concept_column in (None, long[0]):
        cells = {(row.cell(id_column), row.cell(long[0])) for row in layout.rows}
        cause = why_not_concepts(cells, {cell: [cell] for _, cell in cells}, known_keys, bool(layout.headings))
        return _Labels(read_long_rows(layout, *long), list(long), cause and f"column {long[0] + 1} {cause}")
    headings = layout.headings
    width = max((column + 1 for column, heading in enumerate(headings) if heading), default=0)
    columns = layout.columns(Role.CONCEPTS)[:1]
    if correction.concept_column is not None:
        columns = [correction.concept_column]
    elif len({headings[column].lower() for column in layout.columns(Role.CONCEPTS)}) > 1:
        names = " and ".join(headings[column] for column in layout.columns(Role.CONCEPTS))
        raise table_error(table.path, f": the columns {names} may each hold the concepts. Rename all but one.")
    if headings and not columns:
        columns = [c for c in range(width) if c != id_column and headings[c] and role_of(headings[c]) is None]
        if flags := concept_columns(table, layout, columns):
            return _Labels(read_concept_columns(layout, flags), flags, has_concept_columns=True)
        if len(columns) != 1 or width > 2 or _holds_numbers(layout, columns[0]):
            columns = [c for c in columns if any(holds_cuis(row.cell(c)) for row in layout.rows[:_SAMPLE_ROWS])]
        if not columns:
            return _Labels(None, [])
    return _read_lists(table, layout, id_column, columns, known_keys, correction)


def _read_lists(
    table: Table, layout: Layout, id_column: int, columns: list[int], known_keys: Set[str], correction: Correction
) -> _Labels:
    width = max((column + 1 for column, heading in enumerate(layout.headings) if heading), default=0)
    widest = max((len(row.cells) for row in layout.rows), default=0)
    if not columns:  # without a header every further cell is a concept, except a row number before the id
        places = [at for at in range(widest) if at > id_column or (at < id_column and not _holds_numbers(layout, at))]
    else:  # unquoted lists spill past the last heading
        places = [*columns, *(range(width, widest) if columns[-1] == width - 1 else ())]
    cells = [[row.cells[at] for at in places if at < len(row.cells)] for row in layout.rows]
    try:
        # A short row's missing cells count as empty.
        concepts_of = split_concepts({""}.union(*cells), known_keys, correction.between_concepts)
    except AmbiguousCell as error:
        row = next(row for row in layout.rows if error.cell in row.cells)
        raise table.error(row, f'"{error.cell.splitlines()[0][:80]}" {error}', f"a cell {error}") from None
    lists = [RowLabels([code for cell in row for code in concepts_of[cell]]) for row in cells]
    # With no concept at all, it is a list of ids or a submission's template, not a claim that every image is normal.
    if not any(labels.present for labels in lists):
        return _Labels(None, columns)
    is_worded = not all(holds_cuis(cell) for cell, codes in concepts_of.items() if codes)
    for at in places if is_worded and correction.concept_column is None else ():
        pairs = {(row.cell(id_column), row.cell(at)) for row in layout.rows}
        if cause := why_not_concepts(pairs, concepts_of, known_keys, bool(layout.columns(Role.CONCEPTS))):
            return _Labels(lists, columns, f"column {at + 1} {cause}")
    return _Labels(lists, columns)


def _holds_numbers(layout: Layout, column: int) -> bool:
    """An age or a score beside each id is no concept."""
    cells = {row.cell(column) for row in layout.rows[:_SAMPLE_ROWS]}
    return all(parse_number(cell) is not None for cell in cells if cell and cell.lower() not in UNKNOWN)
