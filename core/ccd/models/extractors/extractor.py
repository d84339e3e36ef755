"""Any extractor behind one face. A new kind needs its settings in `recipe.py` and a case in `embed`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.formats.matrices import read_features
from ccd.models import recipe
from ccd.models.context import ModelContext
from ccd.models.extractors.pretrained import pretrained_features
from ccd.models.extractors.trained import network_features, train_network
from ccd.models.recipe import ExtractorSettings
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights, find_weights
from ccd.storage.cache import CachedRows


def find_backbone(settings: ExtractorSettings, progress: Progress) -> Weights | None:
    return find_weights(settings.backbone, progress) if hasattr(settings, "backbone") else None


@dataclass(frozen=True)
class Extractor:
    """`arrays` are a trained network's weights, or imported features with the row of each image."""

    settings: ExtractorSettings
    backbone: Weights | None = None
    arrays: list[np.ndarray] = field(default_factory=list)

    @classmethod
    def fit(cls, settings: ExtractorSettings, training_data: TrainingData | None, context: ModelContext) -> Self:
        """Only a network that trains needs the lesson."""
        backbone = find_backbone(settings, context.progress)
        if isinstance(settings, recipe.Trained):
            assert training_data is not None
            settings, weights = train_network(settings, backbone, training_data, context)
            return cls(settings, backbone, weights)
        if isinstance(settings, recipe.ImportedSettings):
            if not settings.file:
                raise UserError("Imported features need their file. Name it in the setting file.")
            matrix = read_features(Path(settings.file).expanduser())
            return cls(
                settings, None, [matrix.values, matrix.rows_of(context.names, context.index(), context.progress)]
            )
        return cls(settings, backbone)

    def embed(self, context: ModelContext) -> CachedRows:
        match self.settings:
            case recipe.PretrainedSettings() | recipe.VggSettings():
                assert self.backbone is not None
                return pretrained_features(self.settings, self.backbone, context)
            case recipe.CeddSettings():
                from ccd.models.extractors.cedd import cedd_features  # numba is slow to import

                return cedd_features(self.settings, context)
            case recipe.ImportedSettings():
                return CachedRows(*self.arrays)
            case _:
                return network_features(self.settings, self.backbone, self.arrays, context)
