"""Joining a concept's patch logit and its whole-image probability into one calibrated probability.

It is a logistic regression with three weights: for the patch logit, for the whole-image log-odds, and an offset. Both
inputs are measured from the concept's base rate, so one prior suits all concepts, and decides while positives are few.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

UNMARKED_PRIOR, MARKED_PRIOR = np.array([0.3, 0.7, 0]), np.array([0.8, 0.3, 0])
_PRIOR_DEVIATIONS = np.array([0.3, 0.3, 1])
# A negative weight could only fit noise. The floor keeps some ranking, where an offset alone would be all that varies.
_BOUNDS = [(0, None), (0.05, None), (None, None)]
_SUREST = 1e-6


def base_log_odds(targets: np.ndarray) -> float:
    return float(np.log(((targets == 1).sum() + 0.5) / ((targets == 0).sum() + 0.5)))


def fuse(weights: np.ndarray, base: np.ndarray | float, patch: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Returns probabilities in the shape of `patch`. `weights` is (3,), or (concepts, 3) for a column per concept."""
    return expit(base + (_terms(base, patch, whole) * weights).sum(axis=-1))


def fit_fusion(prior: np.ndarray, base: float, patch: np.ndarray, whole: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Returns one concept's weights, from scores that are out-of-fold."""
    known = targets >= 0
    terms, present = _terms(base, patch[known], whole[known]), targets[known]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, surprise = base + terms @ weights, (weights - prior) / _PRIOR_DEVIATIONS
        value = (np.logaddexp(0, logits) - present * logits).sum() + surprise @ surprise / 2
        return value, (expit(logits) - present) @ terms + surprise / _PRIOR_DEVIATIONS

    return minimize(loss, prior, jac=True, bounds=_BOUNDS).x


def _terms(base: np.ndarray | float, patch: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """The patch logit needs no shift, because it is learnt on batches that are half positive."""
    log_odds = logit(np.clip(whole.astype(np.float64), _SUREST, 1 - _SUREST))
    return np.stack([patch, log_odds - base, np.ones_like(patch)], axis=-1)
