"""From a project and a recipe to a finished run."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from ccd.analysis.judging import trained_images
from ccd.base.progress import Progress
from ccd.domain.groups import same_patients
from ccd.domain.runs import LAST_EDIT, RunRecord
from ccd.domain.splits import Split
from ccd.models.context import ModelContext
from ccd.models.detector import fit_detector
from ccd.models.recipe import AnyRecipe, EnsembleRecipe
from ccd.models.training_data import TrainingData
from ccd.services.training.data import training_data_of
from ccd.services.training.ensembles import combine_runs
from ccd.services.training.exposure import SEEN_ELSEWHERE, seen_elsewhere
from ccd.services.training.making_runs import RunOutput, make_run
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER


def train(project: Project, recipe: AnyRecipe, progress: Progress) -> RunRecord:
    """Trains on the training split, scores every image, sets the threshold, and makes the run current."""

    def produce(context: ModelContext, folder: Path) -> RunOutput:
        if isinstance(recipe, EnsembleRecipe):
            return _with_members_exposure(project, combine_runs(project, recipe, context, folder), context, folder)
        context.logger.details[LAST_EDIT] = project.decisions.last_edit()
        training_data = training_data_of(project, recipe, project.images.readable)
        detector, predictions, out_of_fold = fit_detector(recipe, training_data, project.concepts, context)
        detector.save(folder / DETECTOR_FOLDER)
        context.logger.details["keeps_image_features"] = detector.keeps_image_features
        context.logger.details["data"] = _data_digest(training_data, context)
        context.logger.details["weights"] = [part.backbone.digest for part in detector.extractors if part.backbone]
        images, groups = predictions.features.images, project.groups()
        trained = np.intersect1d(training_data.training.images, images)
        # An unlabelled slice of a training patient is scored by a fit that has seen that patient.
        related = np.flatnonzero(same_patients(trained, groups) & project.images.in_split(Split.TRAIN))
        return RunOutput(
            detector.recipe.model_dump(),
            images,
            training_data.concepts[detector.columns],
            predictions.score,
            out_of_fold,
            len(trained),
            detector.frequencies,
            learnt=np.setdiff1d(related, trained) if out_of_fold else related,
            trained=trained,
            groups=groups[images],
        )

    return make_run(project, recipe.name, recipe.seed, progress, produce)


def _with_members_exposure(project: Project, output: RunOutput, context: ModelContext, folder: Path) -> RunOutput:
    """An ensemble has seen whatever any of its members has."""
    members = [project.runs.load(name) for name in context.logger.details["members"]]
    if len(seen := np.concatenate([seen_elsewhere(project.runs.folder / run.record.run) for run in members])):
        np.save(folder / SEEN_ELSEWHERE, seen)
    return replace(
        output,
        trained=np.unique(np.concatenate([trained_images(project, run) for run in members])),
    )


def _data_digest(training_data: TrainingData, context: ModelContext) -> str:
    """Equal for two runs if they had the same images, splits and labels."""
    digest = hashlib.sha256()
    for images in (training_data.training.images, training_data.validation.images):
        digest.update(",".join(str(context.images.digests[image]) for image in images).encode())
        truth = training_data.truth.of(images)
        for cells in (truth.present, truth.absent, truth.unsure):
            digest.update(np.array(cells.nonzero(), np.int64).tobytes())
    return digest.hexdigest()[:16]
