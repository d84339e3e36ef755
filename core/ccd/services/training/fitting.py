"""From a project and a recipe to a finished run."""

import hashlib
from pathlib import Path

import numpy as np

from ccd.base.progress import Progress
from ccd.domain.runs import RunRecord
from ccd.models.context import Workbench
from ccd.models.detector import fit_detector
from ccd.models.recipe import AnyRecipe, EnsembleRecipe
from ccd.models.training_data import Lesson
from ccd.services.training.data import training_data_of
from ccd.services.training.ensembles import combine_runs
from ccd.services.training.making_runs import Product, make_run
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER


def train(project: Project, recipe: AnyRecipe, progress: Progress) -> RunRecord:
    """Trains on the training split, scores every image, sets the threshold, and makes the run current."""

    def produce(bench: Workbench, folder: Path) -> Product:
        if isinstance(recipe, EnsembleRecipe):
            return combine_runs(project, recipe, bench, folder)
        lesson = training_data_of(project, recipe, project.images.readable)
        detector, reading, out_of_fold = fit_detector(recipe, lesson, project.concepts, bench)
        detector.save(folder / DETECTOR_FOLDER)
        bench.details["keeps_image_features"] = detector.keeps_image_features
        bench.details["data"] = _data_digest(lesson, bench)
        bench.details["weights"] = [part.backbone.digest for part in detector.extractors if part.backbone]
        images = reading.features.images
        return Product(
            detector.recipe.model_dump(),
            images,
            lesson.concepts[detector.columns],
            reading.score,
            out_of_fold,
            int(np.isin(lesson.training.images, images).sum()),
            detector.frequencies,
            learnt=None if out_of_fold else lesson.training.images,
        )

    return make_run(project, recipe.name, recipe.seed, progress, produce)


def _data_digest(lesson: Lesson, bench: Workbench) -> str:
    """Equal for two runs if they had the same images, splits and labels."""
    digest = hashlib.sha256()
    for images in (lesson.training.images, lesson.validation.images):
        digest.update(",".join(str(bench.digests[image]) for image in images).encode())
        truth = lesson.truth.of(images)
        for cells in (truth.present, truth.absent, truth.unsure):
            digest.update(np.array(cells.nonzero(), np.int64).tobytes())
    return digest.hexdigest()[:16]
