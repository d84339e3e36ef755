"""A project's feature vectors, from a run or from an extractor that has nothing to learn."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ccd.analysis.exploring.spaces import Source
from ccd.base.errors import UserError
from ccd.base.files import staged_file
from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.domain.scores import positions_in
from ccd.models.catalogue import DEFAULT_DETECTOR, make_recipe
from ccd.models.context import ModelContext
from ccd.models.detector import extract, fit_extractors, load_detector
from ccd.models.features import Features
from ccd.models.recipe import Recipe
from ccd.services.importing.checking import check_files
from ccd.storage.cache import CachedRows
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER


def context_of(project: Project, progress: Progress, seed: int) -> ModelContext:
    """Looks at every file again, so that one that has changed gets fresh features."""
    states = check_files(project, progress)
    labels, digests = project.exported_ids(identify=False), [state.digest for state in states]
    if problems := [f"{labels[at]} ({why})" for at, why in project.images.problems.items()]:
        progress.notice(f"Left out {counted(len(problems), 'unreadable image')}: {examples(problems)}.")
    context = ModelContext(project.source, project.images.paths, digests, project.cache_folder, progress, seed)
    context.images.index, context.images.labels = project.image_index, labels
    return context


def run_features(project: Project, run_id: str | None, progress: Progress) -> Features:
    """Where only scores were imported, those serve as the features."""
    run = project.runs.load(run_id)
    folder = project.runs.folder / run.record.run / DETECTOR_FOLDER
    if not folder.is_dir():
        return Features(
            [CachedRows(run.scores.values, positions_in(run.scores.images, np.arange(len(project.images))))]
        )
    return load_detector(folder, progress).read(context_of(project, progress, 0)).features


def choose_source(project: Project, run: str | None, detector: str | None, changes: Mapping[str, str]) -> Source:
    """The current run, unless a run or a detector is named. A detector with something to learn gives its latest run."""
    if run or (project.runs.current and not (detector or changes)):
        return Source.of_run(project.runs.load(run).record)
    recipe = make_recipe(detector or DEFAULT_DETECTOR, changes)
    if isinstance(recipe, Recipe) and not recipe.trains_extractors:
        return Source.of_recipe(recipe.model_dump())
    records = [record for record in project.runs.records() if record.detector == recipe.name]
    if not records:
        options = "".join(f" --set {key}={changes[key]}" for key in ("features", "head") if key in changes)
        command = f"ccd train PROJECT --detector {detector or DEFAULT_DETECTOR}{options}"
        raise UserError(f"{recipe.name} has features only once trained: {command}")
    return Source.of_run(records[-1])


def features_of(project: Project, source: Source, progress: Progress) -> Features:
    if source.recipe is None:
        return run_features(project, source.run, progress)
    context = context_of(project, progress, 0)
    recipe = Recipe.model_validate(source.recipe)
    return extract(recipe, fit_extractors(recipe, None, context), context)


def write_features(project: Project, features: Features, target: Path, identify: bool) -> tuple[int, int]:
    """Writes the arrays `ids` and `features`, and returns the shape of the second."""
    images = features.images
    with staged_file(target) as staging, staging.open("wb") as file:
        np.savez(file, ids=np.array(project.exported_ids(identify))[images], features=features.take(images))
    return len(images), sum(features.widths)
