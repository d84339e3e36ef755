"""Thresholds as a table, by concept code."""

from collections.abc import Sequence
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.base.text import counted, examples
from ccd.domain.concepts import Concept, concept_key, concepts_by_spelling
from ccd.domain.thresholds import LEVELS, Rule, Thresholds, level_of
from ccd.formats.columns import Role, find_header
from ccd.formats.reports import as_csv
from ccd.formats.tables import Row, Table, parse_number, read_table

GLOBAL = "(global)"
_STATES = ("", "own", "tuned", "locked", "off", "global")


def write_thresholds(thresholds: Thresholds, concepts: Sequence[Concept], target: Path) -> None:
    rows = [["Concept", "Name", "Threshold", "State"], [GLOBAL, "", f"{thresholds.overall / LEVELS:g}", ""]]
    for at, rule in sorted(thresholds.rules.items()):
        state = "off" if rule.off else "locked" if rule.locked else "tuned" if rule.tuned else "own"
        rows.append([concepts[at].code, concepts[at].name, f"{rule.level / LEVELS:g}" if rule.level else "", state])
    with staged_file(target) as staging:
        staging.write_text(as_csv(rows), "utf-8")


def read_thresholds(path: Path, concepts: Sequence[Concept], current: Thresholds) -> tuple[Thresholds, str]:
    """And a note on rows that were left out. With no row for the global threshold, it is the current one."""
    table = read_table(path)
    layout = find_header(table, Role.THRESHOLD)
    names = layout.column(Role.CONCEPTS) if layout.columns(Role.CONCEPTS) else layout.column(Role.NAME)
    numbers, states = layout.column(Role.THRESHOLD) if layout.headings else 1, layout.column(Role.STATE)
    known, unknown = concepts_by_spelling(concepts), []
    found: dict[int | None, Rule] = {}
    for row in layout.rows:
        name, state = row.cell(names or 0), "" if states is None else row.cell(states).lower()
        rule = _rule(table, row, numbers or 0, state)
        if name.lower() != GLOBAL and concept_key(name) not in known:
            unknown.append(name)
        elif found.setdefault(None if name.lower() == GLOBAL else known[concept_key(name)], rule) != rule:
            raise table.error(row, f"{name} has a second, different threshold. Keep one.")
    if not found:
        raise UserError(f"{path} names no concept of this project. It needs the columns Concept and Threshold.")
    given = found.pop(None, Rule()).level
    rules = {concept: rule for concept, rule in found.items() if concept is not None}
    note = f"Left out {counted(len(unknown), 'unknown concept')}: {examples(unknown)}." if unknown else ""
    thresholds = Thresholds(given or current.overall, {}, given is not None).with_rules(rules)
    return thresholds.with_history_of(current), note


def _rule(table: Table, row: Row, column: int, state: str) -> Rule:
    cell = row.cell(column)
    if table.separator == "," and cell == "0" and row.cell(column + 1).isdigit():
        raise table.error(row, f"0,{row.cell(column + 1)} stands in two cells. Write it with a decimal point.")
    if state not in _STATES:
        raise table.error(row, f'"{state}" is not a state. Write {", ".join(_STATES[1:])} or nothing.')
    if cell.lower() == "off" or (not cell and state == "off"):
        return Rule(off=True)
    if state == "global" or (not cell and not state):
        return Rule()
    if (value := parse_number(cell)) is None or not 0 < value <= 1:
        raise table.error(row, f'"{cell}" is not a threshold. Write a number above 0 and up to 1, or a percentage.')
    return Rule(level_of(value), state == "locked", state == "off", state == "tuned")
