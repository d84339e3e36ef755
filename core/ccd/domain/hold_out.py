"""Each image's split, from what the data gives and from its group. The order of the images does not matter."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ccd.domain.splits import Split

VALIDATION_SHARE = 0.2
MOST_HELD_OUT = 10_000
# With fewer labelled images than this, all are needed to train.
_FEWEST_TO_SPLIT = 10
# Validation images that are there already are enough if they reach this much of the share.
_NEARLY_ENOUGH = 0.75


class SplitSource(StrEnum):
    GIVEN = "given"
    """By a table, a folder or the id."""
    HELD = "held"
    """Given as train, and held out for validation."""
    CHOSEN = "chosen"
    """Nothing gave one."""
    KEPT = "kept"
    """Stored by format 1, which did not record where it came from."""


@dataclass(frozen=True, eq=False)
class SplitInputs:
    """Arrays of shape (images,).

    `given` is a split, or empty. `is_labelled` marks the fully labelled images, and `can_judge` those of them whose
    labels owe nothing to suggestions. Groups are held out in the order of their least `draws`, which are even in 0 to
    255, and then of their least `digests`.
    """

    given: np.ndarray
    is_kept: np.ndarray
    groups: np.ndarray
    draws: np.ndarray
    digests: np.ndarray
    is_labelled: np.ndarray
    can_judge: np.ndarray

    def with_group(self, images: np.ndarray) -> np.ndarray:
        """Widens a mask to whole groups."""
        return np.isin(self.groups, self.groups[images])


def assign_splits(inputs: SplitInputs, holds_out: bool) -> np.ndarray:
    """Returns each image's split. One that was given none follows its group. Only the hold-out overrides `train`."""
    is_free = inputs.given == ""
    splits = np.where(is_free, Split.TRAIN.value, inputs.given).astype("U5")
    for split in (Split.VALID, Split.TEST):
        splits[is_free & inputs.with_group(inputs.given == split)] = split
    if holds_out:
        held_earlier = inputs.with_group(inputs.is_kept & (splits == Split.VALID))
        splits[held_earlier & ~inputs.is_kept & (splits == Split.TRAIN)] = Split.VALID
        splits[_hold_out(inputs, splits)] = Split.VALID
    return splits


def _hold_out(inputs: SplitInputs, splits: np.ndarray) -> np.ndarray:
    """The mask of the training groups that give validation its share.

    The share counts groups, so that more images of the same patients move nobody.
    """
    labelled, judging = inputs.is_labelled & (splits != Split.TEST), inputs.can_judge & (splits == Split.VALID)
    total, held = int(labelled.sum()), int(judging.sum())
    if total < _FEWEST_TO_SPLIT or held >= _NEARLY_ENOUGH * min(round(total * VALIDATION_SHARE), MOST_HELD_OUT):
        return np.zeros(len(splits), bool)
    groups = inputs.groups
    wanted = max(round(len(np.unique(groups[labelled])) * VALIDATION_SHARE), 1) - len(np.unique(groups[judging]))
    images = np.flatnonzero(inputs.with_group(inputs.can_judge) & ~inputs.with_group(splits != Split.TRAIN))
    in_order = groups[images[np.lexsort((inputs.digests[images], inputs.draws[images]))]]
    sizes, chosen = np.bincount(groups, labelled), list[int]()
    for group in dict.fromkeys(in_order.tolist()):
        if len(chosen) >= wanted or held >= MOST_HELD_OUT:
            break
        if held + sizes[group] <= total / 2:
            chosen.append(group)
            held += sizes[group]
    return np.isin(groups, chosen)
