"""The networks that CCD trains, from a picture to its feature vector."""

import math
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from ccd.base.progress import Progress
from ccd.models.inference import BatchRunner
from ccd.models.networks import DEVICE
from ccd.models.networks.building import should_compile
from ccd.models.pixels import WHOLE_VIEW, cached_side
from ccd.models.weights import Weights

CODE_WIDTH = 512
# Keras's 0.99 needs thousands of steps to settle, and a short schedule has hundreds.
_NORM_MOMENTUM = 0.9


@dataclass(frozen=True)
class Encoder:
    """`model` takes float pictures of `size` pixels a side, with values from 0 to 255."""

    model: Any
    size: int

    def viewed_inputs(self) -> tuple[list[Any], Any]:
        """Inputs for cached pixels and their views, and the pictures cut from them."""
        inputs = [keras.Input((cached_side(self.size),) * 2 + (3,), dtype="uint8"), keras.Input((len(WHOLE_VIEW),))]
        return inputs, View(self.size)(inputs)


class View(layers.Layer):
    """Cuts each image's own view out of the cached square, on the device, by bilinear sampling."""

    def __init__(self, size: int) -> None:
        super().__init__(dtype="float32")
        self.size = size

    def compute_output_spec(self, inputs: Any) -> Any:
        return keras.KerasTensor((None, self.size, self.size, 3))

    def call(self, inputs: Any) -> Any:
        pixels, views = (
            inputs if isinstance(inputs, list | tuple) else (inputs, ops.convert_to_tensor(WHOLE_VIEW[None]))
        )
        for axis in range(2):
            pixels = ops.transpose(
                self._sample_rows(pixels, views[:, axis, None], views[:, axis + 2, None]), (0, 2, 1, 3)
            )
        return ops.clip(pixels * views[:, 4, None, None, None] + views[:, 5, None, None, None], 0, 255)

    def _sample_rows(self, pixels: Any, start: Any, extent: Any) -> Any:
        side, width = pixels.shape[1:3]
        shares = start + extent * (ops.arange(self.size, dtype="float32") + 0.5) / self.size
        position = ops.clip(shares * side - 0.5, 0, side - 1.001)
        above = ops.cast(ops.floor(position), "int32") + side * ops.arange(ops.shape(pixels)[0], dtype="int32")[:, None]
        rows = ops.reshape(pixels, (-1, width, 3))
        upper, lower = (ops.cast(ops.take(rows, above + step, axis=0), "float32") for step in (0, 1))
        return upper + (lower - upper) * (position - ops.floor(position))[:, :, None, None]


def whole_image_runner(encoder: Encoder, model: Any, progress: Progress) -> BatchRunner:
    """Runs a model that takes pictures on cached pixels. Networks train on crops, and are applied to whole images."""
    pixels = encoder.viewed_inputs()[0][0]
    whole = keras.Model(pixels, model(View(encoder.size)(pixels)))
    whole.compile(jit_compile=should_compile(gains_on_cpu=False))
    return BatchRunner(whole, 128 if DEVICE.is_gpu else 32, progress)


def plain_cnn(size: int, convolutions: int) -> Encoder:
    picture = keras.Input((size, size, 3))
    x = signed(picture)
    for at, width in enumerate((64, 128, 256, 512, 512)[:convolutions]):
        x = convolution(width, stride=2, kernel=3 if at else 5, activation="relu")(x)
    return _encoder(picture, layers.GlobalAveragePooling2D()(x))


def residual_network(size: int) -> Encoder:
    picture = keras.Input((size, size, 3))
    x = signed(picture)
    for at, width in enumerate((64, 128, 256, 256, 512)):
        x = residual_block(x, width, stride=2 if at else 1)
    return _encoder(picture, layers.ReLU()(layers.GlobalAveragePooling2D()(x)))


def code_network(size: int) -> Encoder:
    """The first half of an auto-encoder."""
    picture = keras.Input((size, size, 3))
    x = signed(picture)
    for width in (64, 128, 256, 512):
        x = residual_block(x, width, stride=2)
    return _encoder(picture, layers.Dense(CODE_WIDTH, activation="relu")(layers.GlobalAveragePooling2D()(x)))


def _encoder(picture: Any, features: Any) -> Encoder:
    return Encoder(keras.Model(picture, ops.cast(features, "float32")), picture.shape[1])


def backbone_encoder(weights: Weights, size: int | None, trained_share: float, pretrained: bool) -> Encoder:
    """Only the last `trained_share` of the backbone's weights is trainable."""
    from ccd.models.networks.backbones import last_features, load_backbone

    backbone, preprocessing = load_backbone(weights, size, pretrained)
    sizes = np.cumsum([math.prod(weight.shape) for weight in backbone.trainable_weights])
    for weight, reached in zip(backbone.trainable_weights, (sizes / sizes[-1]).tolist(), strict=True):
        # The mask token serves pretraining only, and Keras would warn of it.
        weight.trainable = weight.name != "mask_token" and reached > 1 - trained_share
    picture = keras.Input((preprocessing.size, preprocessing.size, 3))
    features = last_features(backbone, preprocessing(picture))
    features = layers.LayerNormalization(center=False, scale=False, dtype="float32")(features)
    return Encoder(keras.Model(picture, features), preprocessing.size)


def signed(picture: Any) -> Any:
    return picture / 127.5 - 1


def convolution(width: int, stride: int = 1, kernel: int = 3, activation: str | None = None) -> Any:
    # Without a ReLU after it, He's variance would double the signal at each layer.
    initialiser = "he_normal" if activation else "lecun_normal"
    return layers.Conv2D(width, kernel, stride, "same", activation=activation, kernel_initializer=initialiser)


def residual_block(x: Any, width: int, stride: int = 1) -> Any:
    branch = x
    for step in (1, stride):
        branch = convolution(width, step)(layers.ReLU()(layers.BatchNormalization(momentum=_NORM_MOMENTUM)(branch)))
    return layers.Add()([convolution(width, stride)(x), layers.BatchNormalization(momentum=_NORM_MOMENTUM)(branch)])
