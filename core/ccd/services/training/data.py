"""Choosing the images and labels that a detector is trained and validated on."""

import numpy as np

from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.domain.splits import Split
from ccd.models.recipe import Recipe
from ccd.models.training_data import TrainingData, dataset_of
from ccd.storage.project import Project


def training_data_of(project: Project, recipe: Recipe, usable: np.ndarray) -> TrainingData:
    truth, groups = project.truth(), project.groups()
    for_training = usable & project.images.in_split(Split.TRAIN)
    if (count := (for_training & truth.complete).sum()) < 2:
        raise UserError(
            f"Training needs fully labelled images in the train split, and there are {count}. Confirm some in"
            " Review, or make the project from a folder with a label file."
        )
    positives = truth.present[for_training].sum(axis=0)
    commonest = np.argsort(-positives, kind="stable")[: recipe.max_concepts]
    concepts = np.sort(commonest[positives[commonest] >= recipe.min_positives])
    if not len(concepts):
        raise UserError(f"No concept is on {counted(recipe.min_positives, 'training image')} yet. Label more.")

    judging = usable & project.images.in_split(Split.VALID) & (independent := project.independent_truth()).complete
    validation = dataset_of(np.flatnonzero(judging), concepts, independent, groups, {})
    training = dataset_of(
        np.flatnonzero(for_training & truth.says_anything()), concepts, truth, groups, project.decisions.marks()
    )
    return TrainingData(training, validation, np.flatnonzero(for_training), concepts, truth)
