"""A frozen DINOv2 that also gives a vector for each patch of the image, at a high resolution."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from ccd.base.errors import UserError
from ccd.base.files import require_space, staged_file
from ccd.imaging.loading import UnreadableImage, load_image
from ccd.models.context import ModelContext
from ccd.models.extractors.frozen import Batches
from ccd.models.extractors.pretrained import INT8, Pretrained, PretrainedSettings
from ccd.models.findings.encoder import SAMPLE_SIZE, PatchEncoder
from ccd.models.findings.patches import DECODED_SIDE
from ccd.models.findings.rows import ROW_BYTES, VERSION, Projection
from ccd.models.registry import register
from ccd.models.stored import fingerprint, from_arrays, read_arrays, to_arrays
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows

_PROJECTION, _PATCH_ARITHMETIC = "projection.", "patch_arithmetic"
_SECONDS_PER_IMAGE = 0.045


class PatchSettings(PretrainedSettings):
    """Frozen DINOv2, on the whole image and on its patches"""

    has_patches = True

    kind: Literal["patches"] = "patches"  # type: ignore[assignment]
    backbone: str = PretrainedSettings.model_fields["backbone"].default
    """A Hugging Face name or a folder, of a DINOv2 model."""
    size: int | None = Field(None, ge=28, le=1024)
    """The side in pixels at which the whole image is seen. If empty, 154. Patches have a resolution of their own."""
    cache_gigabytes: float = Field(20, gt=0)
    """The most that the patch cache may take. Each image takes 150 KB."""

    def encoding_seconds(self) -> float:
        return super().encoding_seconds() + _SECONDS_PER_IMAGE

    def too_large(self, images: int) -> str | None:
        if (gigabytes := images * ROW_BYTES / 1e9) <= self.cache_gigabytes:
            return None
        return (
            f"The patches of {images:,} images need {gigabytes:,.1f} GB, past the budget of"
            f" {self.cache_gigabytes:g} GB. Raise the setting cache_gigabytes, or train the default detector."
        )


def _check_budget(settings: PatchSettings, context: ModelContext) -> None:
    if reason := settings.too_large(sum(map(bool, context.images.digests))):
        raise UserError(reason)


@register(PatchSettings)
class PatchExtractor(Pretrained):
    """Its state also has the projection that shortens each patch's vector, and the patch encoder's arithmetic."""

    settings: PatchSettings

    @classmethod
    def fit(cls, settings: Any, backbone: Weights | None, data: TrainingData | None, context: ModelContext) -> Self:
        _check_budget(settings, context)
        whole = super().fit(settings, backbone, data, context)
        # One projection serves all of a project's runs, so that training again encodes nothing.
        key = fingerprint([whole.backbone.identity, whole.arithmetic == INT8, VERSION], [])
        if not (path := context.cache.folder / f"projection-{key}.npz").exists():
            whole._fit_projection(path, data, context)
        fitted = replace(whole, state={**whole.state, **read_arrays(path)})
        fitted._loaded.update(whole._loaded)
        return fitted

    def _fit_projection(self, path: Path, data: TrainingData | None, context: ModelContext) -> None:
        """It uses no labels, and with training data only images of the training split."""
        images, encoder = context.images, self._encoder(context, self.arithmetic == INT8)
        candidates = range(len(images.names)) if data is None else data.pictures.tolist()
        pictures = []
        for image in sorted(filter(images.digests.__getitem__, candidates), key=lambda at: str(images.digests[at])):
            try:
                picture = load_image(images.source / images.names[image], DECODED_SIDE)
            except UnreadableImage:
                continue
            pictures.append(picture)
            if len(pictures) == SAMPLE_SIZE:
                break
        if not pictures:
            raise UserError("No training image can be read. Connect their drive, or relink them.")
        context.progress.begin("Preparing the patch encoder")
        arrays = to_arrays(encoder.fit_projection(pictures), _PROJECTION)
        path.parent.mkdir(exist_ok=True)
        with staged_file(path) as staging, staging.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays, **{_PATCH_ARITHMETIC: np.array(encoder.arithmetic)})

    def _encoder(self, context: ModelContext, int8: bool) -> PatchEncoder:
        if "patches" not in self._loaded:
            context.progress.begin("Loading the patch encoder")
            self._loaded["patches"] = PatchEncoder.load(self.backbone, context.progress, int8)
        return self._loaded["patches"]

    @cached_property
    def _projection(self) -> Projection:
        return from_arrays(Projection, self.state, _PROJECTION)

    def cache_key(self, arithmetic: str) -> dict[str, Any]:
        """The whole image's vectors are those of the default detector, so the two share them."""
        key = super().cache_key(arithmetic) | {"kind": "pretrained"}
        del key["cache_gigabytes"]
        return key

    def embed_patches(self, context: ModelContext) -> CachedRows:
        arithmetic, projection = str(self.state[_PATCH_ARITHMETIC]), self._projection

        def key_for(arithmetic: str) -> dict[str, Any]:
            inputs = {"backbone": self.backbone.identity, "arithmetic": arithmetic, "projection": projection.digest}
            return {"kind": "patches", "version": VERSION, **inputs}

        if not context.cache.is_complete(key_for(arithmetic)):
            wanted, arithmetic = arithmetic, self._encoder(context, arithmetic == INT8).arithmetic
            if arithmetic != wanted:
                context.progress.notice(
                    "No 8-bit patch encoder can be made here. Floats stand in, so scores differ slightly."
                )

        def encode(images: list[int]) -> Batches:
            _check_budget(self.settings, context)
            require_space(context.cache.folder, len(images) * ROW_BYTES, "The patches need")
            encoder = self._encoder(context, arithmetic == INT8)
            if encoder.arithmetic == INT8:
                self.report_int8(context)
            else:
                context.start_device()

            def read(path: Path) -> np.ndarray:
                return encoder.rows([load_image(path, DECODED_SIDE)], projection)[0]

            # Idle threads of the matrix library would spin against the encoder's.
            with context.logger.timing(len(images) * _SECONDS_PER_IMAGE), threadpool_limits(1, "blas"):
                yield from context.images.decode("Encoding patches", images, read, 8)

        context.logger.details["patch_cache"] = key_for(arithmetic)
        return context.cache.fetch(key_for(arithmetic), encode)
