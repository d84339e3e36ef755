"""From the concepts that a detector or a file of scores names, to the project's own."""

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Self

import numpy as np

from ccd.domain.concepts import Concept, concept_key
from ccd.domain.opinions import merged
from ccd.storage.project import Project


@dataclass(frozen=True)
class ConceptColumns:
    """`targets` holds, for each given column, the project's concept that it goes to, or -1."""

    concepts: np.ndarray
    targets: np.ndarray

    @classmethod
    def of(cls, project: Project, given: Sequence[Concept], without: Set[str] = frozenset()) -> Self:
        """Adds the concepts that the project lacks. One that was merged counts toward the one that was kept."""
        wanted, merges = [at for at, each in enumerate(given) if each.code not in without], project.decisions.merges()
        targets = np.full(len(given), -1)
        targets[wanted] = [merged(at, merges) for at in project.add_concepts([given[at] for at in wanted]).tolist()]
        return cls(np.unique(targets[targets >= 0]), targets)

    @classmethod
    def of_run(cls, project: Project, given: Sequence[Concept], concepts: np.ndarray) -> Self:
        """To the columns that a run of this detector has already."""
        keys, merges = project.vocabulary.keys(), project.decisions.merges()
        ids = np.array([keys.get(concept_key(each.code), -1) for each in given])
        targets = np.where(np.isin(ids, concepts), ids, [merged(at, merges) for at in ids.tolist()])
        return cls(concepts, np.where(np.isin(targets, concepts), targets, -1))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Takes values of shape (rows, given columns), and returns (rows, concepts). Of merged ones, the highest."""
        columns = np.flatnonzero(self.targets >= 0)
        places = np.searchsorted(self.concepts, self.targets[columns])
        arranged = np.zeros((len(values), len(self.concepts)), values.dtype)
        arranged[:, places] = values[:, columns]
        for at in np.flatnonzero(np.bincount(places)[places] > 1):
            np.maximum(arranged[:, places[at]], values[:, columns[at]], out=arranged[:, places[at]])
        return arranged
