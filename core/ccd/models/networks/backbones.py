"""Pretrained networks through keras-hub, each with its own preprocessing."""

from typing import Any

import keras
import keras_hub
from keras import ops
from PIL.Image import Resampling

from ccd.base.errors import UserError
from ccd.models.networks.building import precision, should_compile
from ccd.models.preprocessing import Preprocessing, own_preprocessing
from ccd.models.weights import Weights

# Which blocks are pooled, as shares of the depth. Middle blocks know texture and plane, late ones anatomy.
_POOLED_DEPTHS = (2 / 6, 3 / 6, 4 / 6, 5 / 6, 1)


def load_backbone(weights: Weights, size: int | None, pretrained: bool = True) -> tuple[Any, Preprocessing]:
    preprocessing = own_preprocessing(weights, size)
    try:
        options = {"image_shape": (preprocessing.size,) * 2 + (3,), "dtype": keras.config.dtype_policy().name}
        backbone = keras_hub.models.Backbone.from_preset(str(weights.place), load_weights=pretrained, **options)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # safetensors, HDF5 and Keras each have their own
        reason = " ".join(str(error).split())[:200]
        raise UserError(
            f"The model in {weights.place} cannot be loaded ({reason}). It must be a whole image model that keras-hub"
            " supports, at a size that it takes."
        ) from error
    return backbone, preprocessing


def last_features(backbone: Any, images: Any) -> Any:
    """The mean of the last feature map; or a transformer's first token beside the mean of the others."""
    inputs = keras.tree.map_structure(lambda _: images, backbone.input)
    last = ops.cast(keras.tree.flatten(backbone(inputs))[-1], "float32")
    if len(last.shape) == 4:
        return ops.mean(last, axis=(1, 2))
    return ops.concatenate([last[:, 0], ops.mean(last[:, 1:], axis=1)], axis=1)


def is_convolutional(backbone: Any) -> bool:
    return len(keras.tree.flatten(backbone.output)[-1].shape) == 4


def frozen_encoder(weights: Weights, size: int | None, floats: str) -> tuple[Any, Resampling]:
    """Returns a model from uint8 pixels to feature vectors, and the filter with which to scale images for it."""
    with precision(floats, frozen=True):
        backbone, preprocessing = load_backbone(weights, size)
    pixels = keras.Input((preprocessing.size, preprocessing.size, 3), dtype="uint8")
    if isinstance(backbone, keras_hub.models.DINOV2Backbone):
        blocks = sorted({max(1, round(depth * backbone.num_layers)) for depth in _POOLED_DEPTHS})
        stages = keras.Model(backbone.input, [backbone.pyramid_outputs[f"stage{block}"] for block in blocks])
        outputs = keras.tree.flatten(stages({"images": preprocessing(pixels)}))
        features = ops.concatenate([_pool(tokens, preprocessing.size // backbone.patch_size) for tokens in outputs], 1)
    else:
        features = last_features(backbone, preprocessing(pixels))
    model = keras.Model(pixels, features)
    model.compile(jit_compile=should_compile(gains_on_cpu=not is_convolutional(backbone)))
    return model, preprocessing.resample


def _pool(tokens: Any, grid: int) -> Any:
    """The class token, the mean patch of the centre (borders are mostly black or text) and the patches' spread."""
    tokens = ops.cast(tokens, "float32")
    centred = tokens - ops.mean(tokens, axis=-1, keepdims=True)
    tokens = centred * ops.rsqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + 1e-6)
    patches = ops.reshape(tokens[:, -grid * grid :], (-1, grid, grid, tokens.shape[-1]))
    rim = grid // 5
    centre = patches[:, rim : grid - rim, rim : grid - rim]
    return ops.concatenate([tokens[:, 0], ops.mean(centre, axis=(1, 2)), ops.std(patches, axis=(1, 2))], axis=1)
