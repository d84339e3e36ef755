"""Features from a network that is trained on the project's own images."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.models.context import Workbench
from ccd.models.costs import network_epochs, seconds_an_image
from ccd.models.extractors.pixels import cached_pixels
from ccd.models.recipe import AutoencoderSettings, Trained
from ccd.models.training_data import Lesson
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows


def _fingerprint(description: object, arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()[:24]


def train_network(
    settings: Trained, backbone: Weights | None, lesson: Lesson, bench: Workbench
) -> tuple[Trained, list[np.ndarray]]:
    """The settings with the epochs filled in, and the weights. A classifier's last two are its output layer's.

    The checkpoint is named by all that shapes the result, so the same request resumes it and no other can.
    """
    bench.progress.begin("Starting the network")
    device = bench.start_device()
    from ccd.models.networks import autoencoders, building, classifiers, encoders

    encoder = encoders.build_encoder(settings, backbone, bench.seed, pretrained=True)
    pixels = cached_pixels(encoder.size, bench)
    lesson = lesson.only(pixels.images)
    unsupervised = isinstance(settings, AutoencoderSettings)
    images = lesson.pictures if unsupervised else lesson.training.images
    settings = settings.model_copy(update={"epochs": network_epochs(settings, len(images), device.is_gpu)})

    labels = [lesson.concepts]
    for truth in (lesson.training.truth, lesson.truth.of(lesson.judged)):
        labels += [truth.complete, *(a for m in (truth.present, truth.absent, truth.unsure) for a in m.nonzero())]
    seen = [bench.digests[image] for image in (images if unsupervised else [*images, *lesson.judged])]
    identity = [settings.model_dump(), backbone and backbone.digest, bench.seed, building.BACKEND, seen]
    checkpoint = bench.cache_folder / "networks" / f"{_fingerprint(identity, [] if unsupervised else labels)}.npz"
    if isinstance(settings, AutoencoderSettings):
        return settings, autoencoders.train_autoencoder(settings, encoder, pixels, lesson, bench, checkpoint)
    return settings, classifiers.train_classifier(settings, encoder, pixels, lesson, bench, checkpoint)


def network_features(
    settings: Trained, backbone: Weights | None, weights: Sequence[np.ndarray], bench: Workbench
) -> CachedRows:
    def encode(images: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
        bench.progress.begin("Starting the network")
        bench.start_device()
        from ccd.models.networks import encoders

        encoder = encoders.build_encoder(settings, backbone, bench.seed, pretrained=False)
        encoder.model.set_weights(weights[: len(encoder.model.weights)])
        pixels = cached_pixels(encoder.size, bench)
        run = encoders.whole_image_runner(encoder, encoder.model, bench)
        decoded = np.intersect1d(images, pixels.images)
        bench.progress.begin("Encoding images", len(decoded))
        for block in in_blocks(decoded, 256):
            with bench.timing(len(block) * seconds_an_image(settings)[1]):
                vectors = run(pixels.take(block)[0])
            yield block.tolist(), vectors.astype(np.float32)
            bench.progress.advance(len(block))

    return bench.cached({"kind": settings.kind, "network": _fingerprint(settings.model_dump(), weights)}, encode)
