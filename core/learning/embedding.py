"""A project's feature vectors, from a run or from an extractor that has nothing to learn."""

from pathlib import Path

import numpy as np

from core.errors import UserError
from core.files import staged_file
from core.jobs.progress import Progress
from core.learning.detector import load_detector
from core.learning.extractors.extractor import Extractor
from core.learning.recipe import AnyRecipe, Recipe, Trained
from core.learning.workbench import Features, Workbench
from core.project.cache import CachedRows
from core.project.runs import DETECTOR_FOLDER
from core.project.store import Project
from core.scores import positions_in


def run_features(project: Project, run_id: str | None, progress: Progress) -> Features:
    """Where only scores were imported, those serve as the features."""
    run = project.runs.load(run_id)
    folder = project.runs.folder / run.record.run / DETECTOR_FOLDER
    if not folder.is_dir():
        return Features(
            [CachedRows(run.scores.values, positions_in(run.scores.images, np.arange(len(project.images))))]
        )
    return load_detector(folder, progress).read(Workbench.of_project(project, progress, 0)).features


def recipe_features(project: Project, recipe: AnyRecipe, progress: Progress) -> Features:
    """A detector with something to learn gives the features of its latest run."""
    if isinstance(recipe, Recipe) and not any(isinstance(part, Trained) for part in recipe.features):
        bench = Workbench.of_project(project, progress, recipe.seed)
        return Features([Extractor.fit(part, None, bench).embed(bench) for part in recipe.features])
    runs = [record.run for record in project.runs.records() if record.detector == recipe.name]
    if not runs:
        raise UserError(f"{recipe.name} has features only once trained: ccd train PROJECT --detector {recipe.name}")
    return run_features(project, runs[-1], progress)


def write_features(project: Project, features: Features, target: Path) -> tuple[int, int]:
    """Writes the arrays `ids` and `features`, and returns the shape of the second."""
    images = features.images
    with staged_file(target) as staging, staging.open("wb") as file:
        np.savez(file, ids=np.array(project.images.ids)[images], features=features.take(images))
    return len(images), sum(features.widths)
