"""How images are prepared for a pretrained model, as its own files say."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL.Image import Resampling

from ccd.base.errors import UserError
from ccd.models.weights import CONFIG, KERAS_PREPROCESSOR, PREPROCESSOR, Weights

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# Twice as fast as its usual 224 px, at almost the same F1.
DINOV2_SIZE = 154


@dataclass(frozen=True)
class Preprocessing:
    """Values from 0 to 255 are multiplied by `scale`, and `offset` is added."""

    size: int
    scale: np.ndarray
    offset: np.ndarray
    resample: Resampling

    def __call__(self, pixels: Any) -> Any:
        from keras import ops  # the size and the filter are also needed where Keras is not

        return ops.cast(pixels, "float32") * self.scale + self.offset


def standardising(size: int, mean: Any, deviation: Any, resample: Resampling) -> Preprocessing:
    mean, deviation = np.array(mean, np.float32), np.array(deviation, np.float32)
    return Preprocessing(size, 1 / (255 * deviation), -mean / deviation, resample)


def is_dinov2(weights: Weights) -> bool:
    config = weights.read(CONFIG)
    return "dinov2" in str(config.get("model_type") or config.get("class_name")).lower()


def own_preprocessing(weights: Weights, size: int | None) -> Preprocessing:
    """Read here because keras-hub's converters crop, do not antialias, and are missing for some models."""
    try:
        return _read_preprocessing(weights, size)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise UserError(
            f"The model in {weights.place} cannot be loaded (its image settings are not understood: {error})."
            " Fetch its files again."
        ) from error


def _read_preprocessing(weights: Weights, size: int | None) -> Preprocessing:
    config = weights.read(CONFIG)
    if is_dinov2(weights):
        size = size or DINOV2_SIZE
    elif not ({PREPROCESSOR, KERAS_PREPROCESSOR} & weights.files.keys() or "pretrained_cfg" in config):
        raise UserError(f"{weights.place} does not say how images are prepared. It needs {CONFIG} and {PREPROCESSOR}.")
    if timm := config.get("pretrained_cfg"):
        resample = Resampling[timm["interpolation"].upper()]
        return standardising(size or timm["input_size"][-1], timm["mean"], timm["std"], resample)
    if converter := weights.read(KERAS_PREPROCESSOR).get("config"):
        scale, offset = (
            np.array(converter.get(key) or none, np.float32) for key, none in (("scale", 1), ("offset", 0))
        )
        resample = Resampling[converter.get("interpolation", "bilinear").upper()]
        return Preprocessing(size or (converter.get("image_size") or [224])[0], scale, offset, resample)
    own = weights.read(PREPROCESSOR)
    mean, deviation = own.get("image_mean", IMAGENET_MEAN), own.get("image_std", IMAGENET_DEVIATION)
    resample = Resampling(own.get("resample", Resampling.BICUBIC))
    return standardising(size or config.get("image_size", 224), mean, deviation, resample)
