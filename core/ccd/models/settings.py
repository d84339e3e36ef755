"""What the settings of every extractor and head have in common, with the capabilities that each declares.

Other code asks for a capability, never for a kind.
"""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

# With no number of epochs given, a network gets about this long on the reference CPU, or 100 times the work on a GPU.
_CPU_BUDGET_SECONDS, _GPU_BUDGET_FACTOR, _MOST_EPOCHS = 120, 100, 40
_VALIDATED_EACH_EPOCH = 500


class Section(BaseModel):
    """The docstring of a subclass is its title in the form, and those of its fields are their help."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


class ExtractorSettings(Section):
    kind: str

    trains: ClassVar[bool] = False
    """It is fitted on the project's images, so it has features only once trained."""
    learns_labels: ClassVar[bool] = False
    """The features of a training image depend on its labels, so no head's scores for it are out-of-fold."""
    reads_pixels: ClassVar[bool] = True
    """It can give features for any picture, not only for the images that it was fitted with."""
    keeps_image_features: ClassVar[bool] = False
    """Its fitted state holds something of individual images."""
    needs_backbone: ClassVar[bool] = False
    """It has a setting `backbone`, which names pretrained weights."""
    keeps_backbone_weights: ClassVar[bool] = False
    """Its fitted state holds all weights, so a saved run needs only the backbone's configuration."""
    has_output_layer: ClassVar[bool] = False
    """Its fitted state has `output.kernel` and `output.bias`, which give log-odds from its features."""
    has_patches: ClassVar[bool] = False
    """It implements `Extractor.embed_patches`."""

    def encoding_seconds(self) -> float:
        """Per image, on the reference machine of docs/performance.md."""
        return 0.001

    def too_large(self, images: int) -> str | None:
        """Returns why it cannot take so many images, or None if it can."""
        return None

    def fitting_seconds(self, training: int, images: int, on_gpu: bool) -> float:
        """On the reference machine, with `training` of the project's `images` in the training split."""
        return 0


class HeadSettings(Section):
    kind: str

    out_of_fold: ClassVar[bool] = False
    """Fitting it also gives each training image a score that owes nothing to the labels of its group."""
    keeps_image_features: ClassVar[bool] = True
    """Its fitted state holds something of individual images. That is assumed unless a head denies it."""
    reads_patches: ClassVar[bool] = False
    """It gets `Features.patches`."""
    locates: ClassVar[bool] = False
    """It implements `Head.locate`."""

    def misfit(self, extractors: Sequence[ExtractorSettings]) -> str | None:
        """Returns why this head cannot follow these extractors, or None if it can."""
        if self.reads_patches and not any(extractor.has_patches for extractor in extractors):
            return f"the head {self.kind} needs an extractor that gives patches; set another head"
        return None

    def fitting_seconds(self, training: int, images: int) -> float:
        """To fit it on `training` images and to score all `images`."""
        return images / 800


class OptimizerConfig(Section):
    """What all training by gradient descent has in common."""

    epochs: int | None = Field(None, ge=1)
    """If empty, as many as suit the device and the number of images."""
    patience: int | None = Field(None, ge=1)
    """Stop after this many epochs without a better validation F1. The best epoch is kept either way."""
    batch_size: int = Field(32, ge=1, le=65536)
    """Halved if memory runs out."""
    rate: float = Field(1e-3, gt=0, le=10)
    """The learning rate."""
    schedule: Literal["cosine", "flat"] = "cosine"
    """Cosine warms up and then falls to zero."""
    decay: float = Field(0, ge=0)
    """The rate is divided by 1 + decay × step."""
    optimiser: Literal["adam", "amsgrad", "sgd"] = "adam"
    """The rule for each step."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """SGD's momentum, or Adam's first beta."""


class NetworkSettings(OptimizerConfig, ExtractorSettings):
    """An extractor that is trained by gradient descent."""

    trains = True

    precision: Literal["auto", "float32"] = "auto"
    """With auto, 16-bit floats are used where the hardware gains from them."""

    def step_seconds(self) -> float:
        """To train on one image once, on the reference machine."""
        raise NotImplementedError

    def planned_epochs(self, images: int, on_gpu: bool) -> int:
        budget = _CPU_BUDGET_SECONDS * (_GPU_BUDGET_FACTOR if on_gpu else 1)
        return self.epochs or max(2, min(round(budget / self.step_seconds() / max(images, 1)), _MOST_EPOCHS))

    def fitting_seconds(self, training: int, images: int, on_gpu: bool) -> float:
        validation = min(images - training, _VALIDATED_EACH_EPOCH) * self.encoding_seconds()
        return self.planned_epochs(training, on_gpu) * (training * self.step_seconds() + validation)
