"""Logistic regression on labels that are sometimes omitted and sometimes false."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import expit, logit

# Deviations of the priors on the rates' log-odds: of the shift that all groups share, and of each group's own.
_SHARED_DEVIATION, _GROUP_DEVIATION = 1.0, 0.3
_ITERATIONS = 80


@dataclass(frozen=True)
class Cells:
    """Labels, one for each (image, concept) pair, and what predicts the concept's true state.

    Each coefficient of `predictors` has a standard normal prior, so a column's scale sets how far it may move the
    log-odds from `offsets`.
    """

    concepts: np.ndarray
    is_labelled: np.ndarray
    offsets: np.ndarray
    predictors: csr_array


@dataclass(frozen=True)
class NoiseRates:
    """By concept: the probability that a true label is left out, and that a false one is given."""

    omitted: np.ndarray
    false: np.ndarray

    def error_odds(self, cells: Cells, log_odds: np.ndarray) -> np.ndarray:
        """Returns the odds that each cell's label is a mistake, from the log-odds that its concept is truly there."""
        odds, omitted, false = (
            np.exp(np.clip(log_odds, -30, 30)),
            self.omitted[cells.concepts],
            self.false[cells.concepts],
        )
        return np.where(cells.is_labelled, false / (1 - omitted) / odds, omitted / (1 - false) * odds)


@dataclass(frozen=True)
class NoiseModel:
    coefficients: np.ndarray
    rates: NoiseRates

    @classmethod
    def fit(cls, cells: Cells, weights: np.ndarray, prior: NoiseRates, groups: np.ndarray) -> Self:
        """Returns the maximum a posteriori fit. Concepts with one number in `groups` shift their rates together."""
        width, group_count, labelled = cells.predictors.shape[1], groups.max() + 1, cells.is_labelled
        transposed, cell_groups = cells.predictors.T, groups[cells.concepts]
        prior_logits = logit(np.stack([prior.omitted, prior.false]))
        # The columns' curvatures differ a thousandfold, and L-BFGS needs far fewer steps once they are alike.
        curvatures = 1 + transposed.power(2) @ (weights * expit(cells.offsets) * expit(-cells.offsets))
        scales = np.concatenate([curvatures**-0.5, np.full(2 * (group_count + 1), 0.5)])

        def rates_of(parameters: np.ndarray) -> np.ndarray:
            shifts = parameters[width:].reshape(2, -1)
            return expit(prior_logits + _SHARED_DEVIATION * shifts[:, -1:] + _GROUP_DEVIATION * shifts[:, groups])

        def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = scaled * scales
            omitted, false = (rate[cells.concepts] for rate in rates_of(parameters))
            log_odds = np.clip(cells.offsets + cells.predictors @ parameters[:width], -30, 30)
            chance = expit(log_odds)
            if_true = chance * np.where(labelled, 1 - omitted, omitted)
            likelihood = if_true + (1 - chance) * np.where(labelled, false, 1 - false)
            posterior = if_true / likelihood
            gradient = [transposed @ (weights * (posterior - chance))]
            for by_cell in (posterior * (~labelled - omitted), (1 - posterior) * (labelled - false)):
                by_group = np.bincount(cell_groups, weights * by_cell, group_count)
                gradient += [_GROUP_DEVIATION * by_group, [_SHARED_DEVIATION * by_group.sum()]]
            value = parameters @ parameters / 2 - (weights * np.log(likelihood)).sum()
            return value, (parameters - np.concatenate(gradient)) * scales

        start = np.zeros(len(scales))
        best = scales * minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
        return cls(best[:width], NoiseRates(*rates_of(best)))

    def log_odds(self, cells: Cells) -> np.ndarray:
        """Returns, for each cell, the log-odds that its concept is truly there, without regard to its own label."""
        return cells.offsets + cells.predictors @ self.coefficients
