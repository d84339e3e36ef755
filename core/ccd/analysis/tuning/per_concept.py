"""A threshold for each concept, searched on the overall score and shrunk toward the global one.

Each candidate threshold is weighed by exp(its gain in F1), times a bell around the global threshold in log-odds, and
the weighted mean is taken. Many images make the gains sharp, and the bell irrelevant; with few, the bell decides.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit, softmax

from ccd.domain.cross_fit import FOLDS
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.metrics import Counts
from ccd.domain.threshold_evaluator import ThresholdEvaluator, at_or_above, gains, worths
from ccd.domain.thresholds import LEVELS, NEVER, Thresholds

_CANDIDATES = np.unique(np.rint(LEVELS * expit(np.arange(-5.6, 6.5, 0.2))).astype(int))
# The bell's deviations in log-odds, among which cross-validation chooses.
_SPREADS = (0.3, 0.8, 2.0)
# One typical hit or false alarm changes a candidate's weight by about exp(this).
_SHARPNESS = 0.7
# Concepts interact through each image's F1, so all are searched again given the others' new thresholds.
_ROUNDS = 3


class ConceptSearch:
    """All fits share one pass over the scores: each cell is filed under its concept, candidate and fold."""

    def __init__(
        self, evaluation_set: EvaluationSet, fixed: Thresholds, folds: np.ndarray, global_levels: list[int]
    ) -> None:
        self.concepts = np.array([concept for concept in evaluation_set.rows if concept not in fixed.rules], np.int64)
        self._folds = folds
        self._candidates = np.union1d(_CANDIDATES, global_levels)
        self._log_odds = logit(self._candidates / LEVELS)
        self._fixed = ThresholdEvaluator(evaluation_set, Thresholds(NEVER, fixed.rules)).counts
        self._shape = len(self.concepts), len(self._candidates), FOLDS
        slots = (np.searchsorted(self._candidates, np.arange(NEVER), "right") - 1).astype(np.int32)

        def filed(only_positives: bool) -> csr_array:
            blocks = [(np.zeros(1, np.int64), np.empty(0, np.int32))]
            for concept in self.concepts.tolist():
                row = evaluation_set.rows[concept]
                levels = evaluation_set.levels[row]
                images = (
                    evaluation_set.positives(row) if only_positives else np.flatnonzero(levels >= self._candidates[0])
                )
                images = images[levels[images] >= self._candidates[0]]
                places = (slots[levels[images]] * FOLDS + folds[images]).astype(np.int16)
                sizes = np.bincount(places, minlength=len(self._candidates) * FOLDS)
                blocks.append((sizes, images[np.argsort(places, kind="stable")].astype(np.int32)))
            sizes, images = map(np.concatenate, zip(*blocks, strict=True))
            cells = np.ones(len(images), np.float32), images, np.cumsum(sizes, dtype=np.int32)
            return csr_array(cells, shape=(len(sizes) - 1, len(folds)))

        self._cells, self._positives = filed(False), filed(True)

    def fit(self, overall: int, without_fold: int = -1) -> tuple[np.ndarray, np.ndarray]:
        """Each concept's level, and each image's F1 under them. The images of `without_fold` have no say."""
        home = int(np.searchsorted(self._candidates, overall))
        chosen, used = np.full(len(self.concepts), home), np.arange(FOLDS) != without_fold
        for _ in range(_ROUNDS):
            earlier, chosen = chosen, self._choose(self._gain_curves(chosen, home, used), home)
            if (chosen == earlier).all():
                break
        return self._candidates[chosen], self._counts(chosen).f1()

    def _is_suggested(self, chosen: np.ndarray) -> np.ndarray:
        return np.broadcast_to((np.arange(len(self._candidates)) >= chosen[:, None])[..., None], self._shape).ravel()

    def _counts(self, chosen: np.ndarray) -> Counts:
        suggested = self._is_suggested(chosen).astype(np.float32)
        hits, predicted, true = self._fixed
        return Counts(hits + suggested @ self._positives, predicted + suggested @ self._cells, true)

    def _gain_curves(self, chosen: np.ndarray, home: int, used: np.ndarray) -> np.ndarray:
        """folds × concepts × candidates: the gain over the global threshold, in units of one typical cell."""
        counts, suggested = self._counts(chosen), self._is_suggested(chosen)
        changes = gains(counts).astype(np.float32), worths(counts).astype(np.float32)
        if_added, as_it_is = (self._cells @ wrong + self._positives @ (right - wrong) for wrong, right in changes)
        curves = at_or_above(np.where(suggested, as_it_is, if_added).reshape(self._shape), axis=1)
        unit = np.abs(changes[0][:, used[self._folds]]).mean()
        return np.moveaxis(curves - curves[:, [home]], 2, 0)[used] / unit

    def _choose(self, curves: np.ndarray, home: int) -> np.ndarray:
        """The bell's width, and whether each concept moves at all, go by what a fold gains from the others' choice."""
        total = curves.sum(axis=0)

        def held_out_gains(spread: float) -> np.ndarray:
            picks = self._shrunk(total - curves, home, spread)
            return np.take_along_axis(curves, picks[..., None], axis=2)[..., 0].sum(axis=0)

        spread, gain = max(((each, held_out_gains(each)) for each in _SPREADS), key=lambda pair: pair[1].sum())
        # Among many concepts some always gain by luck, so together they must gain clearly.
        if gain.sum() <= np.linalg.norm(gain):
            return np.full(len(total), home)
        return np.where(gain > 0, self._shrunk(total, home, spread), home)

    def _shrunk(self, curves: np.ndarray, home: int, spread: float) -> np.ndarray:
        odds = self._log_odds.astype(np.float32)
        bell = np.log(np.gradient(odds)) - np.square((odds - odds[home]) / spread) / 2
        mean = softmax(_SHARPNESS * curves + bell, axis=-1) @ odds
        return np.searchsorted((odds[1:] + odds[:-1]) / 2, mean)
