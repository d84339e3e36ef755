"""Which images train, validate and test, and which must stay together."""

import hashlib
import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from ccd.base.errors import UserError

VALIDATION_SHARE = 0.2
MOST_HELD_OUT = 10_000
# With fewer labelled images than this, all are needed to train.
_FEWEST_TO_SPLIT = 10


class Split(StrEnum):
    TRAIN = "train"
    VALID = "valid"
    TEST = "test"


_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "trainset"], Split.TRAIN),
    **dict.fromkeys(["val", "valid", "validate", "validation", "valset", "validset"], Split.VALID),
    **dict.fromkeys(["test", "testing", "testset"], Split.TEST),
}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_NUMBERED_IN_SPLIT = re.compile(r"(?:^|[_-])(train|valid|val|test)[_-]?[0-9]+$", re.IGNORECASE)


def words_of(name: str) -> list[str]:
    """`ConceptDetectionTraining2018-Concepts` gives concept, detection, training, concepts."""
    return [word.lower() for word in _WORD.findall(name)]


def split_named(names: Sequence[str]) -> Split | None:
    """The split that the last of these folder or file names speaks of. `train_val` names none."""
    for name in reversed(names):
        found = {_SPLIT_WORDS[word] for word in words_of(name) if word in _SPLIT_WORDS}
        if len(found) == 1:
            return found.pop()
    return None


def parse_split(name: str) -> Split:
    if name.lower() not in _SPLIT_WORDS:
        raise UserError(f'There is no split "{name}". Choose train, valid or test.')
    return _SPLIT_WORDS[name.lower()]


def split_in_id(image_id: str) -> Split | None:
    """Only the form `…_valid_12`, so that `stress_test_view` is not taken for a test image."""
    match = _NUMBERED_IN_SPLIT.search(image_id)
    return _SPLIT_WORDS[match[1].lower()] if match else None


def group_images(*keys: Sequence[str | None]) -> np.ndarray:
    """A group number for each image. Images that share any key (patient, study, content) share a group."""
    leader = list(range(len(keys[0])))

    def find(image: int) -> int:
        while leader[image] != image:
            leader[image] = leader[leader[image]]
            image = leader[image]
        return image

    for column in keys:
        first: dict[str, int] = {}
        for image, key in enumerate(column):
            if key and (other := first.setdefault(key, image)) != image:
                leader[find(image)] = find(other)
    return np.array([find(image) for image in range(len(leader))], np.int64)


def hold_out(splits: np.ndarray, labelled: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The training images to move to validation so that it has its share of the labelled ones. Groups move whole."""
    training = splits == Split.TRAIN
    held = int((labelled & (splits == Split.VALID)).sum())
    total = held + int((labelled & training).sum())
    target = min(round(total * VALIDATION_SHARE), MOST_HELD_OUT)
    # Some slack keeps the validation set, and so the comparison of runs, steady while labels trickle in.
    if total < _FEWEST_TO_SPLIT or held >= 0.75 * target:
        return np.array([], np.int64)
    candidates, sizes = np.unique(groups[labelled & training], return_counts=True)
    # A hash, unlike a shuffle, gives the same order on every platform and NumPy version.
    order = sorted(range(len(candidates)), key=lambda at: hashlib.sha256(b"%d" % candidates[at]).digest())
    chosen = []
    for at in order:
        if held < target and held + sizes[at] <= total / 2:
            chosen.append(candidates[at])
            held += sizes[at]
    return np.flatnonzero(training & np.isin(groups, chosen))
