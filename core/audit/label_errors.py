"""Labels that the detector, which had not seen them, finds hard to believe."""

from dataclasses import dataclass

import numpy as np

from core.blocks import in_blocks
from core.labels import Truth
from core.scores import Scores

_LEAST_CHANCE = 1e-5


@dataclass(frozen=True)
class Suspect:
    """`odds` say how much likelier the image's labels are with one mistake than with none."""

    image: int
    concept: int
    is_labelled: bool
    score: float
    odds: float


def rank_suspects(scores: Scores, truth: Truth, images: np.ndarray, most: int | None = None) -> list[Suspect]:
    """Each fully labelled image with its most doubtful concept, the most doubtful image first.

    A rare concept always has a low score, so a low score alone says little. What counts is how it compares with the
    chance that a slip would have picked that concept: taken as half by frequency, and half blind.
    """
    if not len(images):
        return []
    positives = truth.present[images][:, scores.concepts].sum(axis=0)
    slips = ((positives / max(positives.sum(), 1) + 1 / len(positives)) / 2).astype(np.float32)
    labels_an_image = np.float32(max(positives.sum() / len(images), 1))
    found = []
    for block in in_blocks(images):
        present, known = truth.of(block).of_concepts(scores.concepts).dense(np.arange(len(block)))
        values = scores.rows(block)
        chance = np.clip(values, _LEAST_CHANCE, 0.99)
        odds = np.where(present, slips * (1 - chance) / chance, chance / (1 - chance) / (4 * labels_an_image)) * known
        worst = np.arange(len(block)), odds.argmax(axis=1)
        found.append((block, scores.concepts[worst[1]], present[worst], values[worst], odds.sum(axis=1)))
    columns = [np.concatenate(column) for column in zip(*found, strict=True)]
    order = np.argsort(-columns[-1], kind="stable")[:most]
    return list(map(Suspect, *(column[order].tolist() for column in columns)))
