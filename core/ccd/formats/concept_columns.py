"""Label tables with a column for each concept."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ccd.domain.concepts import clean_code, concept_key
from ccd.formats.columns import Layout, plain_heading
from ccd.formats.tables import Table, parse_number

UNKNOWN = {"nan", "na", "n/a", "#n/a", "<na>", "null", "none", "unknown", "missing"}
_EXPORTED = {"1", "0", "-1", "", "NA", "1.0", "0.0", "-1.0"}
_CHEXPERT = {"nofinding", "enlargedcardiomediastinum", "supportdevices"}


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


def holds_flags(layout: Layout, column: int) -> bool:
    """True if the column says present, absent or unsure, and nothing else."""
    return all(_meaning(row.cell(column)) for row in layout.rows) and any(row.cell(column) for row in layout.rows)


def has_exported_form(layout: Layout) -> bool:
    """True of what `export --format labels` writes, and of `Project.labels()` as pandas saves it."""
    return layout.headings[:1] == ["ID"] and all(_EXPORTED.issuperset(row.cells[1:]) for row in layout.rows)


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
            rest = "is neither present nor absent. Write 1, 0, or -1 for unsure."
            named = f'"{row.cell(column)}" under {layout.headings[column]} {rest}'
            raise table.error(row, named, f"the cell in column {column + 1} {rest}")
    return columns if is_stated else []


def read_concept_columns(layout: Layout, columns: list[int]) -> list[RowLabels]:
    spellings: dict[str, str] = {}
    codes = [spellings.setdefault(concept_key(layout.headings[at]), clean_code(layout.headings[at])) for at in columns]
    patterns = [tuple(row.cell(column) for column in columns) for row in layout.rows]
    counts = Counter(patterns)
    blanks = _meanings_of_blanks(layout, counts, len(columns))

    def labels_of(cells: tuple[str, ...]) -> RowLabels:
        meanings = [_meaning(cell) if cell else blank for cell, blank in zip(cells, blanks, strict=True)]
        return _row_labels(zip(codes, meanings, strict=True))

    labels = {cells: labels_of(cells) for cells in counts}
    return [labels[cells] for cells in patterns]


def read_long_rows(layout: Layout, concept: int, value: int) -> list[RowLabels]:
    """For a table with a row for each image and concept. A row speaks of its own concept only."""
    pairs = [(row.cell(concept), row.cell(value)) for row in layout.rows]
    labels = {pair: _row_labels([(clean_code(pair[0]), _meaning(pair[1]))] if pair[0] else []) for pair in set(pairs)}
    return [labels[pair] for pair in pairs]


def _row_labels(meanings: Iterable[tuple[str, _Cell | None]]) -> RowLabels:
    """A concept whose cells disagree is unsure."""
    said = defaultdict(set)
    for code, meaning in meanings:
        if meaning not in (_Cell.UNKNOWN, _Cell.BLANK):
            said[code].add(meaning)
    return RowLabels(
        [code for code, cells in said.items() if cells == {_Cell.PRESENT}],
        [code for code, cells in said.items() if len(cells) > 1 or _Cell.UNSURE in cells],
        tuple(said),
    )


def _meanings_of_blanks(layout: Layout, rows: Counter[tuple[str, ...]], width: int) -> list[_Cell]:
    """For each column: unknown where absences are written out, and absent in a sheet of ticks."""
    counts: Counter[_Cell | None] = Counter()
    with_zeros = set()
    for cells, count in rows.items():
        for column, cell in enumerate(cells if any(cells) else ()):
            counts[meaning := _meaning(cell)] += count
            if meaning is _Cell.ABSENT:
                with_zeros.add(column)
    if counts[_Cell.ABSENT] > (0 if has_exported_form(layout) else counts[_Cell.BLANK]):
        return [_Cell.UNKNOWN] * width
    # CheXpert's labeller writes 0 for what a report denies, and nothing for what it does not mention.
    is_chexpert = _CHEXPERT.issubset(map(plain_heading, layout.headings))
    return [_Cell.UNKNOWN if column in with_zeros and not is_chexpert else _Cell.ABSENT for column in range(width)]
