"""Fitting the logistic, SVM and two-layer heads, for all concepts at once."""

from collections.abc import Callable

import keras
import numpy as np
from scipy.special import expit, logit

from ccd.models.context import ModelContext
from ccd.models.networks.building import cross_entropy, output_layer, prepare, squared_hinge
from ccd.models.networks.fitting import Trainer, fit, train_step
from ccd.models.recipe import DenseSettings
from ccd.models.training_data import TrainingData

_PUBLISHED_THRESHOLDS = (0.075, 0.1, 0.125, 0.15)


def fit_layers(
    settings: DenseSettings,
    vectors: Callable[[np.ndarray], np.ndarray],
    training_data: TrainingData,
    context: ModelContext,
) -> list[np.ndarray]:
    """A kernel and a bias for each layer. `vectors` gives the inputs for some images."""
    keras.utils.set_random_seed(context.seed)
    training, is_svm = training_data.training, settings.kind == "svm"
    judged = vectors(training_data.judged)
    x = inputs = keras.Input(judged.shape[1:])
    if settings.hidden:
        decay = keras.regularizers.L2(settings.l2 / 2) if settings.l2 else None
        x = keras.layers.Dense(settings.hidden, activation="relu", kernel_regularizer=decay)(x)
    if settings.dropout:
        x = keras.layers.Dropout(settings.dropout)(x)
    biases = 2 * training.frequencies - 1 if is_svm else logit(training.frequencies)
    model = keras.Model(inputs, output_layer(biases, settings.l2)(x))
    prepare(model, settings, squared_hinge if is_svm else cross_entropy, gains_on_cpu=True)
    thresholds = _PUBLISHED_THRESHOLDS if settings.stop_on == "published thresholds" else None

    def make_batch(rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return vectors(training.images[rows]), training.targets(rows)

    def judge() -> float | None:
        if not len(judged):
            return None
        outputs = model.predict_on_batch(judged)
        return training_data.f1((outputs + 1) / 2 if is_svm else expit(outputs), thresholds)

    trainer = Trainer("head", len(training), [model], model, make_batch, lambda batch: train_step(model, *batch), judge)
    return fit(trainer, settings, context)
