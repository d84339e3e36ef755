"""Training an encoder end to end under a dense output layer."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy.special import expit, logit

from ccd.base.blocks import in_blocks
from ccd.models.device import floats_for
from ccd.models.networks.building import cross_entropy, output_layer, precision, prepare
from ccd.models.networks.encoders import Encoder, whole_image_runner
from ccd.models.networks.fitting import Trainer, fit, train_step
from ccd.models.pixels import Pixels, jittered_views, square_crops
from ccd.models.runtime import Runtime
from ccd.models.settings import NetworkSettings
from ccd.models.training_data import TrainingData

_DROPOUT, _FINETUNE_DROPOUT = 0.5, 0.1
# A pretrained backbone needs a small rate and a new output layer a large one. Under Adam, magnifying the layer's
# input is the same as raising its rate to this.
_FINETUNE_OUTPUT_RATE = 1e-3


def train_classifier(
    settings: NetworkSettings,
    encoder: Encoder,
    pixels: Pixels,
    data: TrainingData,
    runtime: Runtime,
    checkpoint: Path,
    finetuning: bool,
) -> list[np.ndarray]:
    """Returns the encoder's weights, then the output layer's kernel and bias."""
    gain = max(1, _FINETUNE_OUTPUT_RATE / settings.rate) if finetuning else 1
    choose_views = jittered_views if finetuning else square_crops
    training = data.training

    dropout = keras.layers.Dropout(_FINETUNE_DROPOUT if finetuning else _DROPOUT)
    picture = keras.Input(encoder.model.input_shape[1:])
    logits = output_layer(logit(training.frequencies))(dropout(encoder.model(picture)) * gain)
    classifier = keras.Model(picture, logits)
    inputs, viewed = encoder.viewed_inputs()
    with precision(floats_for(settings.precision)):  # under float16, this makes Keras scale the loss
        model = prepare(keras.Model(inputs, classifier(viewed)), settings, cross_entropy, gains_on_cpu=False)
    run = whole_image_runner(encoder, classifier, runtime.progress)

    def make_batch(rows: np.ndarray, random: np.random.Generator) -> tuple[Any, np.ndarray]:
        squares, aspects = pixels.take(training.images[rows])
        return [squares, choose_views(aspects, random)], training.targets(rows)

    def judge() -> float | None:
        if not len(data.judged):
            return None
        return data.f1(expit(np.concatenate([run(pixels.take(block)[0]) for block in in_blocks(data.judged, 256)])))

    trainer = Trainer(
        "network",
        len(training),
        [model],
        classifier,
        make_batch,
        lambda batch: train_step(model, *batch),
        judge,
        settings.step_seconds(),
    )
    *weights, kernel, bias = fit(trainer, settings, runtime, checkpoint)
    return [*weights, kernel * np.float32(gain), bias]
