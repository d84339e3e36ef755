"""Finding planted copies, wrong labels and omissions in a trained project. Needs the `peers` extra.

python -m tests.benchmarks.planted_faults PROJECT [copies | labels]
"""

import shutil
import sys
import tempfile
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from cleanlab.multilabel_classification.rank import get_label_quality_scores
from PIL import Image
from sklearn.metrics import average_precision_score

from ccd.analysis.audit.duplicates import find_duplicates
from ccd.analysis.audit.label_errors import rank_suspects
from ccd.base.progress import Progress
from ccd.domain.scores import Scores
from ccd.models.heads.ridge import RidgeSettings, fit_ridge
from ccd.models.run_logger import RunLogger
from ccd.models.runtime import Runtime
from ccd.models.training_data import Dataset
from ccd.services.features import context_of, run_features
from ccd.services.importing.create import create_project
from ccd.storage.project import Project
from tests.support import truth_of

COPIES, SEEDS = 300, 3


def copies(project, scratch):
    random, source = np.random.default_rng(0), shutil.copytree(project.source, scratch / "source")
    planted = set()
    for image in random.permutation(len(project.images))[:COPIES]:
        with Image.open(project.image_path(image)) as picture:
            size = [round(side * scale) for scale in [random.uniform(0.5, 1.5)] for side in picture.size]
            copy = picture.resize(size, Image.Resampling(random.choice([1, 2, 3])))
            copy.save(source / f"copy {image}.jpg", quality=int(random.integers(40, 95)))
        planted.add(frozenset([project.images.paths[image], f"copy {image}.jpg"]))
    create_project(scratch / "project", source, None, Progress())
    with Project(scratch / "project") as larger:
        groups = find_duplicates(context_of(larger, Progress(), 0))
        found = {
            frozenset(larger.images.paths[at] for at in pair) for g in groups for pair in combinations(g.images, 2)
        }
    hits = len(found & planted)
    own = find_duplicates(context_of(project, Progress(), 0))
    called, before = (sum(len(group.images) - 1 for group in each) for each in (groups, own))
    print(f"copies: recall {hits / len(planted):.3f}, precision {hits / (called - before):.3f}")
    print(f"  {before} are found before planting. With those counted as wrong, precision is {hits / called:.3f}")


def add(labels, own, positives, random, power=1):
    chances = positives**power * ~own
    labels[random.choice(len(chances), p=chances / chances.sum())] = True


def omit(labels, own, positives, random, rarest=False):
    if len(concepts := np.flatnonzero(own)):
        labels[concepts[positives[concepts].argmin()] if rarest else random.choice(concepts)] = False


# Each fault is a list of changes to one image's labels. A label picked at random is most often of a common concept.
FAULTS = {
    "a concept added by frequency": [add],
    "a concept added blindly": [partial(add, power=0)],
    "a concept swapped in by frequency": [omit, add],
    "a label omitted at random": [omit],
    "the rarest label omitted": [partial(omit, rarest=True)],
}


def spoilt(clean, faults, random):
    present, positives = clean.copy(), clean.sum(axis=0)
    for row in np.flatnonzero(random.random(len(clean)) < 0.05):
        for change in faults[random.integers(len(faults))]:
            change(present[row], clean[row], positives, random)
    return present


def wrong_labels(project, scratch):
    """The head is fitted again on the spoilt labels, and both rankings get its out-of-fold scores.

    The set's own mistakes count against both. The audit's constants were chosen on seeds from 100 up.
    """
    truth, features = project.truth(), run_features(project, None, Progress())
    images = np.flatnonzero(truth.complete)
    clean, groups, rows = truth.present[images].toarray(), project.groups()[images], np.arange(len(images))
    clean = clean[:, clean.sum(axis=0) >= 2]

    def audited(present):
        dataset = Dataset(images, truth_of(present), groups)
        values = fit_ridge(RidgeSettings(), features, dataset, Runtime(RunLogger(Progress()), 0, scratch))[1]
        odds, is_listed = np.zeros(len(rows)), np.zeros(len(rows), bool)
        for suspect in rank_suspects(Scores(values, rows, np.arange(values.shape[1])), dataset.truth, rows):
            odds[suspect.image], is_listed[suspect.image] = suspect.odds, suspect.is_likely
        return values, odds, is_listed

    print(f"with nothing planted, {audited(clean)[2].sum():,} of {len(rows):,} images are listed")
    kinds = {name: [changes] for name, changes in FAULTS.items()} | {"all five mixed": list(FAULTS.values())}
    for name, faults in kinds.items():
        results = []
        for seed in range(SEEDS):
            present = spoilt(clean, faults, np.random.default_rng(seed))
            is_spoilt, lists = (present != clean).any(axis=1), [np.flatnonzero(row).tolist() for row in present]
            values, odds, is_listed = audited(present)
            theirs = [-get_label_quality_scores(lists, values, adjust_pred_probs=adjust) for adjust in (False, True)]
            precisions = [average_precision_score(is_spoilt, ranking) for ranking in (odds, *theirs)]
            results.append([*precisions, is_listed[is_spoilt].mean(), is_listed.sum()])
        line = "{}: average precision {:.3f}; cleanlab's {:.3f}, adjusted {:.3f}; {:.0%} are in our list of {:.0f}"
        print(line.format(name, *np.mean(results, axis=0)), flush=True)


if __name__ == "__main__":
    with Project(Path(sys.argv[1])) as opened, tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[2:] or ["copies", "labels"]:
            {"copies": copies, "labels": wrong_labels}[part](opened, Path(folder))
