"""Label tables with a column for each concept."""

from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ccd.domain.concepts import clean_code
from ccd.formats.columns import Layout
from ccd.formats.tables import Table, parse_number

UNKNOWN = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "unknown", "missing"}


class RowLabels(NamedTuple):
    """Concept codes. Those in `scope` that are neither present nor unsure are absent; None stands for all concepts."""

    present: list[str]
    unsure: Sequence[str] = ()
    scope: tuple[str, ...] | None = None


class _Cell(Enum):
    PRESENT = auto()
    ABSENT = auto()
    UNSURE = auto()
    UNKNOWN = auto()
    BLANK = auto()


_WORDS = {
    **dict.fromkeys(["true", "yes", "y", "x", "✓", "✔", "present", "positive", "pos"], _Cell.PRESENT),
    **dict.fromkeys(["false", "no", "n", "-", "absent", "negative", "neg"], _Cell.ABSENT),
    **dict.fromkeys(["unsure", "uncertain", "?"], _Cell.UNSURE),
    **dict.fromkeys(UNKNOWN, _Cell.UNKNOWN),
    "": _Cell.BLANK,
}
_NUMBERS: dict[float | None, _Cell] = {1: _Cell.PRESENT, 0: _Cell.ABSENT, -1: _Cell.UNSURE}


@lru_cache(1024)
def _meaning(cell: str) -> _Cell | None:
    return _WORDS.get(cell.lower()) or _NUMBERS.get(parse_number(cell.replace("\N{MINUS SIGN}", "-")))


def concept_columns(table: Table, layout: Layout, candidates: list[int]) -> list[int]:
    """Returns the candidates that say present or absent, unlike age or site. A stray value in one is an error."""
    columns, is_stated = [], False
    for column in candidates:
        counts: Counter[_Cell | None] = Counter()
        for cell, count in Counter(row.cell(column) for row in layout.rows).items():
            counts[_meaning(cell)] += count
        stated = counts[_Cell.PRESENT] + counts[_Cell.ABSENT] + counts[_Cell.UNSURE]
        if not counts[None]:
            columns.append(column)
            is_stated |= stated > 0
        elif counts[None] < stated:
            row = next(row for row in layout.rows if _meaning(row.cell(column)) is None)
            rest = f"under {layout.headings[column]} is neither present nor absent. Write 1, 0, or -1 for unsure."
            raise table.error(row, f'"{row.cell(column)}" {rest}', f"the cell {rest}")
    return columns if is_stated else []


def read_concept_columns(layout: Layout, columns: list[int]) -> list[RowLabels]:
    codes = [clean_code(layout.headings[column]) for column in columns]
    patterns = [tuple(row.cell(column) for column in columns) for row in layout.rows]
    counts = Counter(patterns)
    silent = {_Cell.UNKNOWN, _Cell.BLANK} if _blank_is_unknown(layout, counts) else {_Cell.UNKNOWN}

    def labels_of(cells: tuple[str, ...]) -> RowLabels:
        meanings = list(zip(codes, map(_meaning, cells), strict=True))
        return RowLabels(
            [code for code, meaning in meanings if meaning is _Cell.PRESENT],
            [code for code, meaning in meanings if meaning is _Cell.UNSURE],
            tuple(code for code, meaning in meanings if meaning not in silent),
        )

    labels = {cells: labels_of(cells) for cells in counts}
    return [labels[cells] for cells in patterns]


def _blank_is_unknown(layout: Layout, rows: Counter[tuple[str, ...]]) -> bool:
    """True of a table that writes its absences out, as ours do. In a sheet of ticks, or CheXpert, a blank is absent."""
    counts: Counter[_Cell | None] = Counter()
    for cells, count in rows.items():
        for cell in cells if any(cells) else ():
            counts[_meaning(cell)] += count
    is_ours = layout.headings[0] == "ID" and {cell for cells in rows for cell in cells} <= {"1", "0", "-1", ""}
    return counts[_Cell.ABSENT] > (0 if is_ours else counts[_Cell.BLANK])
