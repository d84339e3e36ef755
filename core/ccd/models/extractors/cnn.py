"""The plain CNN of UA.PT 2019 as an extractor."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ccd.models.extractors.trained import TrainedNetwork
from ccd.models.registry import register
from ccd.models.settings import NetworkSettings

if TYPE_CHECKING:
    from ccd.models.networks.encoders import Encoder


class CnnSettings(NetworkSettings):
    """A plain CNN"""

    learns_labels = has_output_layer = True

    kind: Literal["cnn"] = "cnn"
    size: int = Field(128, ge=16, le=1024)
    """The side of a crop, in pixels."""
    convolutions: int = Field(5, ge=4, le=5)
    """Variant A has four, and B five."""

    def step_seconds(self) -> float:
        return (2 + 13 * (self.size / 256) ** 2) / 1000

    def encoding_seconds(self) -> float:
        return (0.5 + 6 * (self.size / 256) ** 2) / 1000


@register(CnnSettings)
class Cnn(TrainedNetwork):
    def build(self, pretrained: bool) -> "Encoder":
        from ccd.models.networks.encoders import plain_cnn

        return plain_cnn(self.settings.size, self.settings.convolutions)
