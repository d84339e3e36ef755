"""ImageNet VGG19 as an extractor."""

from typing import Any, Literal

from PIL.Image import Resampling

from ccd.models.extractors.frozen import FrozenNetwork
from ccd.models.registry import register
from ccd.models.settings import ExtractorSettings


class VggSettings(ExtractorSettings):
    """VGG19, frozen, up to fc7"""

    needs_backbone = True

    kind: Literal["vgg19"] = "vgg19"
    backbone: str = "timm/vgg19.tv_in1k"
    """A Hugging Face name, a folder or a .safetensors file with ImageNet weights."""
    precision: Literal["auto", "float32"] = "auto"
    """With auto, 16-bit floats are used where the hardware gains from them."""

    def encoding_seconds(self) -> float:
        return 0.09


@register(VggSettings)
class Vgg(FrozenNetwork):
    def build(self, floats: str) -> tuple[Any, Resampling]:
        from ccd.models.networks import vgg

        return vgg.fc7_encoder(self.backbone, floats), vgg.RESAMPLE
