"""Features that were made elsewhere."""

from pathlib import Path
from typing import Literal, Self

from ccd.base.errors import UserError
from ccd.formats.matrices import read_features
from ccd.models.context import ModelContext
from ccd.models.protocols import Extractor
from ccd.models.registry import register
from ccd.models.settings import ExtractorSettings
from ccd.models.training_data import TrainingData
from ccd.models.weights import Weights
from ccd.storage.cache import CachedRows


class ImportedSettings(ExtractorSettings):
    """Features made elsewhere"""

    reads_pixels = False
    keeps_image_features = True

    kind: Literal["imported"] = "imported"
    file: str = ""
    """An .npz with the arrays ids and features, or a table with an id and the numbers in each row."""


@register(ImportedSettings)
class Imported(Extractor):
    """The state is `values` of shape (rows, features), and `rows`: the row of each image, or −1."""

    @classmethod
    def fit(
        cls, settings: ImportedSettings, backbone: Weights | None, data: TrainingData | None, context: ModelContext
    ) -> Self:
        if not settings.file:
            raise UserError("Imported features need their file. Name it in the setting file.")
        matrix = read_features(Path(settings.file).expanduser())
        rows = matrix.rows_of(context.images.labels, context.images.index(), context.progress)
        return cls(settings, None, {"values": matrix.values, "rows": rows})

    def embed(self, context: ModelContext) -> CachedRows:
        return CachedRows(self.state["values"], self.state["rows"])
