"""Fitting the findings head, with scores for the training images that no part of it has seen."""

import numpy as np
from threadpoolctl import threadpool_limits

from ccd.base.blocks import in_blocks
from ccd.base.parallel import map_ahead
from ccd.base.progress import Progress
from ccd.models.findings.evidence import has_a_place, strongest_and_broad
from ccd.models.findings.examples import FOLDS, Examples, assign_folds
from ccd.models.findings.fusion import MARKED_PRIOR, UNMARKED_PRIOR, base_log_odds, fit_fusion, fuse
from ccd.models.findings.head import HIDDEN_UNITS, IMAGES_AT_ONCE, Committee, FindingsHead, PatchModel
from ccd.models.findings.rows import Rows
from ccd.models.findings.scorers import Bags, Scorers
from ccd.models.findings.training import Schedule, rarer_class, train

MOST_CONCEPTS, _MOST_DEEP_CONCEPTS = 32, 3
# Of the rarer class. A mark says so much more than a label that fewer will do.
_FEWEST_UNMARKED, _FEWEST_MARKED, _FEWEST_FOR_DEEP = 8, 3, 100
_DEEP_SHARE_UNMARKED, _DEEP_SHARE_MARKED = 0.6, 0.9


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
        patches = _train_all(rows, examples, wanted, folds, seed, progress)
        logits, levels = _out_of_fold(patches, rows, examples, folds, progress)

    fusions, bases, focal = [], [], []
    for at, concept in enumerate(patches.concepts.tolist()):
        targets, patch, own = examples.targets[:, concept], logits[:, at], scores[:, concept].copy()
        is_marked, base = bool(examples.marks_of(concept)), base_log_odds(targets)
        prior = MARKED_PRIOR if is_marked else UNMARKED_PRIOR
        for held in folds == np.arange(FOLDS)[:, None]:
            weights = fit_fusion(prior, base, patch[~held], own[~held], targets[~held])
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
) -> PatchModel:
    common = [concept for concept in concepts if rarer_class(examples.targets[:, concept]) >= _FEWEST_FOR_DEEP]
    deep_shares = {
        concept: _DEEP_SHARE_MARKED if len(examples.marks_of(concept)) >= _FEWEST_FOR_DEEP else _DEEP_SHARE_UNMARKED
        for concept in common[:_MOST_DEEP_CONCEPTS]
    }
    seen = folds != np.arange(FOLDS)[:, None]

    def trained(job: tuple[int, int]) -> Scorers:
        concept, units = job
        random = np.random.default_rng([seed, concept, units])
        schedule = (Schedule.deep if units else Schedule.linear)(examples.targets[:, concept])
        return train(Scorers.start(FOLDS, units, random), rows, examples, concept, seen, schedule, random)

    jobs = [*((concept, HIDDEN_UNITS) for concept in deep_shares), *((concept, 0) for concept in concepts)]
    progress.begin("Learning where findings lie", len(jobs))
    linear, deep = {}, {}
    for (concept, units), scorers in zip(jobs, map_ahead(trained, jobs), strict=True):
        if units:
            deep[concept] = deep_shares[concept], scorers
        else:
            linear[concept] = 1 - deep_shares.get(concept, 0), scorers
        progress.advance()
    return PatchModel(Committee.of(linear, 0), Committee.of(deep, HIDDEN_UNITS))


def _out_of_fold(
    patches: PatchModel, rows: Rows, examples: Examples, folds: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Returns patch logits (images, concepts), and the results of `strongest_and_broad` (images, concepts, 2)."""
    logits = np.zeros((len(folds), len(patches.concepts)), np.float32)
    levels = np.zeros((*logits.shape, 2), np.float32)

    def score(at: np.ndarray) -> int:
        logits[at], alone = patches(Bags.of(rows.take(examples.images[at])), patches.concepts, folds[at[0]])
        levels[at] = strongest_and_broad(alone)
        return len(at)

    progress.begin("Scoring the training images", len(folds))
    batches = (at for fold in range(FOLDS) for at in in_blocks(np.flatnonzero(folds == fold), IMAGES_AT_ONCE))
    for count in map_ahead(score, batches):
        progress.advance(count)
    return logits, levels
