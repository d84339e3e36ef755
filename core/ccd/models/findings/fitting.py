"""Fitting the findings head, with scores for the training images that no part of it has seen."""

from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from ccd.base.blocks import in_blocks
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.models.findings.evidence import has_a_place, strongest_and_broad
from ccd.models.findings.examples import FOLDS, Examples, assign_folds
from ccd.models.findings.fusion import MARKED_PRIOR, UNMARKED_PRIOR, base_log_odds, fit_fusion, fuse
from ccd.models.findings.head import HIDDEN_UNITS, IMAGES_AT_ONCE, Committee, FindingsHead, PatchModel
from ccd.models.findings.patches import VIEWS
from ccd.models.findings.rows import Rows
from ccd.models.findings.scorers import Bags, Scorers
from ccd.models.findings.training import Schedule, rarer_class, train

MOST_CONCEPTS, _MOST_DEEP_CONCEPTS = 32, 3
# Of the rarer class. A mark says so much more than a label that fewer will do.
_FEWEST_UNMARKED, _FEWEST_MARKED, _FEWEST_FOR_DEEP = 8, 3, 100
_DEEP_SHARE_UNMARKED, _DEEP_SHARE_MARKED = 0.6, 0.9
# The fusion for a fold is fitted on logits from linear scorers that left out both that fold and the image's own. Plain
# out-of-fold logits have seen its labels, which lifts the AUC of random labels to 0.51.
_PAIRS = np.array(list(combinations(range(FOLDS), 2)))


def fit_findings(
    rows: Rows, examples: Examples, whole: np.ndarray, seed: int, progress: Progress
) -> tuple[FindingsHead, np.ndarray]:
    """Also returns out-of-fold probabilities, in the shape of `whole`: the whole-image head's out-of-fold ones.

    Concepts with too few positives, and those beyond MOST_CONCEPTS, keep their probabilities from `whole`.
    """
    scores = np.array(whole, np.float32)
    wanted = _concepts_by_need(examples, scores)
    if not wanted:
        return FindingsHead.empty(), scores
    folds = assign_folds(examples, seed)
    # Many small products, on a thread for each core, are quicker than sharing out each one.
    with threadpool_limits(1, "blas"):
        patches, by_pair = _train_all(rows, examples, wanted, folds, seed, progress)
        logits, nested, levels = _out_of_fold(patches, by_pair, rows, examples, folds, progress)

    fusions, bases, focal = [], [], []
    for at, concept in enumerate(patches.concepts.tolist()):
        targets, patch, own = examples.targets[:, concept], logits[:, at], scores[:, concept].copy()
        is_marked, base = bool(examples.marks_of(concept)), base_log_odds(targets)
        prior = MARKED_PRIOR if is_marked else UNMARKED_PRIOR
        for fold, held in enumerate(folds == np.arange(FOLDS)[:, None]):
            weights = fit_fusion(prior, base, nested[~held, at, fold], own[~held], targets[~held])
            scores[held, concept] = fuse(weights, base, patch[held], own[held])
        fusions.append(fit_fusion(prior, base, patch, own, targets))
        bases.append(base)
        focal.append(is_marked or has_a_place(levels[:, at], targets))
    return FindingsHead(patches, np.array(fusions), np.array(bases), np.array(focal)), scores


def _concepts_by_need(examples: Examples, whole: np.ndarray) -> list[int]:
    """Returns the concepts to model: marked ones first, then those on which the whole-image head errs most."""
    need = {}
    for concept in np.flatnonzero((examples.targets == 1).sum(axis=0) >= _FEWEST_MARKED).tolist():
        targets, is_marked = examples.targets[:, concept], bool(examples.marks_of(concept))
        if rarer_class(targets) >= (_FEWEST_MARKED if is_marked else _FEWEST_UNMARKED):
            need[concept] = is_marked, float(np.square(whole[:, concept] - targets)[targets >= 0].sum())
    return sorted(need, key=lambda concept: need[concept], reverse=True)[:MOST_CONCEPTS]


def _train_all(
    rows: Rows, examples: Examples, concepts: list[int], folds: np.ndarray, seed: int, progress: Progress
) -> tuple[PatchModel, Scorers]:
    """Also returns a linear scorer for each concept and left-out pair of folds, concept by concept."""
    common = [concept for concept in concepts if rarer_class(examples.targets[:, concept]) >= _FEWEST_FOR_DEEP]
    deep_shares = {
        concept: _DEEP_SHARE_MARKED if len(examples.marks_of(concept)) >= _FEWEST_FOR_DEEP else _DEEP_SHARE_UNMARKED
        for concept in common[:_MOST_DEEP_CONCEPTS]
    }
    outside_fold = folds != np.arange(FOLDS)[:, None]
    outside_pair = outside_fold[_PAIRS].all(axis=1)

    def trained(job: tuple[int, int]) -> Scorers:
        concept, units = job
        random = np.random.default_rng([seed, concept, units])
        schedule = (Schedule.deep if units else Schedule.linear)(examples.targets[:, concept])
        seen = outside_fold if units else np.concatenate([outside_fold, outside_pair])
        return train(Scorers.start(len(seen), units, random), rows, examples, concept, seen, schedule, random)

    jobs = [*((concept, HIDDEN_UNITS) for concept in deep_shares), *((concept, 0) for concept in concepts)]
    progress.begin("Learning where findings lie", len(jobs))
    linear, deep, by_pair = {}, {}, {}
    for (concept, units), scorers in zip(jobs, map_ahead(trained, jobs), strict=True):
        if units:
            deep[concept] = deep_shares[concept], scorers
        else:
            linear[concept] = 1 - deep_shares.get(concept, 0), scorers.take(np.arange(FOLDS))
            by_pair[concept] = scorers.take(FOLDS + np.arange(len(_PAIRS)))
        progress.advance()
    patches = PatchModel(Committee.of(linear, 0), Committee.of(deep, HIDDEN_UNITS))
    return patches, Scorers.stack([by_pair[concept] for concept in sorted(by_pair)])


def _out_of_fold(
    patches: PatchModel, by_pair: Scorers, rows: Rows, examples: Examples, folds: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns three arrays that begin (images, concepts).

    They are the patch logits, those without each other fold as well (..., FOLDS), and `strongest_and_broad` (..., 2).
    """
    logits = np.zeros((len(folds), len(patches.concepts)), np.float32)
    nested = np.zeros((*logits.shape, FOLDS), np.float32)
    levels = np.zeros((*logits.shape, 2), np.float32)

    def score(at: np.ndarray) -> int:
        bags, fold = Bags.of(rows.take(examples.images[at])), folds[at[0]]
        logits[at], alone = patches(bags, patches.concepts, fold)
        pairs, sides = np.nonzero(fold == _PAIRS)
        concepts = np.arange(len(patches.concepts))
        inner = by_pair.take((concepts[:, None] * len(_PAIRS) + pairs).ravel())(bags).logits
        inner = inner.reshape(len(concepts), len(pairs), len(at), VIEWS).mean(axis=3)
        nested[np.ix_(at, concepts, _PAIRS[pairs, 1 - sides])] = inner.transpose(2, 0, 1)
        levels[at] = strongest_and_broad(alone)
        return len(at)

    progress.begin("Scoring the training images", len(folds))
    batches = (at for fold in range(FOLDS) for at in in_blocks(np.flatnonzero(folds == fold), IMAGES_AT_ONCE))
    for count in map_ahead(score, batches):
        progress.advance(count)
    return logits, nested, levels
