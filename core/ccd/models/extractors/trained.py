"""Features from a network that is trained on the project's own images."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.models.context import ModelContext
from ccd.models.costs import network_epochs, seconds_per_image
from ccd.models.extractors.pixels import cached_pixels
from ccd.models.recipe import AutoencoderSettings, Trained
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows


def _fingerprint(description: object, arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:24]


def train_network(
    settings: Trained, backbone: Weights | None, training_data: TrainingData, context: ModelContext
) -> tuple[Trained, list[np.ndarray]]:
    """The settings with the epochs filled in, and the weights. A classifier's last two are its output layer's.

    The checkpoint is named by all that shapes the result, so the same request resumes it and no other can.
    """
    context.progress.begin("Starting the network")
    device = context.start_device()
    from ccd.models.networks import autoencoders, building, classifiers, encoders

    encoder = encoders.build_encoder(settings, backbone, context.seed, pretrained=True)
    pixels = cached_pixels(encoder.size, context)
    training_data = training_data.only(pixels.images)
    unsupervised = isinstance(settings, AutoencoderSettings)
    images = training_data.pictures if unsupervised else training_data.training.images
    settings = settings.model_copy(update={"epochs": network_epochs(settings, len(images), device.is_gpu)})

    labels = [training_data.concepts]
    for truth in (training_data.training.truth, training_data.truth.of(training_data.judged)):
        labels += [truth.complete, *(a for m in (truth.present, truth.absent, truth.unsure) for a in m.nonzero())]
    seen = [context.digests[image] for image in (images if unsupervised else [*images, *training_data.judged])]
    identity = [settings.model_dump(), backbone and backbone.digest, context.seed, building.BACKEND, seen]
    checkpoint = context.cache_folder / "networks" / f"{_fingerprint(identity, [] if unsupervised else labels)}.npz"
    if isinstance(settings, AutoencoderSettings):
        return settings, autoencoders.train_autoencoder(settings, encoder, pixels, training_data, context, checkpoint)
    return settings, classifiers.train_classifier(settings, encoder, pixels, training_data, context, checkpoint)


def network_features(
    settings: Trained, backbone: Weights | None, weights: Sequence[np.ndarray], context: ModelContext
) -> CachedRows:
    def encode(images: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        context.progress.begin("Starting the network")
        context.start_device()
        from ccd.models.networks import encoders

        encoder = encoders.build_encoder(settings, backbone, context.seed, pretrained=False)
        encoder.model.set_weights(weights[: len(encoder.model.weights)])
        pixels = cached_pixels(encoder.size, context)
        run = encoders.whole_image_runner(encoder, encoder.model, context)
        decoded = np.intersect1d(images, pixels.images)
        context.progress.begin("Encoding images", len(decoded))
        for block in in_blocks(decoded, 256):
            with context.timing(len(block) * seconds_per_image(settings)[1]):
                vectors = run(pixels.take(block)[0])
            yield block.tolist(), vectors.astype(np.float32)
            context.progress.advance(len(block))

    return context.cached({"kind": settings.kind, "network": _fingerprint(settings.model_dump(), weights)}, encode)
