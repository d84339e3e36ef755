"""From a project and a recipe to a finished run."""

import time
from pathlib import Path

import numpy as np

from core.errors import UserError
from core.evaluation import measure
from core.files import staged_file
from core.jobs.progress import Progress
from core.labels import Truth
from core.learning.pretrained import pretrained_features
from core.learning.recipe import Recipe
from core.learning.ridge import fit_ridge
from core.learning.workbench import Examples, Features, Workbench, in_blocks
from core.project.database import now
from core.project.runs import RunRecord, allocate_scores
from core.project.store import Project
from core.splits import Split
from core.text import counted
from core.thresholds import best_threshold


def train(project: Project, recipe: Recipe, progress: Progress) -> RunRecord:
    """Trains on the training split, scores every image, sets the threshold, and makes the run current."""
    started = time.monotonic()
    with project.runs.stage(recipe.name) as (run, folder):
        bench = Workbench.of_project(project, progress, recipe.seed)
        if moved := project.top_up_validation():
            progress.notice(f"Held out {counted(moved, 'image')} for validation.")
        _training_set(project, project.truth(), project.images.readable, recipe)  # refuses before the long part
        features = extract_features(recipe, bench)

        truth = project.truth()  # with whatever was reviewed meanwhile
        usable = np.isin(np.arange(len(project.images)), features.images)
        training, concepts = _training_set(project, truth, usable, recipe)
        head, out_of_fold = fit_ridge(recipe.head, features, training, bench)

        scores = allocate_scores(folder, features.images, concepts)
        progress.begin("Scoring images", len(scores.images))
        for rows in in_blocks(np.arange(len(training))):
            scores.values[np.searchsorted(scores.images, training.images[rows])] = out_of_fold[rows]
            progress.advance(len(rows))
        for images in in_blocks(np.setdiff1d(scores.images, training.images)):
            scores.values[np.searchsorted(scores.images, images)] = head.score(features.take(images))
            progress.advance(len(images))

        progress.begin("Tuning the threshold")
        judged = usable & truth.complete
        threshold = best_threshold(scores, truth, np.flatnonzero(judged & ~project.images.in_split(Split.TEST)))
        validation = np.flatnonzero(judged & project.images.in_split(Split.VALID))
        f1 = measure(scores, threshold, truth, validation).f1 if len(validation) else None
        del scores  # Windows cannot rename a folder while a file in it is mapped

    record = RunRecord(
        run=run,
        detector=recipe.name,
        recipe=recipe.model_dump(),
        finished_at=now(),
        seconds=round(time.monotonic() - started, 2),
        device=bench.device,
        f1=f1,
        training_images=len(training),
        details={"modelled_concepts": len(concepts), "ridge": head.penalty},
    )
    project.runs.register(record, threshold)
    return record


def extract_features(recipe: Recipe, bench: Workbench) -> Features:
    return Features([pretrained_features(settings, bench) for settings in recipe.features])


def write_features(project: Project, recipe: Recipe, target: Path, progress: Progress) -> tuple[int, int]:
    """Writes the arrays `ids` and `features`, and returns the shape of the second."""
    with staged_file(target) as staging, staging.open("wb") as file:
        features = extract_features(recipe, Workbench.of_project(project, progress, recipe.seed))
        images = features.images
        np.savez(file, ids=np.array(project.images.ids)[images], features=features.take(images))
    return len(images), sum(features.widths)


def _training_set(project: Project, truth: Truth, usable: np.ndarray, recipe: Recipe) -> tuple[Examples, np.ndarray]:
    """The examples, and the concepts to model."""
    images = np.flatnonzero(usable & project.images.in_split(Split.TRAIN) & truth.says_anything())
    labels = truth.of(images)
    if labels.complete.sum() < 2:
        raise UserError(
            f"Training needs fully labelled images in the train split, and there are {labels.complete.sum()}. Confirm"
            " some in Review, or make the project from a folder with a label file."
        )
    concepts = np.flatnonzero(labels.present.sum(axis=0) >= recipe.min_positives)
    if not len(concepts):
        raise UserError(f"No concept is on {counted(recipe.min_positives, 'training image')} yet. Label more images.")
    return Examples(images, labels.of_concepts(concepts), project.groups()[images]), concepts
