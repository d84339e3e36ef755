"""ImageNet VGG19 up to its second dense layer, from weights as timm or torchvision name them."""

from typing import Any

import keras
import numpy as np
from keras import layers, ops
from PIL.Image import Resampling
from safetensors import SafetensorError, safe_open

from ccd.base.errors import UserError
from ccd.models.networks.building import precision, should_compile
from ccd.models.preprocessing import IMAGENET_DEVIATION, IMAGENET_MEAN, standardising
from ccd.models.weights import TENSORS, Weights

RESAMPLE = Resampling.BILINEAR
_SIZE = 224
_STACKS = ((2, 64), (2, 128), (4, 256), (4, 512), (4, 512))
_DENSE_NAMES = (("pre_logits.fc1", "pre_logits.fc2"), ("classifier.0", "classifier.3"))


def fc7_encoder(weights: Weights, floats: str) -> Any:
    pixels = keras.Input((_SIZE, _SIZE, 3), dtype="uint8")
    x = standardising(_SIZE, IMAGENET_MEAN, IMAGENET_DEVIATION, RESAMPLE)(pixels)
    convolutions, position = {}, 0  # PyTorch numbers the activations and poolings too
    with precision(floats, frozen=True):
        for repeats, width in _STACKS:
            for _ in range(repeats):
                convolutions[f"features.{position}"] = layer = layers.Conv2D(
                    width, 3, padding="same", activation="relu"
                )
                x, position = layer(x), position + 2
            x, position = layers.MaxPooling2D()(x), position + 1
        dense = [layers.Dense(4096, activation="relu", kernel_initializer="zeros") for _ in range(2)]
        # PyTorch flattens channel by channel.
        x = dense[1](dense[0](layers.Flatten()(ops.transpose(x, (0, 3, 1, 2)))))
    try:
        with safe_open(weights.files[TENSORS], "numpy") as file:
            names = _DENSE_NAMES["classifier.0.weight" in set(file.keys())]
            for name, layer in (convolutions | dict(zip(names, dense, strict=True))).items():
                kernel = file.get_tensor(f"{name}.weight")
                kernel = kernel.reshape(len(kernel), -1).T if layer in dense else kernel.transpose(2, 3, 1, 0)
                layer.set_weights([kernel.astype(np.float32), file.get_tensor(f"{name}.bias").astype(np.float32)])
    except (SafetensorError, KeyError, ValueError) as error:
        reason = " ".join(str(error).split())[:160]
        raise UserError(f"{weights.place} does not hold VGG19's weights as safetensors ({reason}).") from error
    model = keras.Model(pixels, ops.cast(x, "float32"))
    model.compile(jit_compile=should_compile(gains_on_cpu=False))
    return model
