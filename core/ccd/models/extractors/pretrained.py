"""Features from a frozen pretrained encoder, in 8 bits on a CPU that suits that."""

import os
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from PIL.Image import Resampling
from pydantic import Field

from ccd.base.parallel import map_ahead
from ccd.imaging.loading import square_pixels
from ccd.models.context import ModelContext
from ccd.models.device import has_gpu, why_no_gpu
from ccd.models.extractors.frozen import Batches, FrozenNetwork, for_storage
from ccd.models.preprocessing import DINOV2_SIZE, is_dinov2, own_preprocessing
from ccd.models.protocols import ARITHMETIC
from ccd.models.quantisation import prefers_int8, quantised
from ccd.models.recipe import DINOV2
from ccd.models.registry import register
from ccd.models.settings import ExtractorSettings
from ccd.models.synthetic import synthetic_pictures
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows

INT8 = "int8"
# A smaller model is quick in floats, and would not repay its conversion.
_FEWEST_BYTES_FOR_INT8 = 10_000_000
_PIXELS_PER_BATCH = 16 * DINOV2_SIZE**2
_SAMPLES = 64
# Raise this whenever `backbones.frozen_encoder` changes.
_NETWORK_VERSION = 1


class PretrainedSettings(ExtractorSettings):
    """A frozen pretrained encoder"""

    needs_backbone = True

    kind: Literal["pretrained"] = "pretrained"
    backbone: str = DINOV2
    """A Hugging Face name or a folder, of any image model that keras-hub can load."""
    size: int | None = Field(None, ge=28, le=1024)
    """The side in pixels to which images are scaled. If empty, 154 for DINOv2, and otherwise the model's own."""
    precision: Literal["auto", "int8", "half", "float32"] = "auto"
    """Auto is int8 for DINOv2 on a CPU that gains from it, else half: 16-bit floats where the hardware gains."""

    def encoding_seconds(self) -> float:
        is_int8 = self.precision == INT8 or (self.precision == "auto" and "dinov2" in self.backbone.lower())
        return self.seconds_in_floats() / (3 if is_int8 else 1)

    def seconds_in_floats(self) -> float:
        """A backbone is taken to cost what DINOv2-small does, or with "base" in its name what DINOv2-base does."""
        return (0.042 if "base" in Path(self.backbone).name else 0.015) * ((self.size or 154) / 154) ** 2


@register(PretrainedSettings)
class Pretrained(FrozenNetwork):
    settings: PretrainedSettings

    @cached_property
    def _loaded(self) -> dict[str, Any]:
        """The 8-bit model, or None if there can be none, once it has been asked for."""
        return {}

    @classmethod
    def fit(
        cls, settings: PretrainedSettings, backbone: Weights | None, data: TrainingData | None, context: ModelContext
    ) -> Self:
        assert backbone is not None
        if settings.precision == INT8 or (settings.precision == "auto" and _suits_int8(backbone) and prefers_int8()):
            extractor = cls(settings, backbone, {ARITHMETIC: np.array(INT8)})
            if extractor._has_int8(context):
                return extractor
            if settings.precision == INT8:
                context.progress.notice("No 8-bit encoder could be made here, so this run uses floats.")
        return super().fit(settings, backbone, data, context)

    def build(self, floats: str) -> tuple[Any, Resampling]:
        from ccd.models.networks.backbones import frozen_encoder

        return frozen_encoder(self.backbone, self.settings.size, floats)

    def embed(self, context: ModelContext) -> CachedRows:
        if self.arithmetic != INT8:
            return self.embed_in_floats(context, str(self.arithmetic), self.settings.seconds_in_floats())
        if self._has_int8(context):
            return context.cache.fetch(self.cache_key(INT8), partial(self._encode_in_int8, context))
        context.progress.notice(
            "This run was trained with an 8-bit encoder, which cannot be made here. Floats stand in for it, so scores"
            " differ slightly. Converting needs TensorFlow and a cache folder that can be written."
        )
        return self.embed_in_floats(context, "float32", self.settings.seconds_in_floats())

    def _has_int8(self, context: ModelContext) -> bool:
        """The model is loaded, or made, only if an image needs it."""
        if INT8 not in self._loaded and context.cache.is_complete(self.cache_key(INT8)):
            return True
        return self._int8_model(context) is not None

    def _int8_model(self, context: ModelContext) -> Any:
        if INT8 not in self._loaded:
            side = own_preprocessing(self.backbone, self.settings.size).size
            key = {"backbone": self.backbone.identity, "size": side, "pooled": _NETWORK_VERSION}

            def samples() -> list[list[np.ndarray]]:
                return [[batch] for batch in np.split(synthetic_pictures(_SAMPLES, side), _SAMPLES // 4)]

            context.progress.begin("Loading the encoder")
            self._loaded[INT8] = quantised(key, lambda: self.build("float32")[0], samples, context.progress)
        return self._loaded[INT8]

    def report_int8(self, context: ModelContext) -> None:
        reason = "a GPU is used only for floats" if has_gpu() else why_no_gpu(os.getenv("KERAS_BACKEND", "tensorflow"))
        context.logger.report_device(f"CPU (8-bit arithmetic; {reason})", "openvino")

    def _encode_in_int8(self, context: ModelContext, images: list[int]) -> Batches:
        model, preprocessing = self._int8_model(context), own_preprocessing(self.backbone, self.settings.size)
        self.report_int8(context)
        read = partial(square_pixels, side=preprocessing.size, resample=preprocessing.resample)
        batch_size = max(1, min(_PIXELS_PER_BATCH // preprocessing.size**2, 64))
        batches = context.images.decode("Encoding images", images, read, batch_size)
        with context.logger.timing(len(images) * self.settings.seconds_in_floats() / 3):
            yield from map_ahead(lambda batch: (batch[0], for_storage(model(batch[1]))), batches, model.streams + 1)


def _suits_int8(backbone: Weights) -> bool:
    """Only for DINOv2 has calibration on synthetic pictures been compared with real images."""
    return is_dinov2(backbone) and sum(file.stat().st_size for file in backbone.files.values()) > _FEWEST_BYTES_FOR_INT8
