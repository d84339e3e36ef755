"""Heads of one or two dense layers. Once fitted, they need only NumPy."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.special import expit

from ccd.base.blocks import in_blocks
from ccd.models.features import Features
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.scaling import Standardiser
from ccd.models.protocols import Head, HeadFit
from ccd.models.registry import register
from ccd.models.runtime import Runtime
from ccd.models.settings import HeadSettings, OptimizerConfig
from ccd.models.training_data import TrainingData

# Vectors of one length, whatever their number of values, let one learning rate suit every extractor.
_VECTOR_LENGTH = 16
_EXAMPLES_TO_SEE = 100_000
_PUBLISHED_THRESHOLDS = (0.075, 0.1, 0.125, 0.15)


class DenseSettings(OptimizerConfig, HeadSettings):
    """One or two dense layers"""

    keeps_image_features = False

    kind: Literal["logistic", "svm", "mlp"]
    hidden: int = Field(0, ge=0, le=16384)
    """The width of the first of two layers, or 0 for one layer."""
    dropout: float = Field(0, ge=0, lt=1)
    """The share of the last layer's inputs that is dropped in training."""
    l2: float = Field(0, ge=0)
    """Weight decay."""
    standardise: bool = True
    """Features are centred and scaled first."""
    stop_on: Literal["any threshold", "published thresholds"] = "any threshold"
    """Where validation F1 is taken to pick the epoch. The published ones are 0.075, 0.1, 0.125 and 0.15."""

    def planned_epochs(self, images: int) -> int:
        return self.epochs or max(4, min(round(_EXAMPLES_TO_SEE / max(images, 1)), 200))

    def fitting_seconds(self, training: int, images: int) -> float:
        return self.planned_epochs(training) * (0.05 + training * (2e-5 + 0.005 / self.batch_size))


@register(DenseSettings)
@dataclass(frozen=True)
class DenseHead(Head):
    """With a `calibration`, the outputs are an SVM's margins. Without, they are log-odds."""

    kernel: np.ndarray
    bias: np.ndarray
    hidden_kernel: np.ndarray | None = None
    hidden_bias: np.ndarray | None = None
    standardiser: Standardiser | None = None
    calibration: Calibration | None = None

    @classmethod
    def fit(cls, settings: DenseSettings, features: Features, data: TrainingData, runtime: Runtime) -> HeadFit:
        settings = settings.model_copy(update={"epochs": settings.planned_epochs(len(data.training))})
        return HeadFit(fit_dense(settings, features, data, runtime), settings=settings)

    def outputs(self, vectors: np.ndarray) -> np.ndarray:
        if self.standardiser:
            vectors = self.standardiser(vectors)
        if self.hidden_kernel is not None:
            vectors = np.maximum(vectors @ self.hidden_kernel + self.hidden_bias, 0)
        return vectors @ self.kernel + self.bias

    def score(self, vectors: np.ndarray) -> np.ndarray:
        outputs = self.outputs(vectors)
        return self.calibration((outputs + 1) / 2) if self.calibration else expit(outputs)


def fit_dense(settings: DenseSettings, features: Features, data: TrainingData, runtime: Runtime) -> DenseHead:
    runtime.progress.begin("Starting the head")
    runtime.start_device()
    from ccd.models.networks.dense import DenseDesign, fit_layers

    standardiser = None
    if settings.standardise:
        unit = Standardiser.fit(features, data.training.images)
        standardiser = Standardiser(unit.mean, unit.scale * _VECTOR_LENGTH)

    def vectors(images: np.ndarray) -> np.ndarray:
        return standardiser(features.take(images)) if standardiser else features.take(images)

    thresholds = _PUBLISHED_THRESHOLDS if settings.stop_on == "published thresholds" else None
    design = DenseDesign(settings.hidden, settings.dropout, settings.l2, settings.kind == "svm", thresholds)
    *hidden, kernel, bias = fit_layers(design, settings, vectors, data, runtime)
    head = DenseHead(kernel, bias, hidden[0] if hidden else None, hidden[1] if hidden else None, standardiser)
    if not design.is_svm:
        return head
    unseen = data.validation if len(data.validation) else data.training
    blocks = (
        ((head.outputs(features.take(unseen.images[rows])) + 1) / 2, *unseen.truth.dense(rows))
        for rows in in_blocks(np.random.default_rng(runtime.seed).permutation(len(unseen)))
    )
    return replace(head, calibration=Calibration.fit(blocks, data.training.frequencies))
