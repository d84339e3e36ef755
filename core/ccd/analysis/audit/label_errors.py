"""Labels that the detector, which had not seen them, finds hard to believe."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from ccd.base.blocks import in_blocks
from ccd.domain.labels import Truth
from ccd.domain.scores import Scores

_LEAST_CHANCE = 1e-5
_MOST_TO_LEARN_FROM, _MOST_CELLS = 20_000, 20_000_000
_COMMON_SHARE, _MOST_COMMON, _MOST_OTHERS = 0.005, 256, 8
# A slip picks its concept blindly, or for this share of slips by frequency. A missing label is the less telling fault.
_BY_FREQUENCY, _MISSING_WEIGHT = 0.15, 0.02


@dataclass(frozen=True)
class Suspect:
    """`odds` say how much likelier the image's labels are with one mistake than with none."""

    image: int
    concept: int
    is_labelled: bool
    score: float
    odds: float


class _Company:
    """How an image's other labels change a concept's chance, which the detector cannot know.

    Some concepts exclude each other, as two modalities do; and an image seldom has more than its share of common
    concepts, or of rare ones. Both are learnt as the ratio of labels seen to labels that the scores would expect.
    """

    def __init__(self, present: np.ndarray, values: np.ndarray) -> None:
        positives = present.sum(axis=0)
        self._is_common = positives >= _COMMON_SHARE * len(present)
        self._telling = np.argsort(-positives, kind="stable")[:_MOST_COMMON]
        others = csr_array(present[:, self._telling].T, dtype=np.float32)
        self._exclusion = np.minimum(np.log((others @ present.astype(np.float32) + 3) / (others @ values + 3)), 0)
        self._exclusion[np.arange(len(self._telling)), self._telling] = 0
        self._crowding = np.ones(2 * (_MOST_OTHERS + 1))
        cells = np.nonzero(present | (values > _LEAST_CHANCE))
        chances, crowds = self._of(present, values, cells)
        seen, expected = (np.bincount(crowds, each, len(self._crowding)) + 1 for each in (present[cells], chances))
        self._crowding = seen / expected

    def _of(
        self, present: np.ndarray, values: np.ndarray, cells: tuple[np.ndarray, ...]
    ) -> tuple[np.ndarray, np.ndarray]:
        rows, tiers = cells[0], self._is_common[cells[1]].astype(np.int8)
        common = present[:, self._is_common].sum(axis=1)
        counts = np.column_stack([present.sum(axis=1) - common, common])
        crowds = 2 * np.minimum(counts[rows, tiers] - present[cells], _MOST_OTHERS) + tiers
        excluded = (csr_array(present[:, self._telling], dtype=np.float32) @ self._exclusion)[cells]
        return values[cells] * np.exp(excluded) * self._crowding[crowds], crowds

    def chances(self, present: np.ndarray, values: np.ndarray, cells: tuple[np.ndarray, ...]) -> np.ndarray:
        return np.clip(self._of(present, values, cells)[0], _LEAST_CHANCE, 0.99)


def rank_suspects(scores: Scores, truth: Truth, images: np.ndarray, most: int | None = None) -> list[Suspect]:
    """Fully labelled images, each with its most doubtful concept, the most doubtful image first.

    A rare concept always has a low score, so what counts is how that compares with the chance of a slip picking it.
    """
    if not len(images):
        return []
    truth = truth.of_concepts(scores.concepts)
    sample = images[:: len(images) // min(_MOST_TO_LEARN_FROM, _MOST_CELLS // len(scores.concepts)) + 1]
    company, positives = _Company(truth.dense(sample)[0], scores.rows(sample)), truth.present[images].sum(axis=0)
    slips = _BY_FREQUENCY * positives / max(positives.sum(), 1) + (1 - _BY_FREQUENCY) / len(positives)
    found = []
    for block in in_blocks(images):
        (present, known), values = truth.dense(block), scores.rows(block)
        rows, columns = cells = np.nonzero(present | ((values > 0.5) & known))
        chance = company.chances(present, values, cells)
        odds = np.where(present[cells], slips[columns] * (1 - chance) / chance, _MISSING_WEIGHT * chance / (1 - chance))
        order = np.lexsort((-odds, rows))
        at = order[np.unique(rows[order], return_index=True)[1]]
        worst, total = (rows[at], columns[at]), np.bincount(rows, odds)[rows[at]]
        found.append((block[worst[0]], scores.concepts[worst[1]], present[worst], values[worst], total))
    table = [np.concatenate(column) for column in zip(*found, strict=True)]
    order = np.argsort(-table[-1], kind="stable")[:most]
    return list(map(Suspect, *(column[order].tolist() for column in table)))
