"""The residual network of UA.PT 2019 as an extractor."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ccd.models.extractors.trained import TrainedNetwork
from ccd.models.registry import register
from ccd.models.settings import NetworkSettings

if TYPE_CHECKING:
    from ccd.models.networks.encoders import Encoder


class ResnetSettings(NetworkSettings):
    """A residual network"""

    learns_labels = has_output_layer = True

    kind: Literal["resnet"] = "resnet"
    size: int = Field(64, ge=16, le=1024)
    """The side of a crop, in pixels."""

    def step_seconds(self) -> float:
        return 27 * (self.size / 64) ** 2 / 1000

    def encoding_seconds(self) -> float:
        return 7 * (self.size / 64) ** 2 / 1000


@register(ResnetSettings)
class Resnet(TrainedNetwork):
    def build(self, pretrained: bool) -> "Encoder":
        from ccd.models.networks.encoders import residual_network

        return residual_network(self.settings.size)
