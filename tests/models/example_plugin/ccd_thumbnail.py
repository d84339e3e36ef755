from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from ccd.models.protocols import Head, HeadFit, ImageDescriptor
from ccd.models.registry import register
from ccd.models.settings import ExtractorSettings, HeadSettings


class ThumbnailSettings(ExtractorSettings):
    """The grey levels of a thumbnail"""

    kind: Literal["thumbnail"] = "thumbnail"
    side: int = Field(12, ge=2, le=64)
    """The thumbnail's side, in pixels."""


@register(ThumbnailSettings)
class Thumbnail(ImageDescriptor):
    def describe(self, image):
        side = self.settings.side
        return np.asarray(image.convert("L").resize((side, side)), np.float32).ravel() / 255


class BalancedSettings(HeadSettings):
    """Logistic regression with balanced classes"""

    keeps_image_features = False

    kind: Literal["balanced"] = "balanced"
    c: float = Field(1.0, gt=0)
    """The inverse of the penalty."""


@register(BalancedSettings)
@dataclass(frozen=True)
class Balanced(Head):
    weights: np.ndarray
    biases: np.ndarray

    @classmethod
    def fit(cls, settings, features, data, runtime):
        from sklearn.linear_model import LogisticRegression  # here, so that the window does not load it

        vectors = features.take(data.training.images)
        targets = data.training.targets(np.arange(len(vectors)))  # 1, 0, or -1 for unknown
        weights, biases = np.zeros((vectors.shape[1], targets.shape[1])), np.zeros(targets.shape[1])
        for concept, column in enumerate(targets.T):
            if (column == 0).any() and (column == 1).any():
                model = LogisticRegression(C=settings.c, class_weight="balanced", max_iter=500)
                model.fit(vectors[column >= 0], column[column >= 0])
                weights[:, concept], biases[concept] = model.coef_[0], model.intercept_[0]
        return HeadFit(cls(weights, biases))

    def score(self, vectors):
        return (1 + np.tanh((vectors @ self.weights + self.biases) / 2)) / 2
