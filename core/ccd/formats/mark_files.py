"""Tables of points and boxes: `ID,Concept,x,y`, and optionally `width,height` and `position`."""

import re
from dataclasses import dataclass
from pathlib import Path

from ccd.domain.concepts import clean_code
from ccd.formats.columns import Role, find_header
from ccd.formats.id_column import headed_id_column
from ccd.formats.tables import Row, Table, parse_number, read_table, table_error

_HEADINGS = {
    "x": ("x", "left", "xmin", "x1"),
    "y": ("y", "top", "ymin", "y1"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "right": ("right", "xmax", "x2"),
    "bottom": ("bottom", "ymax", "y2"),
    "position": ("position",),
    "frame": ("frame",),
}
_THOUSANDS = re.compile(r"[1-9][0-9]?[.,][0-9]{3}")
_EMPTY = ("", "nan", "na", "n/a", "null", "none")


@dataclass(frozen=True, slots=True)
class MarkRow:
    """In pixels. A point has no width or height. `frame` counts from 0, and is None for the one that is scored."""

    line: int
    image: str
    concept: str
    x: float
    y: float
    width: float
    height: float
    frame: int | None


def read_mark_rows(path: Path) -> list[MarkRow]:
    """A row with no coordinates at all, as some sets have for each negative image, is passed over."""
    table = read_table(path)
    layout = find_header(table, Role.IMAGE)
    headings = [re.sub(r"\(.*\)|[\W_]", "", heading).lower() for heading in layout.headings]
    columns = {
        name: headings.index(word) for name, words in _HEADINGS.items() for word in words[::-1] if word in headings
    }
    image, concept = headed_id_column(layout), layout.column(Role.CONCEPTS)
    if image is None or concept is None or not {"x", "y"} <= columns.keys():
        raise table_error(path, " needs a header with ID, Concept, x and y, and for boxes width and height.")
    if {"right", "bottom"} <= columns.keys():  # beside corners, a width and height are the image's
        columns = {name: at for name, at in columns.items() if name not in ("width", "height")}
    cells = (row.cell(at) for row in layout.rows for at in columns.values())
    thousands = "." if any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in cells) else ","
    rows = []
    for row in layout.rows:
        if any(thousands in row.cell(at) and _THOUSANDS.fullmatch(row.cell(at)) for at in columns.values()):
            raise table.error(row, f'"{thousands}" may mark thousands or decimals. Write thousands with no separator.')
        values = {name: _number(table, row, at) for name, at in columns.items() if row.cell(at).lower() not in _EMPTY}
        if any(row.cells[len(headings) :]):
            raise table.error(row, "there are more cells than headings. Write numbers with a decimal point.")
        if not values.keys() - {"position", "frame"}:
            continue
        if not (row.cell(image) and row.cell(concept) and {"x", "y"} <= values.keys()):
            raise table.error(row, "the image, the concept, x or y is missing. Fill it in or delete the row.")
        if ("width" in values) != ("height" in values) or ("right" in values) != ("bottom" in values):
            raise table.error(row, "a box needs both its width and its height. A point has neither.")
        x, y = values["x"], values["y"]
        size = values.get("width", values.get("right", x) - x), values.get("height", values.get("bottom", y) - y)
        if min(size) < 0:
            raise table.error(row, "the box has a negative size. x and y are its top left corner.")
        frame = values.get("frame", values.get("position"))
        code = clean_code(row.cell(concept))
        rows.append(MarkRow(row.line, row.cell(image), code, x, y, *size, None if frame is None else int(frame)))
    if not rows:
        raise table_error(path, " holds no point or box.")
    if all(max(row.x + row.width, row.y + row.height) <= 1 for row in rows):
        raise table_error(path, " has no coordinate above 1, so they seem to be shares of the image. Give pixels.")
    return rows


def _number(table: Table, row: Row, column: int) -> float:
    if (value := parse_number(row.cell(column))) is None or row.cell(column).endswith("%"):
        cause = f"in column {column + 1} is not a number of pixels."
        raise table.error(row, f'"{row.cell(column)}" {cause}', f"the cell {cause}")
    return value
