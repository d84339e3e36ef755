"""A detector's validated settings. `--set`, the window's form and a run's record all come from these."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

DINOV2 = "facebook/dinov2-small"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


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


class NetworkSettings(OptimizerConfig):
    precision: Literal["auto", "float32"] = "auto"
    """With auto, 16-bit floats are used where the hardware gains from them."""


class PretrainedSettings(Section):
    """A frozen pretrained encoder"""

    kind: Literal["pretrained"] = "pretrained"
    backbone: str = DINOV2
    """A Hugging Face name or a folder, of any image model that keras-hub can load."""
    size: int | None = Field(None, ge=28, le=1024)
    """The side in pixels to which images are scaled. If empty, 154 for DINOv2, and otherwise the model's own."""
    precision: Literal["auto", "float32"] = "auto"
    """With auto, 16-bit floats are used where the hardware gains from them."""


class VggSettings(Section):
    """VGG19, frozen, up to fc7"""

    kind: Literal["vgg19"] = "vgg19"
    backbone: str = "timm/vgg19.tv_in1k"
    """A Hugging Face name, a folder or a .safetensors file with ImageNet weights."""
    precision: Literal["auto", "float32"] = "auto"
    """With auto, 16-bit floats are used where the hardware gains from them."""


class CeddSettings(Section):
    """The CEDD descriptor"""

    kind: Literal["cedd"] = "cedd"
    size: int = Field(256, ge=2, le=4096)
    """The shorter side of a larger image is scaled down to this."""
    enlarge: bool = False
    """Smaller images are scaled up too."""


class ImportedSettings(Section):
    """Features made elsewhere"""

    kind: Literal["imported"] = "imported"
    file: str = ""
    """An .npz with the arrays ids and features, or a table with an id and the numbers in each row."""


class CnnSettings(NetworkSettings):
    """A plain CNN"""

    kind: Literal["cnn"] = "cnn"
    size: int = Field(128, ge=16, le=1024)
    """The side of a crop, in pixels."""
    convolutions: int = Field(5, ge=4, le=5)
    """Variant A has four, and B five."""


class ResnetSettings(NetworkSettings):
    """A residual network"""

    kind: Literal["resnet"] = "resnet"
    size: int = Field(64, ge=16, le=1024)
    """The side of a crop, in pixels."""


class FinetuneSettings(NetworkSettings):
    """A pretrained backbone, trained end to end"""

    kind: Literal["finetune"] = "finetune"
    backbone: str = DINOV2
    """A Hugging Face name or a folder, of any image model that keras-hub can load."""
    size: int | None = Field(None, ge=28, le=1024)
    """The side in pixels to which images are scaled. If empty, 154 for DINOv2, and otherwise the model's own."""
    trained_share: float = Field(1, gt=0, le=1)
    """The share of the backbone's weights that is trained, counted from its end."""


class AutoencoderSettings(NetworkSettings):
    """An auto-encoder's code"""

    kind: Literal["autoencoder"] = "autoencoder"
    size: int = Field(64, ge=16, le=512, multiple_of=16)
    """The side of a crop, in pixels."""
    adversarial: bool = False
    """A discriminator pushes the code toward a rectified unit Gaussian."""
    l1: float = Field(1e-6, ge=0)
    """The penalty on the code's activity."""


class RidgeSettings(Section):
    """Kernel ridge regression"""

    kind: Literal["ridge"] = "ridge"
    ridge: float | None = Field(None, ge=0.001)
    """The penalty. If empty, the one with the least out-of-fold error is taken."""
    sharpness: float = Field(2.0, gt=0, le=20)
    """The kernel is exp(sharpness × (cosine − 1))."""
    landmarks: int | None = Field(None, ge=2, le=32768)
    """Up to this many training images the fit is exact. If empty, 4,096, or on a CPU fewer past 70,000 images."""


class NeighbourSettings(Section):
    """Nearest neighbours"""

    kind: Literal["knn"] = "knn"
    neighbours: int = Field(32, ge=1, le=1024)
    """How many training images vote."""
    temperature: float = Field(0.07, ge=0.005)
    """A vote weighs exp(cosine / temperature)."""


class DenseSettings(OptimizerConfig):
    """One or two dense layers"""

    kind: Literal["logistic", "svm", "mlp"]
    hidden: int = Field(0, ge=0, le=16384)
    """The width of the first of two layers, or 0 for one layer."""
    dropout: float = Field(0, ge=0, lt=1)
    """The share of the last layer's inputs that is dropped in training."""
    l2: float = Field(0, ge=0)
    """Weight decay."""
    standardise: bool = True
    """Features are centred and scaled first."""
    stop_on: Literal["any threshold", "published thresholds"] = "any threshold"
    """Where validation F1 is taken to pick the epoch. The published ones are 0.075, 0.1, 0.125 and 0.15."""


class OwnOutputSettings(Section):
    """The network's own output layer"""

    kind: Literal["own"] = "own"

    @staticmethod
    def suits(extractor_kinds: list[str]) -> bool:
        return extractor_kinds in (["cnn"], ["resnet"], ["finetune"])


Classifier = CnnSettings | ResnetSettings | FinetuneSettings
Trained = Classifier | AutoencoderSettings
ExtractorSettings = PretrainedSettings | VggSettings | CeddSettings | ImportedSettings | Trained
HeadSettings = RidgeSettings | NeighbourSettings | DenseSettings | OwnOutputSettings


class CommonSettings(Section):
    name: str = Field(pattern=r"^[a-z0-9+-]{1,40}$")
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed on the same machine repeats a run."""
    threshold: Literal["best", "median"] | Annotated[float, Field(gt=0, le=1)] = "best"
    """A number; best, for the highest mean F1; or median, of the best in five folds of the validation set."""


class Recipe(CommonSettings):
    features: list[Annotated[ExtractorSettings, Field(discriminator="kind")]] = Field(min_length=1, max_length=8)
    head: HeadSettings = Field(discriminator="kind")
    shares: str = Field("", pattern=r"^ *([1-9][0-9]{0,2}( *, *[1-9][0-9]{0,2})*)? *$")
    """How much each extractor counts, as whole numbers with commas between. If empty, all count alike."""
    min_positives: int = Field(2, ge=1)
    """A concept is modelled if at least this many training images have it."""
    max_concepts: int | None = Field(None, ge=1)
    """Only this many of the most frequent concepts are modelled."""
    auc_filter: bool = False
    """Concepts with a validation ROC AUC under 0.5 are switched off."""
    trim_to: int | None = Field(None, ge=1)
    """A longer list loses its least frequent concepts. If empty, only a format's limit cuts it, by score."""

    @property
    def share_values(self) -> list[int]:
        return [int(share) for share in self.shares.replace(",", " ").split()]

    @model_validator(mode="after")
    def _parts_must_fit(self) -> Self:
        if len(self.share_values) not in (0, len(self.features)):
            raise ValueError("shares needs one number for each extractor")
        if self.head.kind == "own" and not self.head.suits([part.kind for part in self.features]):
            raise ValueError("the head own needs one network with an output layer; set another head")
        return self


class EnsembleRecipe(CommonSettings):
    runs: str = ""
    """The ids of finished runs, with commas between. If empty, the latest run of each detector."""
    weighting: Literal["fitted", "equal"] = "fitted"
    """Fitted weights give the least squared error on the validation images."""


AnyRecipe = Recipe | EnsembleRecipe


def parse_recipe(values: dict[str, object]) -> AnyRecipe:
    return (Recipe if "features" in values else EnsembleRecipe).model_validate(values)
