"""A detector's validated settings. `--set`, the window's form and a run's record all come from these."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from ccd.models.registry import EXTRACTORS, HEADS
from ccd.models.settings import ExtractorSettings, HeadSettings, Section

DINOV2 = "facebook/dinov2-small"
LONGEST_NAME = 40


class CommonSettings(Section):
    name: str = Field(pattern=rf"^[a-z0-9+-]{{1,{LONGEST_NAME}}}$")
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed on the same machine repeats a run."""
    threshold: Literal["best", "median"] | Annotated[float, Field(gt=0, le=1)] = "best"
    """A number; best, for the highest mean F1; or median, of the best in five folds of the validation set."""


class Recipe(CommonSettings):
    features: list[Annotated[SerializeAsAny[ExtractorSettings], BeforeValidator(EXTRACTORS.parse)]] = Field(
        min_length=1, max_length=8
    )
    head: Annotated[SerializeAsAny[HeadSettings], BeforeValidator(HEADS.parse)]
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

    @property
    def trains_extractors(self) -> bool:
        """If not, the features depend only on the settings, the weights and the arithmetic, and need no run."""
        return any(part.trains for part in self.features)

    @property
    def reads_pixels(self) -> bool:
        return all(part.reads_pixels for part in self.features)

    @property
    def keeps_image_features(self) -> bool:
        return self.head.keeps_image_features or any(part.keeps_image_features for part in self.features)

    @property
    def is_out_of_fold(self) -> bool:
        """A network that has learnt the labels has put them into the features, whatever the head leaves out."""
        return self.head.out_of_fold and not any(part.learns_labels for part in self.features)

    @model_validator(mode="after")
    def _parts_must_fit(self) -> Self:
        if len(self.share_values) not in (0, len(self.features)):
            raise ValueError("shares needs one number for each extractor")
        if misfit := self.head.misfit(self.features):
            raise ValueError(misfit)
        return self


class EnsembleRecipe(CommonSettings):
    runs: str = ""
    """The ids of finished runs, with commas between. If empty, the latest run of each recipe."""
    weighting: Literal["fitted", "equal"] = "fitted"
    """Fitted weights give the least squared error on the validation images."""


AnyRecipe = Recipe | EnsembleRecipe


def parse_recipe(values: dict[str, object]) -> AnyRecipe:
    """Raises UserError if a part's plug-in is missing, and ValidationError for other faults."""
    return (Recipe if "features" in values else EnsembleRecipe).model_validate(values)
