"""Finding planted copies and wrong labels in a trained project. Needs the `peers` extra.

python -m tests.benchmarks.planted_faults PROJECT
"""

import shutil
import sys
import tempfile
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
from ccd.models.context import ModelContext
from ccd.models.heads.ridge import fit_ridge
from ccd.models.recipe import RidgeSettings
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


def wrong_labels(project, scratch):
    """The head is fitted again on the spoilt labels, and both rankings get its out-of-fold scores."""
    truth, features = project.truth(), run_features(project, None, Progress())
    images = np.flatnonzero(truth.complete)
    clean = truth.present[images].toarray()
    clean = clean[:, clean.sum(axis=0) >= 2]
    ways = {"added by frequency": (1, False), "added blindly": (0, False), "swapped in by frequency": (1, True)}
    for name, (power, swaps) in ways.items():
        results = []
        for seed in range(SEEDS):
            random, present = np.random.default_rng(seed), clean.copy()
            is_spoilt = random.random(len(images)) < 0.05
            for row in np.flatnonzero(is_spoilt):
                chances = clean.sum(axis=0) ** power * ~clean[row]
                if swaps and clean[row].any():
                    present[row, random.choice(np.flatnonzero(clean[row]))] = False
                present[row, random.choice(len(chances), p=chances / chances.sum())] = True
            dataset = Dataset(images, truth_of(present), project.groups()[images])
            values = fit_ridge(
                RidgeSettings(), features, dataset, ModelContext(scratch, [], [], scratch, Progress(), 0)
            )[1]
            rows, ours = np.arange(len(images)), np.zeros(len(images))
            for suspect in rank_suspects(Scores(values, rows, np.arange(values.shape[1])), dataset.truth, rows):
                ours[suspect.image] = suspect.odds
            theirs = -get_label_quality_scores([np.flatnonzero(row).tolist() for row in present], values)
            results.append([average_precision_score(is_spoilt, ranking) for ranking in (ours, theirs)])
        print("a concept {}: average precision {:.3f}, cleanlab's {:.3f}".format(name, *np.mean(results, axis=0)))


if __name__ == "__main__":
    with Project(Path(sys.argv[1])) as opened, tempfile.TemporaryDirectory() as folder:
        copies(opened, Path(folder))
        wrong_labels(opened, Path(folder))
