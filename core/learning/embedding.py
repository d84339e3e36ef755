"""A project's feature vectors, from a run or from an extractor that has nothing to learn."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from core.errors import UserError
from core.exploring.spaces import Source
from core.files import staged_file
from core.jobs.progress import Progress
from core.learning.catalogue import DEFAULT_DETECTOR, make_recipe
from core.learning.detector import load_detector
from core.learning.extractors.extractor import Extractor
from core.learning.recipe import Recipe, Trained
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


def choose_source(project: Project, run: str | None, detector: str | None, changes: Mapping[str, str]) -> Source:
    """The current run, unless a run or a detector is named. A detector with something to learn gives its latest run."""
    if run or (project.runs.current and not (detector or changes)):
        return Source.of_run(project.runs.load(run).record)
    recipe = make_recipe(detector or DEFAULT_DETECTOR, changes)
    if isinstance(recipe, Recipe) and not any(isinstance(part, Trained) for part in recipe.features):
        return Source.of_recipe(recipe.model_dump())
    records = [record for record in project.runs.records() if record.detector == recipe.name]
    if not records:
        raise UserError(f"{recipe.name} has features only once trained: ccd train PROJECT --detector {recipe.name}")
    return Source.of_run(records[-1])


def features_of(project: Project, source: Source, progress: Progress) -> Features:
    if source.recipe is None:
        return run_features(project, source.run, progress)
    bench = Workbench.of_project(project, progress, 0)
    recipe = Recipe.model_validate(source.recipe)
    return Features([Extractor.fit(part, None, bench).embed(bench) for part in recipe.features], recipe.share_values)


def write_features(project: Project, features: Features, target: Path, identify: bool) -> tuple[int, int]:
    """Writes the arrays `ids` and `features`, and returns the shape of the second."""
    images = features.images
    with staged_file(target) as staging, staging.open("wb") as file:
        np.savez(file, ids=np.array(project.exported_ids(identify))[images], features=features.take(images))
    return len(images), sum(features.widths)
