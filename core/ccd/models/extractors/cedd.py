"""The CEDD descriptor as an extractor."""

from typing import Literal

import numpy as np
from PIL import Image
from pydantic import Field

from ccd.imaging.loading import UnreadableImage
from ccd.models.protocols import ImageDescriptor
from ccd.models.registry import register
from ccd.models.settings import ExtractorSettings


class CeddSettings(ExtractorSettings):
    """The CEDD descriptor"""

    kind: Literal["cedd"] = "cedd"
    size: int = Field(256, ge=2, le=4096)
    """The shorter side of a larger image is scaled down to this."""
    enlarge: bool = False
    """Smaller images are scaled up too."""


@register(CeddSettings)
class Cedd(ImageDescriptor):
    settings: CeddSettings

    def smallest_side(self) -> int:
        return self.settings.size

    def describe(self, image: Image.Image) -> np.ndarray:
        from ccd.models.cedd import quantised_cedd  # numba

        scale = self.settings.size / min(image.size)
        if scale < 1 or (self.settings.enlarge and scale > 1):
            image = image.resize((round(image.width * scale), round(image.height * scale)), Image.Resampling.BICUBIC)
        if min(image.size) < 2:
            raise UnreadableImage("CEDD needs at least two pixels each way")
        return quantised_cedd(np.asarray(image.convert("RGB")))
