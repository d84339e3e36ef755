"""The splits, and the names by which files and folders speak of them."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

from ccd.base.errors import UserError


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


def split_in_folders(path: str) -> Split | None:
    return _split_of_folder(path.rpartition("/")[0])


@lru_cache(4096)
def _split_of_folder(folder: str) -> Split | None:
    return split_named(folder.split("/"))


def parse_split(name: str) -> Split:
    if name.lower() not in _SPLIT_WORDS:
        raise UserError(f'There is no split "{name}". Choose train, valid or test.')
    return _SPLIT_WORDS[name.lower()]


def split_in_id(image_id: str) -> Split | None:
    """Only the form `…_valid_12`, so that `stress_test_view` is not taken for a test image."""
    match = _NUMBERED_IN_SPLIT.search(image_id)
    return _SPLIT_WORDS[match[1].lower()] if match else None
