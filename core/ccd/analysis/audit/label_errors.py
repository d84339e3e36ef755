"""Labels that are probably wrong, and labels that are probably missing.

Each label is a true state seen through noise. The rates of omissions and of false labels are estimated from the data,
and Bayes' rule then gives each label's odds of being a mistake. There are two sources of evidence:

- A model of the true state from the score and the image's other labels. It is the sharper, and sets the order.
- The score alone, for concepts that the detector has mastered. It finds mistakes that come together and so vouch for
  each other, such as a modality that was left out along with its sequence.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.special import logit

from ccd.analysis.audit.noise_model import Cells, NoiseModel, NoiseRates
from ccd.analysis.audit.plateaus import Plateaus
from ccd.base.blocks import in_blocks
from ccd.domain.labels import Truth
from ccd.domain.scores import Scores

_LIKELY_ODDS = 0.5
_MOST_IMAGES_FITTED, _MOST_CELLS_FITTED = 8_000, 20_000_000
_COMMON_SHARE, _FEWEST_IF_COMMON, _MOST_COMMON, _MOST_OTHERS = 0.005, 5, 64, 6
_LEAST_SCORE_IF_MISSING = 0.05
# Priors: the share of true labels that are omitted, and false labels per image. Half of those are picked by frequency.
_OMITTED, _FALSE_PER_IMAGE = 0.02, 0.01
# The model explains some mistakes away, so its rates are kept above these, and above a share of those on plateaus.
_LEAST_OMITTED, _LEAST_FALSE_PER_IMAGE, _PLATEAU_SHARE = 0.01, 0.02, 0.5
# The score alone cannot tell a mistake from a blind spot of the detector, so it adds no more than these odds.
_PLATEAU_ODDS, _MOST_SWAP_ODDS = 0.05, 0.35
# A false label and an omission meet on one image this much more often than by chance: one took the other's place.
_SWAP_FACTOR = 10


@dataclass(frozen=True)
class Suspect:
    """An image's most doubtful concept. `odds` estimate the odds that any of the image's labels is a mistake."""

    image: int
    concept: int
    is_labelled: bool
    score: float
    odds: float
    is_likely: bool
    """Whether it is worth a reader's time."""


@dataclass(frozen=True)
class _Block:
    """Arrays of shape (images, concepts)."""

    present: np.ndarray
    known: np.ndarray
    scores: np.ndarray


def _indicators(columns: np.ndarray, width: int, values: float | np.ndarray = 1.0) -> csr_array:
    count = len(columns)
    return csr_array((np.ones(count) * values, columns, np.arange(count + 1)), (count, width))


class _Predictors:
    """Each common concept has a group and coefficients of its own. The rare concepts share the last group."""

    def __init__(self, present: np.ndarray) -> None:
        positives = present.sum(axis=0)
        commonest = np.argsort(-positives, kind="stable")[:_MOST_COMMON]
        self._common = commonest[positives[commonest] >= max(_COMMON_SHARE * len(present), _FEWEST_IF_COMMON)]
        self.groups = np.full(len(positives), len(self._common))
        self.groups[self._common] = np.arange(len(self._common))
        self.is_common = self.groups < len(self._common)

    def cells(self, block: _Block, rows: np.ndarray, columns: np.ndarray) -> Cells:
        groups, is_rare, count = self.groups[columns], (~self.is_common[columns]).astype(int), len(self._common)
        offsets = logit(np.clip(block.scores[rows, columns].astype(float), 1e-5, 1 - 1e-4))
        is_labelled = block.present[rows, columns]
        intercepts = [_indicators(is_rare, 2), _indicators(groups, count + 1, 0.5)]
        slopes = [_indicators(is_rare, 2, 0.5 * offsets), _indicators(groups, count + 1, 0.3 * offsets)]
        # A label that nobody has given must not count as absent, so its score stands in for it.
        labels = block.present | (~block.known & (block.scores > 0.5))
        common = csr_array(labels[:, self._common])
        sizes = np.column_stack([common.sum(axis=1), labels.sum(axis=1) - common.sum(axis=1)])
        # An image seldom has more, or fewer, than its share of common concepts, or of rare ones.
        others = 2 * np.minimum(sizes[rows, is_rare] - is_labelled, _MOST_OTHERS) + is_rare
        # Some concepts exclude each other, as two modalities do, and some imply others.
        beside = common[rows]
        own = np.repeat(groups, np.diff(beside.indptr))
        pairs = csr_array(
            (1.0 * (beside.indices != own), own * count + beside.indices, beside.indptr),
            (len(rows), (count + 1) * count),
        )
        predictors = [*intercepts, *slopes, _indicators(others, 2 * (_MOST_OTHERS + 1)), pairs]
        return Cells(columns, is_labelled, offsets, hstack(predictors, format="csr"))


