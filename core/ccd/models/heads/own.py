"""The output layer that a network was trained under, as a head."""

from collections.abc import Sequence
from typing import Any, Literal

from ccd.models.features import Features
from ccd.models.heads.dense import DenseHead
from ccd.models.protocols import HeadFit
from ccd.models.registry import register
from ccd.models.runtime import Runtime
from ccd.models.settings import ExtractorSettings, HeadSettings
from ccd.models.training_data import TrainingData


class OwnOutputSettings(HeadSettings):
    """The network's own output layer"""

    keeps_image_features = False

    kind: Literal["own"] = "own"

    def misfit(self, extractors: Sequence[ExtractorSettings]) -> str | None:
        if len(extractors) == 1 and extractors[0].has_output_layer:
            return None
        return "the head own needs one network with an output layer; set another head"

    def fitting_seconds(self, training: int, images: int) -> float:
        return 0


@register(OwnOutputSettings)
class OwnOutputHead(DenseHead):
    @classmethod
    def fit(cls, settings: Any, features: Features, data: TrainingData, runtime: Runtime) -> HeadFit:
        assert features.output_layer is not None
        return HeadFit(cls(*features.output_layer))
