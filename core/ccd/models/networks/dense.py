"""Fitting the logistic, SVM and two-layer heads, for all concepts at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import keras
import numpy as np
from scipy.special import expit, logit

from ccd.models.networks.building import cross_entropy, output_layer, prepare, squared_hinge
from ccd.models.networks.fitting import Trainer, fit, train_step
from ccd.models.runtime import Runtime
from ccd.models.settings import OptimizerConfig
from ccd.models.training_data import TrainingData


@dataclass(frozen=True)
class DenseDesign:
    hidden: int
    dropout: float
    l2: float
    is_svm: bool
    thresholds: Sequence[float] | None
    """Where validation F1 is taken to pick the epoch. With None, at the best of all."""


def fit_layers(
    design: DenseDesign,
    settings: OptimizerConfig,
    vectors: Callable[[np.ndarray], np.ndarray],
    data: TrainingData,
    runtime: Runtime,
) -> list[np.ndarray]:
    """Returns a kernel and a bias for each layer. `vectors` gives the inputs for some images."""
    keras.utils.set_random_seed(runtime.seed)
    training, is_svm = data.training, design.is_svm
    judged = vectors(data.judged)
    x = inputs = keras.Input(judged.shape[1:])
    if design.hidden:
        decay = keras.regularizers.L2(design.l2 / 2) if design.l2 else None
        x = keras.layers.Dense(design.hidden, activation="relu", kernel_regularizer=decay)(x)
    if design.dropout:
        x = keras.layers.Dropout(design.dropout)(x)
    biases = 2 * training.frequencies - 1 if is_svm else logit(training.frequencies)
    model = keras.Model(inputs, output_layer(biases, design.l2)(x))
    prepare(model, settings, squared_hinge if is_svm else cross_entropy, gains_on_cpu=True)

    def make_batch(rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return vectors(training.images[rows]), training.targets(rows)

    def judge() -> float | None:
        if not len(judged):
            return None
        outputs = model.predict_on_batch(judged)
        return data.f1((outputs + 1) / 2 if is_svm else expit(outputs), design.thresholds)

    trainer = Trainer("head", len(training), [model], model, make_batch, lambda batch: train_step(model, *batch), judge)
    return fit(trainer, settings, runtime)
