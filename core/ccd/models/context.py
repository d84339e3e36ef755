"""What extractors are given to work with."""

from collections.abc import Sequence
from pathlib import Path

from ccd.base.progress import Progress
from ccd.models.feature_cache import FeatureCache
from ccd.models.image_dataset import ImageDataset
from ccd.models.run_logger import RunLogger
from ccd.models.runtime import Runtime


class ModelContext(Runtime):
    """A runtime together with `images` as they are on disk now, and their `cache`."""

    def __init__(
        self,
        source: Path,
        names: Sequence[str],
        digests: Sequence[str | None],
        cache_folder: Path,
        progress: Progress,
        seed: int,
    ) -> None:
        super().__init__(RunLogger(progress), seed, cache_folder)
        self.images = ImageDataset(source, names, digests, progress)
        self.cache = FeatureCache(cache_folder, self.images, progress)

    @property
    def runtime(self) -> Runtime:
        """The part that a head gets."""
        return Runtime(self.logger, self.seed, self.cache.folder)