class _ErrorModel:
    def __init__(self, block: _Block) -> None:
        self._predictors = predictors = _Predictors(block.present)
        # Most cells are plain negatives, so a weighted sample stands for them.
        kept = np.clip(5 * block.scores, np.where(predictors.is_common, 0.1, 0.003).astype(np.float32), 1)
        kept[block.present] = 1
        rows, columns = np.nonzero(block.known & (np.random.default_rng(0).random(kept.shape, np.float32) < kept))
        positives = block.present.sum(axis=0)
        picked = (positives / max(positives.sum(), 1) + 1 / len(positives)) / 2
        # Of a concept that nearly every image has, few labels can have been omitted.
        absent_share = 1 - positives / (block.known.sum(axis=0) + 1)
        prior = NoiseRates(_OMITTED * np.minimum(2 * absent_share, 1), _FALSE_PER_IMAGE * picked)
        cells = predictors.cells(block, rows, columns)
        self._model = NoiseModel.fit(cells, 1 / kept[rows, columns], prior, predictors.groups)
        self._plateaus = Plateaus.find(block.present, block.known, block.scores)
        fitted, seen = self._model.rates, self._plateaus.rates
        self._rates = NoiseRates(
            np.maximum(fitted.omitted, np.maximum(_LEAST_OMITTED, _PLATEAU_SHARE * seen.omitted)),
            np.maximum(fitted.false, np.maximum(_LEAST_FALSE_PER_IMAGE * picked, _PLATEAU_SHARE * seen.false)),
        )

    def most_doubtful(self, block: _Block) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Returns (row, most doubtful column, odds, is likely) for the rows that have a label or a likely concept."""
        rows, columns = np.nonzero(block.present | (block.known & (block.scores > _LEAST_SCORE_IF_MISSING)))
        cells = self._predictors.cells(block, rows, columns)
        is_labelled, is_common = cells.is_labelled, self._predictors.is_common[columns]

        def swap_odds(odds: np.ndarray) -> np.ndarray:
            return _SWAP_FACTOR * np.bincount(rows, odds * is_labelled) * np.bincount(rows, odds * ~is_labelled)

        odds = self._rates.error_odds(cells, self._model.log_odds(cells))
        swapped = swap_odds(self._rates.error_odds(cells, cells.offsets) * is_common)
        totals = swap_odds(odds) + _MOST_SWAP_ODDS * swapped / (1 + swapped)
        is_plain = self._plateaus.are_mistakes(columns, is_labelled, block.scores[rows, columns])
        odds = np.maximum(odds, _PLATEAU_ODDS * is_plain)
        totals += np.bincount(rows, odds)
        is_likely = (totals >= _LIKELY_ODDS) | (np.bincount(rows, is_plain) > 0)
        # Where one label has taken another's place, the missing one tells the reader more.
        order = np.lexsort((is_labelled, -odds, rows))
        worst = order[np.unique(rows[order], return_index=True)[1]]
        return rows[worst], columns[worst], totals[rows[worst]], is_likely[rows[worst]]


def rank_suspects(scores: Scores, truth: Truth, images: np.ndarray, most_likely: int | None = None) -> list[Suspect]:
    """Returns the images, the most doubtful first. Their scores must not have been fitted on their labels.

    With `most_likely`, only the likely ones, and at most that many. Unsure and unknown cells are never suspects.
    """
    if not len(images):
        return []
    truth = truth.of_concepts(scores.concepts)

    def block_of(chosen: np.ndarray) -> _Block:
        return _Block(*truth.dense(chosen), scores.rows(chosen))

    count = min(_MOST_IMAGES_FITTED, _MOST_CELLS_FITTED // len(scores.concepts))
    model = _ErrorModel(block_of(np.sort(np.random.default_rng(0).permutation(images)[:count])))
    found = []
    for chosen in in_blocks(images):
        block = block_of(chosen)
        rows, columns, *verdicts = model.most_doubtful(block)
        cells = rows, columns
        found.append((chosen[rows], scores.concepts[columns], block.present[cells], block.scores[cells], *verdicts))
    table = [np.concatenate(column) for column in zip(*found, strict=True)]
    *_, odds, is_likely = table
    order = np.argsort(-odds, kind="stable")
    if most_likely is not None:
        order = order[is_likely[order]][:most_likely]
    return list(map(Suspect, *(column[order].tolist() for column in table)))
