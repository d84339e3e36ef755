"""Cohen's kappa for each concept and pair of readers."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ccd.domain.labels import State
from ccd.domain.opinions import WHOLE_IMAGE, DecisionEvent, opinion_on, opinions_by_reader
from ccd.storage.project import Project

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


def agreements(project: Project) -> list[Agreement]:
    """Only what a reader decided without seeing the others' decisions counts, so settling does not raise kappa.

    A confirmation calls a concept absent only if the concept was offered to its reader; see `_offered_since`.
    """
    merges = project.decisions.merges()
    images = [
        opinions_by_reader((event for event in events if not event.saw and event.kind != "unseen"), merges)
        for _, events in project.decisions.events()
    ]
    since = _offered_since(images, project.vocabulary.creation_times())
    cells: Counter[tuple[tuple[str, str], int, int]] = Counter()
    confirmed_at: dict[tuple[str, str], list[list[int]]] = defaultdict(list)
    for opinions in images:
        for pair in combinations(sorted(opinions), 2):
            wholes = [opinions[reader].get(WHOLE_IMAGE) for reader in pair]
            times = [whole.logical_time for whole in wholes if whole and whole.state == State.PRESENT]
            confirmed_at[pair] += [times] * (len(times) == 2)
            for concept in (opinions[pair[0]].keys() | opinions[pair[1]].keys()) - {WHOLE_IMAGE}:
                starts = [since.get((reader, concept), math.inf) for reader in pair]
                # It is counted here, and so not among the plain negatives below.
                cells[pair, concept, 3] -= len(times) == 2 and times[0] >= starts[0] and times[1] >= starts[1]
                events = [opinion_on(opinions[reader], concept) for reader in pair]
                states = [
                    event.state
                    for event, start in zip(events, starts, strict=True)
                    if event and event.state in _CLEAR and event.logical_time >= start
                ]
                if len(states) == 2:
                    cells[pair, concept, 2 * _CLEAR.index(states[0]) + _CLEAR.index(states[1])] += 1
    found, confirmations = [], {pair: np.array(times, np.int64).reshape(-1, 2) for pair, times in confirmed_at.items()}
    for pair, concept in sorted({key[:2] for key in cells}):
        both, only_first, only_second, neither = (cells[pair, concept, at] for at in range(4))
        if both or only_first or only_second:
            neither += int((confirmations[pair] >= [since[reader, concept] for reader in pair]).all(axis=1).sum())
            found.append(Agreement(concept, pair, both, only_first, only_second, neither))
    return sorted(found, key=lambda each: -(each.only_first + each.only_second))


def _offered_since(
    images: list[dict[str, dict[int, DecisionEvent]]], created_at: list[int]
) -> dict[tuple[str, int], int]:
    """By reader and concept, the logical time from which the reader's confirmations speak of the concept.

    A concept that a reader never had in a row or typed has no entry. One that came into the project after the reader
    began counts from their first decision on it.
    """
    first: dict[tuple[str, int], int] = {}
    began: dict[str, int] = {}
    for opinions in images:
        for reader, own in opinions.items():
            for concept, event in own.items():
                first[reader, concept] = min(event.logical_time, first.get((reader, concept), event.logical_time))
                began[reader] = min(event.logical_time, began.get(reader, event.logical_time))
    return {key: time if created_at[key[1]] > began[key[0]] else 0 for key, time in first.items() if key[1] >= 0}
