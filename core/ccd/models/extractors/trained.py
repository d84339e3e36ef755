"""What extractors with a network that is trained on the project's own images share."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ccd.base.blocks import in_blocks
from ccd.models.context import ModelContext
from ccd.models.device import floats_for
from ccd.models.feature_cache import CACHE_VERSION
from ccd.models.pixels import Pixels, cached_pixels
from ccd.models.protocols import ARITHMETIC, Extractor
from ccd.models.runtime import Runtime
from ccd.models.settings import NetworkSettings
from ccd.models.stored import fingerprint
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows

if TYPE_CHECKING:
    from ccd.models.networks.encoders import Encoder


def named_weights(weights: Sequence[np.ndarray], has_output_layer: bool) -> dict[str, np.ndarray]:
    """The encoder's weights are numbered in Keras's order, because Keras's own names differ between processes."""
    output = ["output.kernel", "output.bias"] if has_output_layer else []
    names = [f"encoder.{at}" for at in range(len(weights) - len(output))]
    return dict(zip(names + output, weights, strict=True))


class TrainedNetwork(Extractor):
    """The state is `named_weights` and the arithmetic. The settings of a fitted one have the epochs filled in."""

    @abstractmethod
    def build(self, pretrained: bool) -> "Encoder":
        """Returns a new network. With `pretrained`, it starts from the backbone's weights."""

    def train(
        self, encoder: "Encoder", pixels: Pixels, data: TrainingData, runtime: Runtime, checkpoint: Path
    ) -> list[np.ndarray]:
        """Returns the encoder's weights, then those of an output layer if there is one. By default, a classifier's."""
        from ccd.models.networks.classifiers import train_classifier

        finetuning = self.settings.needs_backbone
        return train_classifier(self.settings, encoder, pixels, data, runtime, checkpoint, finetuning)

    @classmethod
    def fit(
        cls, settings: NetworkSettings, backbone: Weights | None, data: TrainingData | None, context: ModelContext
    ) -> Self:
        assert data is not None
        context.progress.begin("Starting the network")
        device = context.start_device()
        state = {ARITHMETIC: np.array(floats_for(settings.precision))}
        encoder = cls(settings, backbone, state).seeded_encoder(context.seed, pretrained=True)
        pixels = cached_pixels(encoder.size, context)
        data = data.only(pixels.images)
        count = len(data.training if settings.learns_labels else data.pictures)
        settings = settings.model_copy(update={"epochs": settings.planned_epochs(count, device.is_gpu)})
        untrained = cls(settings, backbone, state)
        checkpoint = context.cache.folder / "networks" / f"{untrained._training_key(data, context, device.backend)}.npz"
        weights = untrained.train(encoder, pixels, data, context.runtime, checkpoint)
        return cls(settings, backbone, state | named_weights(weights, settings.has_output_layer))

    def seeded_encoder(self, seed: int, pretrained: bool) -> "Encoder":
        from ccd.models.networks.building import precision, set_seed

        set_seed(seed)
        with precision(self._floats):
            return self.build(pretrained)

    def embed(self, context: ModelContext) -> CachedRows:
        weights = [self.state[f"encoder.{at}"] for at in range(sum(key.startswith("encoder.") for key in self.state))]

        def encode(images: list[int]) -> Iterator[tuple[list[int], np.ndarray]]:
            context.progress.begin("Starting the network")
            context.start_device()
            from ccd.models.networks.encoders import whole_image_runner

            encoder = self.seeded_encoder(context.seed, pretrained=False)
            encoder.model.set_weights(weights)
            pixels = cached_pixels(encoder.size, context)
            run = whole_image_runner(encoder, encoder.model, context.progress)
            decoded = np.intersect1d(images, pixels.images)
            context.progress.begin("Encoding images", len(decoded))
            for block in in_blocks(decoded, 256):
                with context.logger.timing(len(block) * self.settings.encoding_seconds()):
                    vectors = run(pixels.take(block)[0])
                yield block.tolist(), vectors.astype(np.float32)
                context.progress.advance(len(block))

        network = fingerprint(self._description(), weights)
        return context.cache.fetch({"kind": self.settings.kind, "network": network, "arithmetic": self._floats}, encode)

    @property
    def _floats(self) -> str:
        return floats_for(str(self.arithmetic))

    def _description(self) -> list[Any]:
        return [self.settings.model_dump(), self.backbone and self.backbone.digest, self._floats]

    def _training_key(self, data: TrainingData, context: ModelContext, backend: str) -> str:
        """Covers all that shapes the result, so the same request resumes a checkpoint and no other can."""
        images, labels = data.pictures, []
        if self.settings.learns_labels:
            images, labels = np.concatenate([data.training.images, data.judged]), [data.concepts]
            for truth in (data.training.truth, data.truth.of(data.judged)):
                cells = truth.present, truth.absent, truth.unsure
                labels += [truth.complete, *(places for matrix in cells for places in matrix.nonzero())]
        digests = [context.images.digests[image] for image in images]
        return fingerprint([*self._description(), context.seed, backend, CACHE_VERSION, digests], labels)
