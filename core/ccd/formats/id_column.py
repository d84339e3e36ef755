"""Which column of a table names the images. Where files are numbered, a row number or an age names some too."""

import re
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple

from ccd.domain.image_ids import stem, without_suffix
from ccd.domain.privacy import IdentifyingError
from ccd.formats.columns import Layout, Role, plain_heading, role_of
from ccd.formats.tables import Row, Table, parse_number, table_error

_SAMPLE_ROWS = 2000
_LEAST_FOUND = 20
_ROW_NUMBER = re.compile(r"|no|nr|num|number|index|idx|row|rowid|serial|sno|srno|unnamed[0-9]+|level0")
_PICTURE = re.compile(
    r"(?:img|image|file|scan|dicom|dcm|radiograph|x?ray|photo|picture|pic|figure|name)(?:file)?"
    r"(?:id|no|nr|num|number|name|path)?"
)


class SeveralImagesPerRow(IdentifyingError):
    """Two columns hold file names, such as a left and a right eye's."""


class _Heading(IntEnum):
    """How strongly a heading says that its column names the images."""

    OTHER = 0
    UNKNOWN = 1
    LIKELY = 2
    SURE = 3


class _Column(NamedTuple):
    """`distinct` counts its different cells, and `found` those of them that name an image."""

    at: int
    heading: _Heading
    distinct: int
    found: int
    is_numbers: bool
    is_files: bool


def may_head_ids(heading: str) -> bool:
    return _weigh(heading) >= _Heading.LIKELY


def find_id_column(table: Table, layout: Layout, is_image: Callable[[str], bool]) -> int:
    """Returns the column that names files best. Two that do so equally well, and disagree, are an error."""
    rows = layout.rows[:: max(1, len(layout.rows) // _SAMPLE_ROWS)]
    headings = layout.headings or [""] * min(4, max((len(row.cells) for row in rows), default=1))
    columns = [_measure(at, heading, rows, is_image) for at, heading in enumerate(headings)]
    if len(rows) < len(layout.rows) and max(column.found for column in columns) < _LEAST_FOUND:
        # The folder holds a small part of the table, which a sample can miss.
        most, rows = max(column.distinct for column in columns), layout.rows
        columns = [_measure(c.at, headings[c.at], rows, is_image) if c.distinct * 2 >= most else c for c in columns]
    if not layout.headings:
        return next((c.at for c in columns if columns[0].is_numbers and c.is_files and c.found), 0)

    most = max(column.found for column in columns)
    if not most:
        declared = [column for column in columns if role_of(headings[column.at]) is Role.IMAGE]
        return max(declared or columns[:1], key=lambda column: column.heading).at
    # File names count even if most of their files are missing: row numbers find images by chance.
    good = [c for c in columns if c.found * 2 >= most or (c.found and c.is_files and c.distinct * 2 >= most)]
    named = [column for column in good if not column.is_numbers]
    if len(named) < len(good):
        named += [c for c in good if c.is_numbers and named and all(_agree(rows, c, n, is_image) for n in named)]
    good = named or good
    best = max(good, key=lambda c: (c.found * 2 >= most, c.heading, c.found, c.is_files))
    for other in good:
        if _is_rival(other, best) and not _agree(rows, best, other, is_image):
            first, second = sorted([best.at + 1, other.at + 1])
            remedy = "Head the one that the row is about filename, and rename or delete the other."
            error = table_error(table.path, f": columns {first} and {second} name different images. {remedy}")
            raise SeveralImagesPerRow(str(error), error.anonymous) if best.is_files and other.is_files else error
    return best.at


def headed_id_column(layout: Layout) -> int | None:
    """For a table that is read before its images are known. A bare number gives way to a column of file names."""
    if not (declared := layout.columns(Role.IMAGE)):
        return None
    rows = layout.rows[:_LEAST_FOUND]
    columns = [_measure(at, heading, rows, lambda cell: False) for at, heading in enumerate(layout.headings)]
    best = max((columns[at] for at in declared), key=lambda c: (not c.is_numbers, c.is_numbers and c.heading))
    files = (c for c in columns if best.is_numbers and c.is_files and not _agree(rows, best, c, bool))
    return next(files, best).at


def _weigh(heading: str) -> _Heading:
    word, role = plain_heading(heading), role_of(heading)
    if word in ("id", "ids") or (role is not Role.IMAGE and _PICTURE.fullmatch(word)):
        return _Heading.LIKELY
    if role is Role.IMAGE:
        return _Heading.SURE
    return _Heading.OTHER if role or _ROW_NUMBER.fullmatch(word) else _Heading.UNKNOWN


def _measure(at: int, heading: str, rows: list[Row], is_image: Callable[[str], bool]) -> _Column:
    cells = {row.cell(at) for row in rows} - {""}
    found = list(filter(is_image, cells))
    is_numbers = all(parse_number(cell) is not None for cell in found or cells)
    is_files = sum(without_suffix(cell) != cell for cell in cells) * 2 > len(cells) or any("/" in c for c in found)
    return _Column(at, _weigh(heading), len(cells), len(found), is_numbers, is_files)


def _is_rival(other: _Column, best: _Column) -> bool:
    if other.heading != best.heading or other.distinct < 0.9 * best.distinct:
        return False
    return other.found >= best.found * (0.5 if best.heading >= _Heading.LIKELY and best.is_numbers else 0.9)


def _agree(rows: list[Row], one: _Column, other: _Column, is_image: Callable[[str], bool]) -> bool:
    pairs = ((row.cell(one.at), row.cell(other.at)) for row in rows)
    return all(_stem(a) == _stem(b) for a, b in pairs if a and b and (is_image(a) or is_image(b)))


def _stem(cell: str) -> str:
    return stem(cell.replace("\\", "/")).casefold()
