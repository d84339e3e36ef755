"""A weighted mean of finished runs."""

from functools import reduce
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from ccd.analysis.evaluation import shared_validation
from ccd.base.blocks import in_blocks
from ccd.base.errors import UserError
from ccd.domain.runs import Run
from ccd.models.context import ModelContext
from ccd.models.detector import Ensemble, blend
from ccd.models.recipe import EnsembleRecipe
from ccd.services.training.making_runs import RunOutput
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER

# A member with less of the weight than this would cost time and change nothing.
_LEAST_WEIGHT = 0.01


def combine_runs(project: Project, recipe: EnsembleRecipe, context: ModelContext, folder: Path) -> RunOutput:
    """It reads the members' stored scores, so nothing is trained or encoded again."""
    latest = {record.detector: record.run for record in project.runs.records() if record.detector != recipe.name}
    names = list(dict.fromkeys(recipe.runs.replace(",", " ").split() or latest.values()))
    if len(names) < 2:
        raise UserError("An ensemble needs two finished runs. Train other detectors first, or name runs (runs=A,B).")
    runs = [project.runs.load(name) for name in names]
    recipe = recipe.model_copy(update={"runs": ",".join(names)})
    images = reduce(np.intersect1d, [run.scores.images for run in runs])
    if not len(images):
        raise UserError("These runs have scored no image in common. Choose others.")
    weights = _fitted_weights(project, runs) if recipe.weighting == "fitted" else np.ones(len(runs))
    kept = [(run, share) for run, share in zip(runs, weights / weights.sum(), strict=True) if share >= _LEAST_WEIGHT]
    runs, shares = [run for run, _ in kept], [float(share) for _, share in kept]
    context.details["members"] = {run.record.run: round(share, 3) for run, share in kept}
    context.progress.notice("Weights: " + ", ".join(f"{run.record.run} {share:.0%}" for run, share in kept) + ".")

    context.details["keeps_image_features"] = any(run.record.details.get("keeps_image_features") for run in runs)

    concepts = reduce(np.union1d, [run.scores.concepts for run in runs])
    columns = [np.searchsorted(concepts, run.scores.concepts) for run in runs]
    folders = [project.runs.folder / run.record.run / DETECTOR_FOLDER for run in runs]
    if all(path.is_dir() for path in folders):  # imported scores have no detector behind them
        Ensemble.assemble(folder / DETECTOR_FOLDER, recipe, [project.concepts[at] for at in concepts], folders, shares)

    def score(block: np.ndarray) -> np.ndarray:
        return blend([run.scores.rows(block) for run in runs], columns, shares, len(concepts))

    out_of_fold = all(run.record.out_of_fold for run in runs)
    training_images = max(run.record.training_images for run in runs)
    learnt = reduce(np.union1d, [run.scores.learnt for run in runs])
    return RunOutput(recipe.model_dump(), images, concepts, score, out_of_fold, training_images, learnt=learnt)


def _fitted_weights(project: Project, runs: list[Run]) -> np.ndarray:
    """Non-negative least squares, which has far less room to flatter the validation F1 than a search on it has."""
    truth = project.truth()
    judged = shared_validation(project, runs, truth)
    concepts = reduce(np.union1d, [run.scores.concepts for run in runs])
    gram, moments = 1e-6 * np.eye(len(runs)), np.zeros(len(runs))
    for block in in_blocks(judged, 256):
        present, known = truth.of(block).of_concepts(concepts).dense(np.arange(len(block)))
        scores = np.zeros((len(runs), *present.shape))
        for values, run in zip(scores, runs, strict=True):
            values[:, np.searchsorted(concepts, run.scores.concepts)] = run.scores.rows(block)
        cells = scores[:, known]
        gram, moments = gram + cells @ cells.T, moments + cells @ present[known]
    root = np.linalg.cholesky(gram)
    weights = nnls(root.T, np.linalg.solve(root, moments))[0]
    return weights if weights.any() else np.ones(len(runs))
