"""Cohen's kappa for each concept and pair of readers."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import combinations

from ccd.domain.labels import State
from ccd.domain.opinions import WHOLE_IMAGE, opinion_on, opinions_by_reader
from ccd.storage.project import Project

HEADINGS = ["Concept", "Readers", "Images", "Both", "First only", "Second only", "Kappa"]
_CLEAR = (State.PRESENT, State.ABSENT)


@dataclass(frozen=True)
class Agreement:
    """The counts are of images on which each said present or absent."""

    concept: int
    readers: tuple[str, str]
    both: int
    only_first: int
    only_second: int
    neither: int

    @property
    def images(self) -> int:
        return self.both + self.only_first + self.only_second + self.neither

    @property
    def kappa(self) -> float:
        """NaN where both always gave the same one answer."""
        first, second = self.both + self.only_first, self.both + self.only_second
        by_chance = first * (self.images - second) + second * (self.images - first)
        return 1 - self.images * (self.only_first + self.only_second) / by_chance if by_chance else math.nan

    def cells(self, project: Project) -> list[str]:
        counts = (f"{count:,}" for count in (self.images, self.both, self.only_first, self.only_second))
        kappa = "" if math.isnan(self.kappa) else f"{self.kappa:.2f}"
        return [project.concepts[self.concept].title, " and ".join(self.readers), *counts, kappa]


def agreements(project: Project) -> list[Agreement]:
    """Only what a reader decided without seeing the others' decisions counts, so settling does not raise kappa."""
    merges = project.decisions.merges()
    cells: Counter[tuple[tuple[str, str], int, int]] = Counter()
    both_confirmed: Counter[tuple[str, str]] = Counter()
    for _, events in project.decisions.events():
        opinions = opinions_by_reader((event for event in events if not event.saw and event.kind != "unseen"), merges)
        for first, second in combinations(sorted(opinions), 2):
            pair, owns = (first, second), (opinions[first], opinions[second])
            is_whole = all(WHOLE_IMAGE in own and own[WHOLE_IMAGE].state == State.PRESENT for own in owns)
            both_confirmed[pair] += is_whole
            for concept in (owns[0].keys() | owns[1].keys()) - {WHOLE_IMAGE}:
                states = [event.state for own in owns if (event := opinion_on(own, concept)) and event.state in _CLEAR]
                cells[pair, concept, 3] -= is_whole  # it is counted here instead of among the plain negatives
                if len(states) == 2:
                    cells[pair, concept, 2 * _CLEAR.index(states[0]) + _CLEAR.index(states[1])] += 1
    found = []
    for pair, concept in sorted({key[:2] for key in cells}):
        both, only_first, only_second, neither = (cells[pair, concept, at] for at in range(4))
        if both or only_first or only_second:
            found.append(Agreement(concept, pair, both, only_first, only_second, neither + both_confirmed[pair]))
    return sorted(found, key=lambda each: -(each.only_first + each.only_second))
