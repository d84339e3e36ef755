"""One image's labels, as one or several tables give them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple


class FoundLabels(NamedTuple):
    """Concept keys. `scope` holds the concepts that a table of columns speaks of, and is None for a list."""

    table: Path
    present: frozenset[str]
    unsure: frozenset[str]
    scope: frozenset[str] | None
    columns: frozenset[str] = frozenset()
    """The scopes of the tables that it was put together from."""

    def plus(self, others: Sequence["FoundLabels"]) -> "FoundLabels":
        """With the image's other rows of the same table. Lists add up. Where rows of columns disagree, it is unsure."""
        if not others:
            return self
        rows, present = [self, *others], self.present.union(*(row.present for row in others))
        if self.scope is None:
            return self._replace(present=present)
        absent = frozenset[str]().union(*(row.scope - row.present for row in rows if row.scope))
        unsure = (present & absent).union(*(row.unsure for row in rows))
        return FoundLabels(self.table, present - unsure, unsure, present | absent)

    def laid_over(self, earlier: "FoundLabels | None") -> "FoundLabels":
        if earlier is None or self.scope is None:
            return self
        present, unsure = self.present | (earlier.present - self.scope), self.unsure | (earlier.unsure - self.scope)
        columns = earlier.columns.union(self.scope, earlier.scope or ())
        return FoundLabels(self.table, present, unsure, earlier.scope and self.scope | earlier.scope, columns)

    def contradicts(self, later: "FoundLabels") -> bool:
        """Against a column, a list contradicts only with what it names: it may be of other concepts altogether."""
        if later.scope is None:
            return self.present != later.present
        shared = later.scope & (self.present if self.scope is None else self.scope)
        return bool(shared & ((self.present ^ later.present) | (self.unsure ^ later.unsure)))
