"""A weighted mean of finished runs."""

import json
from functools import reduce
from itertools import compress
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from ccd.analysis.evaluation import chose_on_validation
from ccd.analysis.judging import Judge
from ccd.base.blocks import in_blocks
from ccd.base.errors import UserError
from ccd.domain.cross_fit import FOLDS, CrossFit, patient_folds
from ccd.domain.labels import Truth
from ccd.domain.runs import Run, RunRecord
from ccd.models.context import ModelContext
from ccd.models.detector import Ensemble, blend
from ccd.models.recipe import EnsembleRecipe
from ccd.services.training.making_runs import RunOutput
from ccd.storage.project import Project
from ccd.storage.runs import DETECTOR_FOLDER

# A member with less of the weight than this would cost time and change nothing.
_LEAST_WEIGHT = 0.01


def combine_runs(project: Project, recipe: EnsembleRecipe, context: ModelContext, folder: Path) -> RunOutput:
    """It reads the members' stored scores, so nothing is trained or encoded again.

    A validation image is scored with weights that were fitted without its patient, so it can still judge the result.
    """
    latest = {_kind(record): record.run for record in project.runs.records() if record.detector != recipe.name}
    named = recipe.runs.replace(",", " ").split() or latest.values()
    names = list(dict.fromkeys(project.runs.resolve(name).run for name in named))
    if len(names) < 2:
        raise UserError(
            "An ensemble needs two different finished runs. Train other detectors first, or name runs (runs=A,B)."
        )
    runs = [project.runs.load(name) for name in names]
    recipe = recipe.model_copy(update={"runs": ",".join(names)})
    images = reduce(np.intersect1d, [run.scores.images for run in runs])
    if not len(images):
        raise UserError("These runs have scored no image in common. Choose others.")
    groups = project.groups()
    weights, choices = np.ones((1, len(runs))), np.zeros(len(project.images), np.uint8)
    if recipe.weighting == "fitted":
        weights, choices = _fitted_weights(project, runs, groups)
    weights /= weights.sum(axis=1, keepdims=True)
    candidates, scored = runs, reduce(np.union1d, [run.scores.concepts for run in runs])
    kept = [(run, share) for run, share in zip(runs, weights[0], strict=True) if share >= _LEAST_WEIGHT]
    runs, shares = [run for run, _ in kept], [float(share) for _, share in kept]
    context.logger.details["members"] = {run.record.run: round(share, 3) for run, share in kept}
    context.progress.notice("Weights: " + ", ".join(f"{run.record.run} {share:.0%}" for run, share in kept) + ".")

    context.logger.details["chose_on_validation"] = any(chose_on_validation(run.record) for run in runs)
    context.logger.details["keeps_image_features"] = any(run.record.details.get("keeps_image_features") for run in runs)

    concepts = reduce(np.union1d, [run.scores.concepts for run in runs])
    folders = [project.runs.folder / run.record.run / DETECTOR_FOLDER for run in runs]
    if all(path.is_dir() for path in folders):  # imported scores have no detector behind them
        Ensemble.assemble(folder / DETECTOR_FOLDER, recipe, [project.concepts[at] for at in concepts], folders, shares)

    def score(block: np.ndarray) -> np.ndarray:
        values = np.zeros((len(block), len(scored)), np.float32)
        for choice in np.unique(choices[block]):
            rows, is_member = np.flatnonzero(choices[block] == choice), weights[choice] >= _LEAST_WEIGHT
            members = [run.scores for run in compress(candidates, is_member)]
            modelled = reduce(np.union1d, [each.concepts for each in members])
            columns = [np.searchsorted(modelled, each.concepts) for each in members]
            parts, fold_shares = [each.rows(block[rows]) for each in members], weights[choice, is_member].tolist()
            values[np.ix_(rows, np.searchsorted(scored, modelled))] = blend(parts, columns, fold_shares, len(modelled))
        return values[:, np.searchsorted(scored, concepts)]

    out_of_fold = all(run.record.out_of_fold for run in candidates)
    training_images = max(run.record.training_images for run in runs)
    learnt = reduce(np.union1d, [run.scores.regrouped(groups).learnt for run in candidates])
    trained = reduce(np.union1d, [run.scores.trained for run in candidates])
    facts = out_of_fold, training_images
    return RunOutput(recipe.model_dump(), images, concepts, score, *facts, learnt=learnt, trained=trained)


def _kind(record: RunRecord) -> str:
    """Equal for two runs if the later only repeats the earlier. What comes from a file may differ under one name."""
    is_from_a_file = "applied_from" in record.details or record.detector.startswith("imported")
    return record.run if is_from_a_file else json.dumps(record.recipe, sort_keys=True)


def _fitted_weights(project: Project, runs: list[Run], groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Non-negative least squares on the validation images: on all of them, and then without each fold of patients.

    Returns the weights in shape (1 + FOLDS, runs), and for each image of the project the row that it had no part in.
    """
    truth = (judge := Judge(project)).truth
    images = judge.images(runs)
    folds = patient_folds(groups[images])
    sums = np.array([_normal_equations(runs, truth, images[folds == fold]) for fold in range(FOLDS)])
    weights = np.array([_solve(sums.sum(axis=0) - left_out) for left_out in (0, *sums)])
    return weights, CrossFit.of("weights", {}, images, folds).choices(np.arange(len(groups)), groups)


def _normal_equations(runs: list[Run], truth: Truth, images: np.ndarray) -> np.ndarray:
    """Returns shape (runs, runs + 1): the products of the runs' scores with each other, and with the labels."""
    concepts = reduce(np.union1d, [run.scores.concepts for run in runs])
    sums = np.zeros((len(runs), len(runs) + 1))
    for block in in_blocks(images, 256):
        present, known = truth.of(block).of_concepts(concepts).dense(np.arange(len(block)))
        scores = np.zeros((len(runs), *present.shape))
        for values, run in zip(scores, runs, strict=True):
            values[:, np.searchsorted(concepts, run.scores.concepts)] = run.scores.rows(block)
        cells = scores[:, known]
        sums += np.column_stack([cells @ cells.T, cells @ present[known]])
    return sums


def _solve(sums: np.ndarray) -> np.ndarray:
    root = np.linalg.cholesky(sums[:, :-1] + 1e-6 * np.eye(len(sums)))
    weights = nnls(root.T, np.linalg.solve(root, sums[:, -1]))[0]
    return weights if weights.any() else np.ones(len(sums))
