"""Rows of cells from a file, as people, spreadsheets and scripts save them."""

import csv
import io
import locale
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ccd.base.errors import DAMAGED_ZIP, UserError
from ccd.domain.privacy import IdentifyingError, table_title

TABLE_SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
MOST_BYTES = 500_000_000
MOST_ROWS = 5_000_000
MOST_CELLS = 50_000_000
_SAMPLE_CHARACTERS = 200_000
_QUOTED = re.compile(r'"[^"]*"')
_SEPARATOR = re.compile(r"[\t,;|]")
_FORMULA_STARTS = ("=", "+", "-", "@")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-][0-9]+)?")
_GUARDED_STARTS = tuple(f"'{start}" for start in _FORMULA_STARTS)


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Table:
    """The rows that hold anything, with their cells trimmed. `separator` is empty for a workbook."""

    path: Path
    rows: list[Row]
    separator: str

    def error(self, row: Row, cause: str, anonymous_cause: str | None = None) -> UserError:
        """A `cause` that quotes a cell needs an `anonymous_cause` that does not."""
        return table_error(self.path, f", line {row.line}: {cause}", f", line {row.line}: {anonymous_cause or cause}")


def table_error(path: Path, rest: str, anonymous_rest: str | None = None) -> IdentifyingError:
    """An error whose message is the table's name, and then `rest`."""
    return IdentifyingError(f"{path}{rest}", table_title(path) + (anonymous_rest or rest))


def as_text_cell(text: str) -> str:
    """Keeps a spreadsheet from running the cell as a formula. `read_table` takes the apostrophe off again."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def parse_number(cell: str) -> float | None:
    """With a decimal point or comma, or as a percentage."""
    try:
        value = float(cell[:-1].replace(",", ".")) / 100 if cell.endswith("%") else float(cell.replace(",", "."))
    except ValueError:
        return None
    return value if abs(value) < 1e38 else None


def check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise table_error(path, f" is past the limit of {MOST_BYTES // 1_000_000} MB for a table. Split it up.")


def check_unpacked_size(path: Path, most: int) -> None:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > most:
            raise table_error(path, f" unpacks to more than the limit of {most // 1_000_000:,} MB. Split it up.")


def _check_counts(path: Path, rows: int, cells: int) -> None:
    if rows > MOST_ROWS or cells > MOST_CELLS:
        raise table_error(path, f" is past the limit of {MOST_ROWS:,} rows or {MOST_CELLS:,} cells. Split it up.")


def read_table(path: Path) -> Table:
    check_size(path, path.stat().st_size)
    if path.suffix.lower() == ".xlsx":
        return Table(path, _tidy(_workbook_rows(path)), "")
    return parse_table(path, path.read_bytes())


def parse_table(path: Path, data: bytes) -> Table:
    _check_counts(path, max(data.count(b"\n"), data.count(b"\r")), max(map(data.count, b",;|\t")))
    from bs4.dammit import UnicodeDammit  # slow to import

    # A byte-order mark decides, or else the first of these encodings in which the bytes are valid.
    decoded = UnicodeDammit(data, user_encodings=["utf-8", locale.getencoding(), "windows-1252"])
    text = (decoded.unicode_markup or "").replace("\0", "")
    separator = _find_separator(text)
    return Table(path, _tidy(_text_rows(path, text, separator)), separator)


def _find_separator(text: str) -> str:
    """The one that follows the first cell on most lines. Later ones may separate concepts within a cell."""
    lines = [_QUOTED.sub("", line) for line in text[:_SAMPLE_CHARACTERS].splitlines() if line.strip()]
    if sum("\t" in line.strip() for line in lines) * 2 > len(lines):
        return "\t"
    firsts = Counter(match[0] for line in lines if (match := _SEPARATOR.search(line)))
    return firsts.most_common(1)[0][0] if firsts else ","


def _text_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise table_error(path, f", line {line}: {error}. Look for a quotation mark that is never closed.") from error


def _workbook_rows(path: Path) -> Iterator[Row]:
    from openpyxl import load_workbook  # slow to import, and seldom needed

    try:
        check_unpacked_size(path, MOST_BYTES)
        with path.open("rb") as file:
            sheet, cells = load_workbook(file, read_only=True, data_only=True).worksheets[0], 0
            sheet.reset_dimensions()  # a sheet may claim a million empty rows, or fewer than it has
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                _check_counts(path, line, cells := cells + len(values))
                yield Row(line, ["" if value is None else str(value) for value in values])
    except (*DAMAGED_ZIP, LookupError, ValueError, TypeError, SyntaxError) as error:
        raise table_error(path, " is not an Excel workbook, or is damaged. Save it again, or as CSV.") from error


def _tidy(rows: Iterable[Row]) -> list[Row]:
    kept = []
    for line, raw_cells in rows:
        cells = [cell[1:] if cell.startswith(_GUARDED_STARTS) else cell for cell in map(str.strip, raw_cells)]
        if any(cells) and not cells[0].startswith("```"):  # a table pasted from a chat keeps its fence
            kept.append(Row(line, cells))
    return kept
