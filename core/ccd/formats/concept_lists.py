"""Cells that hold a list of concepts."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence, Set

from ccd.domain.concepts import clean_code, concept_key

_CUI_LIST = re.compile(r"[;,|\s]*(?:C[0-9]+(?:[;,|\s]+|$))+", re.IGNORECASE)
_CUI = re.compile(r"C[0-9]+")
_NO_VALUE = {"", "[]", "nan", "NaN", "N/A", "n/a", "#N/A", "NA", "NULL", "null", "None", "-"}


class AmbiguousCell(ValueError):
    """Its message does not quote the cell."""

    def __init__(self, cell: str, cause: str) -> None:
        super().__init__(cause)
        self.cell = cell


def holds_cuis(cell: str) -> bool:
    return _CUI_LIST.fullmatch(cell) is not None


def join_concepts(codes: Sequence[str]) -> str:
    """`a;b`, or a JSON list if reading that back could cut a concept in two or lose it."""
    if any(code in _NO_VALUE or re.search(r"[;|]|^\[", code) for code in codes) or (
        len(codes) == 1 and "," in codes[0]
    ):
        return json.dumps(list(codes), ensure_ascii=False)
    return ";".join(codes)


def split_concepts(
    cells: Set[str], known_keys: Set[str] = frozenset(), separator: str | None = None
) -> dict[str, list[str]]:
    """The concepts of each distinct cell of one file. With no `separator`, the file as a whole tells which it uses."""
    lists: dict[str, list[str]] = {}
    worded = []
    for cell in cells:
        if cell in _NO_VALUE:
            lists[cell] = []
        elif holds_cuis(cell):
            lists[cell] = _CUI.findall(cell.upper())
        elif (literal := _list_literal(cell)) is not None:
            lists[cell] = literal
        elif concept_key(cell) in known_keys:
            lists[cell] = [clean_code(cell)]
        elif "\n" in cell and re.search(r"\n.*[\t,|]", cell):
            raise AmbiguousCell(cell, "runs over several rows. Look for a quotation mark that is never closed.")
        else:
            worded.append(cell)
    if separator is None:
        separator = next((mark for mark in ";|" if any(mark in cell for cell in worded)), None)
    if separator is None:
        separator = "," if _commas_separate(sorted(worded), known_keys) else ";"
    for cell in worded:
        lists[cell] = [code for part in re.split(f"[{separator}\n]", cell) if (code := clean_code(part))]
    return lists


def _list_literal(cell: str) -> list[str] | None:
    """A column of lists, as pandas or JSON writes it."""
    if not (cell.startswith("[") and cell.endswith("]")):
        return None
    try:
        items = ast.literal_eval(cell)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        return None
    return [code for item in items if (code := clean_code(str(item)))]


def _commas_separate(cells: list[str], known_keys: Set[str]) -> bool:
    """In a list, parts recur in other company. In "Foramen Ovale, Patent" they do not."""
    parts_of = {cell: {concept_key(part) for part in cell.split(",")} - {""} for cell in cells}
    with_commas = [cell for cell in cells if "," in cell]
    company = Counter(part for parts in parts_of.values() for part in parts)
    doubtful = [
        cell for cell in with_commas if any(company[part] < 2 and part not in known_keys for part in parts_of[cell])
    ]
    if len(doubtful) * 2 > len(with_commas):
        raise AmbiguousCell(
            doubtful[0],
            "may be one concept or several. Put semicolons between concepts, or, if it is one, a semicolon after it.",
        )
    return bool(with_commas)
