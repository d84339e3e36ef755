"""A detector's validated settings. `--set`, the window and a run's record all go through these."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


class PretrainedSettings(Section):
    kind: Literal["pretrained"] = "pretrained"
    backbone: str = "facebook/dinov2-small"
    """A Hugging Face name, or a folder with config.json and model.safetensors."""
    size: int = Field(154, ge=28, le=1024)
    """The side in pixels to which images are scaled."""
    precision: Literal["auto", "float32"] = "auto"
    """With auto, 16-bit floats are used where the hardware gains from them."""


class RidgeSettings(Section):
    kind: Literal["ridge"] = "ridge"
    ridge: float | None = Field(None, ge=0.001)
    """The penalty. If empty, the one with the least out-of-fold error is taken."""
    sharpness: float = Field(2.0, gt=0, le=20)
    """The kernel is exp(sharpness × (cosine − 1))."""
    landmarks: int = Field(4096, ge=2, le=32768)
    """Up to this many training images the fit is exact. Past it, they are compared with a sample of this size."""


class Recipe(Section):
    name: str
    features: list[PretrainedSettings] = Field(min_length=1)
    head: RidgeSettings
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed on the same machine repeats a run."""
    min_positives: int = Field(2, ge=1)
    """A concept is modelled if at least this many training images have it."""
