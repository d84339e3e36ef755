"""The default head: kernel ridge regression, whose out-of-fold scores have a closed form.

Each image becomes a vector whose products with the others give the kernel (Nyström's map), and a linear ridge is
solved on those. That is exact while every training image is a landmark.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from ccd.base.blocks import Multiply, in_blocks
from ccd.models.features import Features
from ccd.models.heads.calibration import Calibration
from ccd.models.heads.known_rows import KnownRows
from ccd.models.heads.linear_ridge import LinearRidge
from ccd.models.heads.ridge_system import factor, inverse_of_lower
from ccd.models.heads.scaling import Standardiser
from ccd.models.protocols import Head, HeadFit
from ccd.models.registry import register
from ccd.models.runtime import Runtime
from ccd.models.settings import HeadSettings
from ccd.models.training_data import Dataset, TrainingData

_LANDMARKS, _FEWEST_LANDMARKS, _MOST_CELLS_ON_A_CPU = 4096, 1024, 4096 * 70_000
# Identical images make the kernel singular.
_JITTER = 1e-3


class RidgeSettings(HeadSettings):
    """Kernel ridge regression"""

    out_of_fold = True

    kind: Literal["ridge"] = "ridge"
    ridge: float | None = Field(None, ge=0.001)
    """The penalty. If empty, the one with the least out-of-fold error is taken."""
    sharpness: float = Field(2.0, gt=0, le=20)
    """The kernel is exp(sharpness × (cosine − 1))."""
    landmarks: int | None = Field(None, ge=2, le=32768)
    """Up to this many training images the fit is exact. If empty, 4,096, or on a CPU fewer past 70,000 images."""


@register(RidgeSettings)
@dataclass(frozen=True)
class RidgeHead(Head):
    standardiser: Standardiser
    landmarks: np.ndarray
    sharpness: float
    coefficients: np.ndarray
    calibration: Calibration

    @classmethod
    def fit(cls, settings: RidgeSettings, features: Features, data: TrainingData, runtime: Runtime) -> HeadFit:
        return HeadFit(*fit_ridge(settings, features, data.training, runtime))

    def remembers(self, vectors: np.ndarray) -> np.ndarray:
        return self.standardiser.is_among(vectors, self.landmarks)

    def score(self, vectors: np.ndarray) -> np.ndarray:
        similarities = _kernel(self.standardiser.directions(vectors), self.landmarks, self.sharpness, np.matmul)
        return self.calibration(similarities @ self.coefficients)


@dataclass(frozen=True)
class KernelMap:
    """Maps feature vectors to vectors whose products approximate the kernel."""

    standardiser: Standardiser
    landmarks: np.ndarray
    sharpness: float
    unmix: np.ndarray

    @classmethod
    def fit(
        cls, features: Features, images: np.ndarray, chosen: np.ndarray, sharpness: float, multiply: Multiply
    ) -> tuple["KernelMap", np.ndarray]:
        """Returns the map, and the mapped vectors of the images `chosen` as landmarks: (landmarks, landmarks)."""
        standardiser = Standardiser.fit(features, images)
        landmarks = standardiser.directions(features.take(chosen))
        root = factor(_kernel(landmarks, landmarks, sharpness, multiply), _JITTER)
        return cls(standardiser, landmarks, sharpness, inverse_of_lower(root).T), root

    def __call__(self, vectors: np.ndarray, multiply: Multiply = np.matmul) -> np.ndarray:
        directions = self.standardiser.directions(vectors)
        return multiply(_kernel(directions, self.landmarks, self.sharpness, multiply), self.unmix)


def fit_ridge(
    settings: RidgeSettings, features: Features, training: Dataset, runtime: Runtime
) -> tuple[RidgeHead, np.ndarray]:
    """Returns the head, and scores of shape (training images, concepts), each from a fit without the image's group."""
    # Rows that are not fully labelled may be of another kind, and need landmarks too if a concept rests on them.
    labelled = np.flatnonzero(training.truth.complete | KnownRows(training.truth).rests_on_partial.any())
    count = min(settings.landmarks or _LANDMARKS, len(labelled))
    multiply = runtime.multiplier(len(training) * count * (sum(features.widths) + 3 * count))
    if multiply is np.matmul and not settings.landmarks:
        count = min(count, max(_FEWEST_LANDMARKS, _MOST_CELLS_ON_A_CPU // len(training)))
    chosen = np.sort(np.random.default_rng(runtime.seed).permutation(labelled)[:count])
    runtime.logger.details["landmarks"] = count
    runtime.progress.begin("Fitting the head", 3 * len(training))

    mapped = runtime.scratch(len(training), len(chosen))
    kernel_map, mapped[chosen] = KernelMap.fit(
        features, training.images[labelled], training.images[chosen], settings.sharpness, multiply
    )
    runtime.progress.advance(len(chosen))
    for rows in in_blocks(np.setdiff1d(np.arange(len(training)), chosen)):
        mapped[rows] = kernel_map(features.take(training.images[rows]), multiply)
        runtime.progress.advance(len(rows))

    problem = LinearRidge(mapped, training, multiply, runtime.progress)
    problem.disregard_unsure()
    penalty = settings.ridge or problem.best_penalty()
    runtime.logger.details["ridge"] = penalty
    problem.solve(penalty)
    estimates = runtime.scratch(len(training), training.truth.present.shape[1])
    problem.left_out(np.arange(len(training)), out=estimates)

    calibration = Calibration.fit_and_apply(estimates, training)
    coefficients = kernel_map.unmix @ problem.weights_with_single_decisions()
    head = RidgeHead(kernel_map.standardiser, kernel_map.landmarks, settings.sharpness, coefficients, calibration)
    return head, estimates


def _kernel(directions: np.ndarray, landmarks: np.ndarray, sharpness: float, multiply: Multiply) -> np.ndarray:
    similarities = multiply(directions, landmarks.T)
    similarities -= 1
    similarities *= sharpness
    return np.exp(similarities, out=similarities)
