"""What the patch models learn from: labelled images, their groups, and readers' marks."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

FOLDS = 5


@dataclass(frozen=True)
class Mark:
    """A point, or a box with its top left corner at x, y, in shares of the image. `concept` is a column of targets."""

    image: int
    concept: int
    x: float
    y: float
    width: float = 0
    height: float = 0


@dataclass(frozen=True)
class Examples:
    """`targets` is int8 (images, concepts): 1 for present, 0 for absent and −1 for unknown."""

    images: np.ndarray
    targets: np.ndarray
    groups: np.ndarray
    marks: Sequence[Mark] = ()

    def marks_of(self, concept: int) -> dict[int, list[Mark]]:
        """Returns marks by position in `images`. Those on an image where the concept is not present are left out."""
        return self._marks_by_concept.get(concept, {})

    @cached_property
    def _marks_by_concept(self) -> dict[int, dict[int, list[Mark]]]:
        marked = np.flatnonzero(np.isin(self.images, [mark.image for mark in self.marks]))
        positions = dict(zip(self.images[marked].tolist(), marked.tolist(), strict=True))
        found: dict[int, dict[int, list[Mark]]] = defaultdict(dict)
        for mark in self.marks:
            if (at := positions.get(mark.image)) is not None and self.targets[at, mark.concept] == 1:
                found[mark.concept].setdefault(at, []).append(mark)
        return found


def assign_folds(examples: Examples, seed: int) -> np.ndarray:
    """Returns each image's fold. Groups stay whole, and are dealt out in the order of their rarest concept."""
    groups, group_of = np.unique(examples.groups, return_inverse=True)
    images, concepts = np.nonzero(examples.targets == 1)
    counts = np.bincount(concepts, minlength=examples.targets.shape[1])
    rarest = np.full(len(groups), len(counts))
    np.minimum.at(rarest, group_of[images], counts.argsort(kind="stable").argsort()[concepts])
    order = np.lexsort((np.random.default_rng(seed).random(len(groups)), rarest))
    return order.argsort()[group_of] % FOLDS
