"""Heads of one or two dense layers. Once fitted, they need only NumPy."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ccd.base.blocks import in_blocks
from ccd.models.context import Features, ModelContext
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.scaling import Standardiser
from ccd.models.recipe import DenseSettings
from ccd.models.training_data import TrainingData

# Vectors of one length, whatever their number of values, let one learning rate suit every extractor.
_VECTOR_LENGTH = 16


@dataclass(frozen=True)
class DenseHead:
    """With a `calibration`, the outputs are an SVM's margins. Without, they are log-odds."""

    kernel: np.ndarray
    bias: np.ndarray
    hidden_kernel: np.ndarray | None = None
    hidden_bias: np.ndarray | None = None
    standardiser: Standardiser | None = None
    calibration: Calibration | None = None

    def outputs(self, vectors: np.ndarray) -> np.ndarray:
        if self.standardiser:
            vectors = self.standardiser(vectors)
        if self.hidden_kernel is not None:
            vectors = np.maximum(vectors @ self.hidden_kernel + self.hidden_bias, 0)
        return vectors @ self.kernel + self.bias

    def score(self, vectors: np.ndarray) -> np.ndarray:
        outputs = self.outputs(vectors)
        return self.calibration((outputs + 1) / 2) if self.calibration else expit(outputs)


def fit_dense(
    settings: DenseSettings, features: Features, training_data: TrainingData, context: ModelContext
) -> DenseHead:
    context.progress.begin("Starting the head")
    context.start_device()
    from ccd.models.networks.dense import fit_layers

    standardiser = None
    if settings.standardise:
        unit = Standardiser.fit(features, training_data.training.images)
        standardiser = Standardiser(unit.mean, unit.scale * _VECTOR_LENGTH)

    def vectors(images: np.ndarray) -> np.ndarray:
        return standardiser(features.take(images)) if standardiser else features.take(images)

    *hidden, kernel, bias = fit_layers(settings, vectors, training_data, context)
    head = DenseHead(kernel, bias, hidden[0] if hidden else None, hidden[1] if hidden else None, standardiser)
    if settings.kind != "svm":
        return head
    unseen = training_data.validation if len(training_data.validation) else training_data.training
    blocks = (
        ((head.outputs(features.take(unseen.images[rows])) + 1) / 2, *unseen.truth.dense(rows))
        for rows in in_blocks(np.random.default_rng(context.seed).permutation(len(unseen)))
    )
    return replace(head, calibration=Calibration.fit(blocks, training_data.training.frequencies))
