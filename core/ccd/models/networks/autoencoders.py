"""The plain and the adversarial auto-encoder."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from ccd.models.device import floats_for
from ccd.models.networks.building import cross_entropy, precision, prepare, should_compile
from ccd.models.networks.encoders import CODE_WIDTH, Encoder, convolution, residual_block, signed
from ccd.models.networks.fitting import Trainer, fit, train_step
from ccd.models.pixels import WHOLE_VIEW, Pixels, square_crops
from ccd.models.runtime import Runtime
from ccd.models.settings import NetworkSettings
from ccd.models.training_data import TrainingData

_SHOWN = 8

# (cached pixels and their views, samples of the prior)
Batch = tuple[list[np.ndarray], np.ndarray]


def build_decoder(size: int) -> Any:
    code = keras.Input((CODE_WIDTH,))
    side = size // 16
    x = layers.Reshape((side, side, 512))(layers.Dense(side * side * 512)(code))
    for width in (256, 128, 64, 32):
        x = layers.UpSampling2D()(residual_block(x, width))
    x = convolution(3, activation="tanh")(layers.BatchNormalization(momentum=0.9)(x) * 0.25)
    return keras.Model(code, ops.cast(x, "float32"))


def build_discriminator() -> Any:
    x = code = keras.Input((CODE_WIDTH,))
    for _ in range(3):
        # With biases of zero, layer norm would hide the code's scale, and nothing would hold that to the prior's.
        dense = layers.Dense(1024, bias_initializer=keras.initializers.RandomNormal(stddev=0.5))
        x = layers.LeakyReLU(0.2)(layers.LayerNormalization()(dense(x)))
    return keras.Model(code, layers.Dense(1, dtype="float32")(layers.Dropout(0.25)(x)))


def sample_prior(count: int, random: np.random.Generator) -> np.ndarray:
    return np.maximum(random.standard_normal((count, CODE_WIDTH), np.float32), 0)


class _AsInTraining(layers.Layer):
    """The discriminator must see codes made with the batch's own statistics, as in the step that follows."""

    def __init__(self, model: Any) -> None:
        super().__init__(dtype="float32")
        self.model = model

    def compute_output_shape(self, input_shape: Any) -> Any:
        return self.model.output_shape

    def call(self, inputs: Any) -> Any:
        return self.model(inputs, training=True)


def _adversarial_steps(settings: NetworkSettings, encoder: Encoder) -> tuple[list[Any], Callable[[Batch], None]]:
    discriminator = prepare(build_discriminator(), settings, cross_entropy, gains_on_cpu=True)
    # A model trains all its trainable weights, so the encoder meets a frozen copy.
    copy = build_discriminator()
    copy.trainable = False
    inputs, picture = encoder.viewed_inputs()
    deceiver = prepare(keras.Model(inputs, copy(encoder.model(picture))), settings, cross_entropy, gains_on_cpu=False)
    coder = keras.Model(inputs, _AsInTraining(encoder.model)(picture))
    coder.compile(jit_compile=should_compile(gains_on_cpu=False))

    def step(batch: Batch) -> None:
        viewed, prior = batch
        real = np.ones((len(prior), 1), np.float32)
        train_step(
            discriminator, np.concatenate([prior, coder.predict_on_batch(viewed)]), np.concatenate([real, 0 * real])
        )
        for frozen, learnt in zip(copy.weights, discriminator.weights, strict=True):
            frozen.assign(ops.copy(learnt))
        train_step(deceiver, viewed, real)

    return [discriminator, deceiver], step


def train_autoencoder(
    settings: NetworkSettings,
    encoder: Encoder,
    pixels: Pixels,
    data: TrainingData,
    runtime: Runtime,
    checkpoint: Path,
    l1: float,
    adversarial: bool,
) -> list[np.ndarray]:
    """Returns the encoder's weights. Labels play no part."""
    title = "adversarial auto-encoder" if adversarial else "auto-encoder"
    inputs, picture = encoder.viewed_inputs()
    with precision(floats_for(settings.precision)):
        code = encoder.model(picture)
        rebuilt = build_decoder(encoder.size)(code)
        # The target is cut out on the device, so the model gives the loss itself.
        error = ops.mean(ops.square(rebuilt - signed(picture)), axis=(1, 2, 3)) / 2 + l1 * ops.sum(code, axis=1)
        model = prepare(keras.Model(inputs, error), settings, lambda _, loss: loss, gains_on_cpu=False)
        adversaries, adversarial_step = _adversarial_steps(settings, encoder) if adversarial else ([], None)
    preview = keras.Model(inputs, ops.concatenate([picture, (rebuilt + 1) * 127.5], axis=1))
    preview.compile(jit_compile=should_compile(gains_on_cpu=False))
    shown = pixels.take((data.judged if len(data.judged) else data.pictures)[:_SHOWN])[0]

    def make_batch(rows: np.ndarray, random: np.random.Generator) -> Batch:
        squares, aspects = pixels.take(data.pictures[rows])
        return [squares, square_crops(aspects, random)], sample_prior(len(rows), random)

    def step(batch: Batch) -> float:
        if adversarial_step:
            adversarial_step(batch)
        return train_step(model, batch[0], np.zeros(len(batch[1]), np.float32))

    def show_reconstructions() -> None:
        pairs = preview.predict_on_batch([shown, np.tile(WHOLE_VIEW, (len(shown), 1))])
        runtime.logger.report_picture(np.hstack(list(np.clip(pairs, 0, 255).astype(np.uint8))))

    models, cost = [model, *adversaries], settings.step_seconds()
    trainer = Trainer(title, len(data.pictures), models, encoder.model, make_batch, step, show_reconstructions, cost)
    return fit(trainer, settings, runtime, checkpoint)
