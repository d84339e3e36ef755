"""How well thresholds tuned on one half of a project's labelled images do on the other, over 20 random splits.

python -m tests.benchmarks.tuning PROJECT RUN...

It uses what the product does: validation images, and training images where their scores are out-of-fold.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from ccd.analysis.tuning.methods import Method, tune
from ccd.base.progress import Progress
from ccd.domain.evaluation_set import EvaluationSet, evaluation_images
from ccd.domain.metrics import Counts
from ccd.domain.scores import Scores
from ccd.domain.threshold_evaluator import ThresholdEvaluator
from ccd.domain.thresholds import Thresholds
from ccd.storage.project import Project
from tests.analysis.test_tuning import held_out_f1

SPLITS, SHIFT = 20, 1.5


def by_expected_f1(scores, truth, seen, unseen):
    """Each image gets the list of the highest expected F1, from 400 draws of its concepts. One offset is tuned."""
    random = np.random.default_rng(0)
    unmodelled = (truth.present[seen].sum() - truth.present[seen][:, scores.concepts].sum()) / len(seen)

    def f1(images, offset):
        values = scores.rows(images)
        top = np.argsort(-values, axis=1)[:, :16]
        chances = np.take_along_axis(values, top, axis=1)
        rest = values.sum(axis=1) - chances.sum(axis=1) + unmodelled
        drawn = random.random((400, *top.shape), np.float32) < expit(logit(chances) + offset)
        sizes = drawn.sum(axis=2) + random.poisson(rest, (400, len(rest)))
        lengths = (drawn.cumsum(axis=2) / (np.arange(1, 17) + sizes[..., None])).mean(axis=0).argmax(axis=1) + 1
        right = np.take_along_axis(truth.present[images][:, scores.concepts].toarray(), top, axis=1)
        hits = (right & (np.arange(16) < lengths[:, None])).sum(axis=1)
        return Counts(hits, lengths, truth.present[images].sum(axis=1)).f1().mean()

    return f1(unseen, max((-0.4, 0, 0.4), key=lambda offset: f1(seen, offset)))


def one_split(scores, truth, images, groups, seed):
    random = np.random.default_rng(seed)
    is_seen = (random.random(groups.max() + 1) < 0.5)[groups[images]]
    seen, unseen = images[is_seen], images[~is_seen]
    shifts = SHIFT * random.standard_normal(len(scores.concepts))
    shifted = Scores(expit(logit(scores.values) + shifts).astype(np.float32), scores.images, scores.concepts)
    figures = {"by expected F1": by_expected_f1(scores, truth, seen, unseen)}
    for prefix, values in (("", scores), ("shifted, ", shifted)):
        tuning, judging = EvaluationSet.of(values, truth, seen), EvaluationSet.of(values, truth, unseen)
        for method in (Method.GLOBAL, Method.PER_CONCEPT):
            thresholds = tune(tuning, Thresholds(500), groups[seen], method, Progress())
            figures[prefix + method] = f1 = ThresholdEvaluator(judging, thresholds).f1
            figures[f"{prefix}{method}, error of the held-out estimate"] = held_out_f1(tuning, thresholds) - f1
    return figures


def main(folder, names):
    with Project(folder) as project:
        truth, groups = project.truth(), project.groups()
        for run in map(project.runs.load, names):
            images = evaluation_images(run.scores, truth, project.images.splits, run.record.out_of_fold)
            splits = [one_split(run.scores, truth, images, groups, seed) for seed in range(SPLITS)]
            mean = {name: np.mean([split[name] for split in splits]) for name in splits[0]}
            print(f"{run.record.run}, {len(images):,} images", *(f"  {n}: {v:.4f}" for n, v in mean.items()), sep="\n")
            won = (mean["shifted, per-concept"] - mean["shifted, global"]) / (mean["global"] - mean["shifted, global"])
            print(f"  won back of the shift's loss: {won:.0%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
