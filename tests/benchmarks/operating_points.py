"""One concept as a screening task: its positives are thinned to 5%, and thresholds are judged on other patients.

python -m tests.benchmarks.operating_points PROJECT CONCEPT

It uses the current run's validation and out-of-fold scores, and prints means over 200 draws.
"""

import sys
from pathlib import Path

import numpy as np

from ccd.analysis.judging import Judge
from ccd.analysis.tuning.curves import ConceptCurves
from ccd.analysis.tuning.methods import quick_thresholds
from ccd.domain.aim import Aim
from ccd.domain.concepts import find_concept
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.scores import Scores
from ccd.storage.project import Project

DRAWS, PREVALENCE = 200, 0.05


def one_draw(scores, truth, images, groups, tuned_on, seed):
    random = np.random.default_rng(seed)
    present = truth.present[images].toarray()[:, 0]
    kept = PREVALENCE / (1 - PREVALENCE) * (~present).sum() / present.sum()
    images = images[~present | (random.random(len(images)) < kept)]
    is_seen = (random.random(groups.max() + 1) < 0.5)[groups[images]]
    seen = EvaluationSet.of(scores, truth, np.sort(random.permutation(images[is_seen])[:tuned_on]))
    unseen = ConceptCurves.of(EvaluationSet.of(scores, truth, images[~is_seen]), 0)
    levels = {aim.value: quick_thresholds(seen, aim, groups[seen.images]).level(0) for aim in Aim}
    levels["raw best F1"] = 1 + np.nan_to_num(ConceptCurves.of(seen, 0).f1[1:-1]).argmax()
    return {name: [unseen.recall[at], unseen.precision[at], unseen.f1[at]] for name, at in levels.items()}


def main(folder, name):
    with Project(folder) as project:
        judge, run, concept = Judge(project), project.runs.load(), find_concept(project.concepts, name)
        images, truth = judge.tuning_images(run, judge.truth, True), judge.truth.of_concepts(np.array([concept]))
        column = np.searchsorted(run.scores.concepts, [concept])
        scores = Scores(run.scores.values[:, column], run.scores.images, np.array([0]))
        for tuned_on in (100, 300, 1200):
            draws = [one_draw(scores, truth, images, judge.groups, tuned_on, seed) for seed in range(DRAWS)]
            for method in draws[0]:
                sensitivity, precision, f1 = np.nanmean([draw[method] for draw in draws], axis=0)
                print(f"{tuned_on}, {method}: sensitivity {sensitivity:.2f}, precision {precision:.2f}, F1 {f1:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
