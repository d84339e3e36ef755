"""Tables that give each concept code a name."""

from collections.abc import Set

from ccd.domain.concepts import Concept, clean_code, concept_key, is_cui
from ccd.formats.columns import Role, find_header
from ccd.formats.rosters import is_person_name
from ccd.formats.tables import Table


def read_names(table: Table, used_keys: Set[str] = frozenset()) -> list[Concept] | None:
    """None if the table is something else. A file's name does not tell: `concepts.csv` has held names and labels."""
    layout = find_header(table, Role.CONCEPTS)
    if layout.columns(Role.THRESHOLD):
        return None
    code_column = layout.column(Role.CONCEPTS) or 0
    name_column = layout.column(Role.NAME)
    declared = name_column is not None and layout.column(Role.IMAGE) is None
    if name_column is None:
        name_column = code_column + 1
    is_last = name_column >= len(layout.headings) - 1
    concepts = []
    for row in layout.rows:
        # A name typed with a comma and no quotes spills into further cells.
        parts = row.cells[name_column:] if is_last else [row.cell(name_column)]
        name = " ".join(f"{table.separator or ','} ".join(filter(None, parts)).split())
        if code := clean_code(row.cell(code_column)):
            concepts.append(Concept(code, name))
    if any(is_person_name(f"{concept.code} {concept.name}") for concept in concepts if not is_cui(concept.code)):
        return None
    recognised = [concept for concept in concepts if is_cui(concept.code) or concept_key(concept.code) in used_keys]
    if declared:
        return concepts
    if len(recognised) * 2 > len(concepts) and any(concept.name for concept in recognised):
        return recognised
    return None
