"""The auto-encoders of UA.PT 2019 as an extractor."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from ccd.models.extractors.trained import TrainedNetwork
from ccd.models.pixels import Pixels
from ccd.models.registry import register
from ccd.models.runtime import Runtime
from ccd.models.settings import NetworkSettings
from ccd.models.training_data import TrainingData

if TYPE_CHECKING:
    from ccd.models.networks.encoders import Encoder


class AutoencoderSettings(NetworkSettings):
    """An auto-encoder's code"""

    kind: Literal["autoencoder"] = "autoencoder"
    size: int = Field(64, ge=16, le=512, multiple_of=16)
    """The side of a crop, in pixels."""
    adversarial: bool = False
    """A discriminator pushes the code toward a rectified unit Gaussian."""
    l1: float = Field(1e-6, ge=0)
    """The penalty on the code's activity."""

    def step_seconds(self) -> float:
        return (32 if self.adversarial else 19) * (self.size / 64) ** 2 / 1000

    def encoding_seconds(self) -> float:
        return 4 * (self.size / 64) ** 2 / 1000


@register(AutoencoderSettings)
class Autoencoder(TrainedNetwork):
    def build(self, pretrained: bool) -> "Encoder":
        from ccd.models.networks.encoders import code_network

        return code_network(self.settings.size)

    def train(
        self, encoder: "Encoder", pixels: Pixels, data: TrainingData, runtime: Runtime, checkpoint: Path
    ) -> list[np.ndarray]:
        from ccd.models.networks.autoencoders import train_autoencoder

        settings = self.settings
        return train_autoencoder(
            settings, encoder, pixels, data, runtime, checkpoint, settings.l1, settings.adversarial
        )
