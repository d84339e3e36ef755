"""Pretrained networks through keras-hub, as models from uint8 pixels to feature vectors."""

import json
from pathlib import Path
from typing import Any

import keras
import keras_hub
import numpy as np
from keras import ops

from core.errors import UserError
from core.learning.device import Device

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)
# Which blocks are pooled, as shares of the depth. Middle blocks know texture and plane, late ones anatomy.
_POOLED_DEPTHS = (2 / 6, 3 / 6, 4 / 6, 5 / 6, 1)


def frozen_encoder(folder: Path, size: int, device: Device, half: bool) -> Any:
    # float16 has too little range to hold weights and sums, unlike bfloat16.
    policy = {"bfloat16": "bfloat16", "float16": "mixed_float16", None: "float32"}[device.half if half else None]
    try:
        config = json.loads((folder / "config.json").read_text("utf-8"))
        if "dinov2" not in str(config.get("model_type") or config.get("class_name")).lower():
            raise UserError(f"{folder} does not hold a DINOv2 model. Name one such as facebook/dinov2-small.")
        backbone = keras_hub.models.Backbone.from_preset(str(folder), image_shape=(size, size, 3), dtype=policy)
    except (UserError, MemoryError):
        raise
    except Exception as error:  # JSON, safetensors, HDF5 and Keras each have their own
        reason = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"The model in {folder} cannot be loaded ({reason}). Fetch its files again.") from error

    blocks = sorted({max(1, round(depth * backbone.num_layers)) for depth in _POOLED_DEPTHS})
    stages = keras.Model(backbone.input, [backbone.pyramid_outputs[f"stage{block}"] for block in blocks])
    pixels = keras.Input((size, size, 3), dtype="uint8")
    normalised = (ops.cast(pixels, "float32") / 255 - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
    pooled = [
        _pool(tokens, size // backbone.patch_size) for tokens in keras.tree.flatten(stages({"images": normalised}))
    ]
    model = keras.Model(pixels, ops.concatenate(pooled, axis=1))
    # PyTorch's compiler needs a C++ toolchain and takes longer than it saves here.
    model.compile(jit_compile=keras.backend.backend() != "torch")
    return model


def _pool(tokens: Any, grid: int) -> Any:
    """The class token, the mean patch of the centre (borders are mostly black or text) and the patches' spread."""
    tokens = ops.cast(tokens, "float32")
    centred = tokens - ops.mean(tokens, axis=-1, keepdims=True)
    tokens = centred * ops.rsqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + 1e-6)
    patches = ops.reshape(tokens[:, -grid * grid :], (-1, grid, grid, tokens.shape[-1]))
    rim = grid // 5
    centre = patches[:, rim : grid - rim, rim : grid - rim]
    return ops.concatenate([tokens[:, 0], ops.mean(centre, axis=(1, 2)), ops.std(patches, axis=(1, 2))], axis=1)
