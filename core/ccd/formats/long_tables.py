"""Label tables with a row for each image and concept, and a value that says whether the concept is present."""

from collections import defaultdict

from ccd.formats.columns import Layout, Role, plain_heading, role_of
from ccd.formats.concept_columns import concept_columns, holds_flags
from ccd.formats.tables import Table, table_error

_VALUE_HEADINGS = {"value", "values", "val", "present", "presence", "ispresent", "answer"}
# These may also be the image's own outcome, as a `target` of 0 is beside the diagnosis "nevus".
_OUTCOME_HEADINGS = {"target", "y", "ytrue", "truth", "groundtruth", "gt", "positive", "status", "result", "outcome"}


def find_long_columns(table: Table, layout: Layout, id_column: int) -> tuple[int, int] | None:
    """Returns the column of concepts and that of values, or None if the table has another form."""
    if not layout.headings:
        is_long = not id_column and all(len(row.cells) == 3 for row in layout.rows) and holds_flags(layout, 2)
        return (1, 2) if is_long and not holds_flags(layout, 1) and _repeats_images(layout, 0) else None
    words = [plain_heading(heading) for heading in layout.headings]
    declared = layout.columns(Role.CONCEPTS)
    plain = [at for at, heading in enumerate(layout.headings) if heading and at != id_column and not role_of(heading)]
    values = [at for at in plain if words[at] in _VALUE_HEADINGS]
    values = values or [
        at for at in plain if words[at] in _OUTCOME_HEADINGS and not (words[at] == "y" and "x" in words)
    ]
    if len(declared) == 2:  # finding,label
        values = values or [at for at in declared if holds_flags(layout, at)]
    if not (values or (declared and plain)):
        return None
    named = [at for at in declared or plain if at not in values and not holds_flags(layout, at)]
    if len(named) != 1:
        return None
    concept = named[0]
    is_grid = _is_grid(layout, id_column, concept)
    if not declared and not is_grid:
        return None
    if not values and is_grid:  # as a list, it would say that every image shows every concept
        values = [at for at in plain if holds_flags(layout, at) and len({row.cell(at) for row in layout.rows}) > 1]
    flags = concept_columns(table, layout, values)
    if len(flags) > 1 or (is_grid and values and not flags):
        remedy = "Keep one column headed value, with 1, 0, or -1 for unsure."
        raise table_error(table.path, f" has a row for each image and concept, but no one column of values. {remedy}")
    if not flags or (words[flags[0]] not in _VALUE_HEADINGS and _is_outcome(layout, id_column, concept, flags[0])):
        return None
    return concept, flags[0]


def _repeats_images(layout: Layout, id_column: int) -> bool:
    return len({row.cell(id_column) for row in layout.rows}) < len(layout.rows)


def _is_grid(layout: Layout, id_column: int, concept: int) -> bool:
    """True if nearly every image has a row for each of several concepts."""
    pairs = {(row.cell(id_column), row.cell(concept)) for row in layout.rows}
    images, concepts = len({image for image, _ in pairs}), len({code for _, code in pairs})
    return images > 1 and concepts > 1 and len(pairs) >= 0.9 * images * concepts


def _is_outcome(layout: Layout, id_column: int, concept: int, value: int) -> bool:
    """True if each image has one row, and its concept decides the value."""
    values_of = defaultdict(set)
    for row in layout.rows:
        values_of[row.cell(concept)].add(row.cell(value))
    is_decided = len(values_of) > 1 and all(len(values) == 1 for values in values_of.values())
    return is_decided and not _repeats_images(layout, id_column)
