"""A pretrained backbone that is trained further, as an extractor."""

from typing import TYPE_CHECKING, Literal

from pydantic import Field

from ccd.models.extractors.trained import TrainedNetwork
from ccd.models.recipe import DINOV2
from ccd.models.registry import register
from ccd.models.settings import NetworkSettings

if TYPE_CHECKING:
    from ccd.models.networks.encoders import Encoder


class FinetuneSettings(NetworkSettings):
    """A pretrained backbone, trained end to end"""

    learns_labels = has_output_layer = needs_backbone = keeps_backbone_weights = True

    kind: Literal["finetune"] = "finetune"
    backbone: str = DINOV2
    """A Hugging Face name or a folder, of any image model that keras-hub can load."""
    size: int | None = Field(None, ge=28, le=1024)
    """The side in pixels to which images are scaled. If empty, 154 for DINOv2, and otherwise the model's own."""
    trained_share: float = Field(1, gt=0, le=1)
    """The share of the backbone's weights that is trained, counted from its end."""

    def step_seconds(self) -> float:
        """Any backbone is taken to cost what DINOv2-small does."""
        return (15 + 49 * self.trained_share) * ((self.size or 154) / 154) ** 2 / 1000

    def encoding_seconds(self) -> float:
        return 15 * ((self.size or 154) / 154) ** 2 / 1000


@register(FinetuneSettings)
class Finetune(TrainedNetwork):
    def build(self, pretrained: bool) -> "Encoder":
        from ccd.models.networks.encoders import backbone_encoder

        assert self.backbone is not None
        return backbone_encoder(self.backbone, self.settings.size, self.settings.trained_share, pretrained)
