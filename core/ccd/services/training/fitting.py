"""From a project and a recipe to a finished run."""

import hashlib
from pathlib import Path

import numpy as np

from ccd.base.progress import Progress
from ccd.domain.runs import RunRecord
from ccd.models.context import ModelContext
from ccd.models.detector import fit_detector
from ccd.models.recipe import AnyRecipe, EnsembleRecipe
from ccd.models.training_data import TrainingData
from ccd.services.training.data import training_data_of
from ccd.services.training.ensembles import combine_runs
from ccd.services.training.making_runs import RunOutput, make_run
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER


def train(project: Project, recipe: AnyRecipe, progress: Progress) -> RunRecord:
    """Trains on the training split, scores every image, sets the threshold, and makes the run current."""

    def produce(context: ModelContext, folder: Path) -> RunOutput:
        if isinstance(recipe, EnsembleRecipe):
            return combine_runs(project, recipe, context, folder)
        training_data = training_data_of(project, recipe, project.images.readable)
        detector, predictions, out_of_fold = fit_detector(recipe, training_data, project.concepts, context)
        detector.save(folder / DETECTOR_FOLDER)
        context.details["keeps_image_features"] = detector.keeps_image_features
        context.details["data"] = _data_digest(training_data, context)
        context.details["weights"] = [part.backbone.digest for part in detector.extractors if part.backbone]
        images = predictions.features.images
        return RunOutput(
            detector.recipe.model_dump(),
            images,
            training_data.concepts[detector.columns],
            predictions.score,
            out_of_fold,
            int(np.isin(training_data.training.images, images).sum()),
            detector.frequencies,
            learnt=None if out_of_fold else training_data.training.images,
        )

    return make_run(project, recipe.name, recipe.seed, progress, produce)


def _data_digest(training_data: TrainingData, context: ModelContext) -> str:
    """Equal for two runs if they had the same images, splits and labels."""
    digest = hashlib.sha256()
    for images in (training_data.training.images, training_data.validation.images):
        digest.update(",".join(str(context.digests[image]) for image in images).encode())
        truth = training_data.truth.of(images)
        for cells in (truth.present, truth.absent, truth.unsure):
            digest.update(np.array(cells.nonzero(), np.int64).tobytes())
    return digest.hexdigest()[:16]
