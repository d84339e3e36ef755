"""Learning from a reader's latest marks and decisions, quickly enough to do so between two images."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ccd.models.findings.examples import FOLDS, Examples
from ccd.models.findings.fusion import MARKED_PRIOR, base_log_odds
from ccd.models.findings.head import Committee, FindingsHead
from ccd.models.findings.rows import Rows
from ccd.models.findings.scorers import Scorers
from ccd.models.findings.training import Schedule, rarer_class, train

# The steps are shared between the concepts, which bounds the time.
_STEPS, _MOST_STEPS_EACH, _MOST_CONCEPTS = 240, 150, 4
_RECENT_EMPHASIS = 3
# With this many new marks, and no other positives, a concept's fusion is halfway to that of a marked one.
_MARKS_TO_TRUST = 3


def update(head: FindingsHead, rows: Rows, examples: Examples, recent: np.ndarray, seed: int) -> FindingsHead:
    """Returns the head after a short further training of the linear scorers of concepts that have marks.

    `examples` are all labelled images, and `recent` those decided since `head` was fitted. A marked concept that the
    head lacks is added. Scorers then have seen every fold, so the result is for unlabelled images only.
    """
    is_recent = np.isin(examples.images, recent)
    new_marks = _new_marks(examples, is_recent)
    members = head.patches.linear.members
    fitted = dict(zip(head.concepts.tolist(), zip(head.fusion, head.base, head.focal, strict=True), strict=True))
    for concept, count in new_marks.items():
        targets, random = examples.targets[:, concept], np.random.default_rng([seed, concept])
        share, scorers = members.get(concept) or (1, Scorers.start(1, 0, random))
        # The mean of linear scorers is one itself, and takes less time than they would.
        start = Scorers(*(array.mean(axis=0, keepdims=True) for array in scorers.arrays))
        schedule = replace(Schedule.linear(targets), steps=min(_MOST_STEPS_EACH, _STEPS // len(new_marks)))
        seen, emphasis = np.ones((1, len(targets)), bool), np.where(is_recent, _RECENT_EMPHASIS, 1)
        learnt = train(start, rows, examples, concept, seen, schedule, random, emphasis)
        members[concept] = share, learnt.take(np.zeros(FOLDS, int))

        # No out-of-fold scores are at hand to refit the fusion, so it moves toward its prior as the marks add up.
        weights, base, _ = fitted.get(concept) or (MARKED_PRIOR, base_log_odds(targets), True)
        trust = count / ((targets == 1).sum() + _MARKS_TO_TRUST)
        fitted[concept] = weights + trust * (MARKED_PRIOR - weights), base, True
    if not new_marks:
        return head
    fusion, bases, focal = map(np.array, zip(*(fitted[concept] for concept in sorted(fitted)), strict=True))
    return FindingsHead(replace(head.patches, linear=Committee.of(members, 0)), fusion, bases, focal)


def _new_marks(examples: Examples, is_recent: np.ndarray) -> dict[int, int]:
    """Returns the count of recently marked images, for the marked concepts that recent images say most about."""
    counts: Counter[int] = Counter()
    for concept in sorted({mark.concept for mark in examples.marks}):
        targets, marked = examples.targets[:, concept], list(examples.marks_of(concept))
        if marked and rarer_class(targets) and (targets[is_recent] >= 0).any():
            counts[concept] = int(is_recent[marked].sum())
    return dict(counts.most_common(_MOST_CONCEPTS))
