"""Deciding one concept on many images."""

from collections.abc import Mapping

import numpy as np

from ccd.domain.labels import State, Truth
from ccd.domain.review import BulkEdit, Decision, Edit, Status
from ccd.domain.runs import Run

# With no error among these, the error rate is under 5% with 95% confidence.
SAMPLE_SIZE = 60


def undecided_for(
    concept: int, scores: np.ndarray, truth: Truth, statuses: np.ndarray, among: np.ndarray
) -> np.ndarray:
    """Of the mask `among`, the images with a score for the concept and no label or decision on it, strongest first."""
    marked = (truth.present + truth.absent + truth.unsure)[:, [concept]].toarray()[:, 0]
    is_open = ~marked & ~truth.complete & (statuses != Status.CONFIRMED)
    images = np.flatnonzero(among & ~np.isnan(scores) & is_open[: len(scores)])  # images may have been added since
    return images[np.argsort(-scores[images], kind="stable")]


def bulk_edit(run: Run, concept: int, scores: np.ndarray, states: Mapping[int, State], seen: bool = True) -> BulkEdit:
    cutoff = run.thresholds.cutoffs(np.array([concept]))[0]
    decisions = {
        at: Decision(concept, state, float(scores[at]), bool(scores[at] >= cutoff)) for at, state in states.items()
    }
    parts = tuple(Edit(image, (decision,), None, run.record.run) for image, decision in decisions.items())
    return BulkEdit(parts, "bulk" if seen else "unseen")


def most_errors_left(errors: int, sample: int, population: int) -> int:
    """With 95% confidence, at most so many of the images outside a random sample are wrong."""
    from scipy.special import gammaln  # not needed to start the window

    def log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    wrong, seen = np.arange(errors, errors + population - sample + 1)[:, None], np.arange(errors + 1)
    ways = log_choose(wrong, seen) + log_choose(population - wrong, sample - seen) - log_choose(population, sample)
    return int(np.flatnonzero(np.exp(ways).sum(axis=1) > 0.05)[-1])
