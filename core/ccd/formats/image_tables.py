"""Tables with a row for each image: label files, id lists, and tables of patients or splits."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from ccd.domain.groups import is_placeholder, plain_key
from ccd.domain.splits import Split, split_named
from ccd.formats.columns import Layout, Role, find_header, role_of
from ccd.formats.concept_columns import UNKNOWN, RowLabels, concept_columns, read_concept_columns
from ccd.formats.concept_lists import AmbiguousCell, holds_cuis, split_concepts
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
    """`unread_columns` are the headings of the columns that gave no id, label, split, patient or study."""

    rows: list[ImageRow]
    unread_columns: list[str]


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
    ):
        raise table_error(table.path, " lists decisions or scores, not each image's concepts, so it is no label file.")
    id_column = _id_column(layout, is_image) if correction.image_column is None else correction.image_column
    for row in layout.rows:
        if not row.cell(id_column):
            raise table.error(row, "the image id is missing. Fill it in or delete the row.")
    split, patient, study = (layout.column(role) for role in (Role.SPLIT, Role.PATIENT, Role.STUDY))
    labels, label_columns = _labels(table, layout, id_column, known_keys, correction)
    rows = [
        ImageRow(
            row.line,
            row.cell(id_column),
            None,
            None if split is None else _split_of(table, row, split),
            _key_of(row, patient),
            _key_of(row, study),
        )
        for row in layout.rows
    ]
    for image_row, (present, unsure, scope) in zip(rows, labels or (), strict=False):
        image_row.concepts, image_row.unsure, image_row.scope = present, unsure, scope
    read = {id_column, split, patient, study, *label_columns}
    # pandas writes its row numbers in a first column with no heading.
    unread = [
        heading or f"column {at + 1}"
        for at, heading in enumerate(layout.headings)
        if at not in read and (heading or (at and any(layout.headings[at:]) and any(r.cell(at) for r in layout.rows)))
    ]
    return ImageRows(rows, unread)


def _layout(table: Table, is_image: Callable[[str], bool]) -> Layout:
    layout = find_header(table, Role.IMAGE)
    if layout.headings and not any(map(is_image, layout.headings)):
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


def _shape(image_id: str) -> str:
    return "".join(letter for letter in image_id if not letter.isdigit())


def _id_column(layout: Layout, is_image: Callable[[str], bool]) -> int:
    if not layout.headings:
        return 0
    sample = layout.rows[:: max(1, len(layout.rows) // _SAMPLE_ROWS)]
    candidates = layout.columns(Role.IMAGE) or list(range(len(layout.headings)))
    # `id` beside `filename` is often a row number, so among equals the more telling heading wins.
    candidates.sort(key=lambda column: layout.headings[column].lower() in ("id", ""))
    return max(candidates, key=lambda column: sum(is_image(row.cell(column)) for row in sample))


def _split_of(table: Table, row: Row, column: int) -> Split | None:
    cell = row.cell(column)
    split = split_named([cell])
    if cell and split is None and cell.lower() not in UNKNOWN:
        remedy = "is not a split. Write train, valid or test."
        raise table.error(row, f'"{cell}" {remedy}', f"the cell in column {column + 1} {remedy}")
    return split


def _key_of(row: Row, column: int | None) -> str | None:
    key = "" if column is None else plain_key(row.cell(column))
    return None if key != "0" and (is_placeholder(key) or key in UNKNOWN) else key


def _labels(
    table: Table, layout: Layout, id_column: int, known_keys: Set[str], correction: Correction
) -> tuple[list[RowLabels] | None, list[int]]:
    """Returns each row's labels, or None if the table has none, and the columns that they were read from."""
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
            return read_concept_columns(layout, flags), flags
        if len(columns) != 1 or width > 2 or _holds_numbers(layout, columns[0]):
            columns = [c for c in columns if any(holds_cuis(row.cell(c)) for row in layout.rows[:_SAMPLE_ROWS])]
        if not columns:
            return None, []

    def cells_of(row: Row) -> list[str]:
        # Unquoted lists spill past the last heading, and without a header every further cell is a concept.
        spilled = row.cells[max(width, 1) :] if not columns or columns[-1] == width - 1 else []
        if id_column and not columns:
            spilled = [cell for at, cell in enumerate(row.cells) if at != id_column]
        return [*map(row.cell, columns), *spilled]

    cells = [cells_of(row) for row in layout.rows]
    try:
        concepts_of = split_concepts({cell for row in cells for cell in row}, known_keys, correction.between_concepts)
    except AmbiguousCell as error:
        row = next(row for row in layout.rows if error.cell in row.cells)
        raise table.error(row, f'"{error.cell.splitlines()[0][:80]}" {error}', f"a cell {error}") from None
    lists = [RowLabels([code for cell in row for code in concepts_of[cell]]) for row in cells]
    # With no concept at all, it is a list of ids or a submission's template, not a claim that every image is normal.
    return (lists if any(labels.present for labels in lists) else None), columns


def _holds_numbers(layout: Layout, column: int) -> bool:
    """An age or a score beside each id is no concept."""
    cells = {row.cell(column) for row in layout.rows[:_SAMPLE_ROWS]}
    return all(parse_number(cell) is not None for cell in cells if cell and cell.lower() not in UNKNOWN)
