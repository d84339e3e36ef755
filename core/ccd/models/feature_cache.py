"""Arrays that are computed once for each image."""

from pathlib import Path
from typing import Any

from ccd.base.progress import Progress
from ccd.base.text import counted, examples
from ccd.models.image_dataset import ImageDataset
from ccd.storage.cache import ArrayCache, CachedRows, Computation

# Raise this whenever decoding or pooling changes, so that old caches are not mixed with new rows.
CACHE_VERSION = 2


class FeatureCache:
    """A `key` has a "kind", and everything besides the image that shapes the result, arithmetic included."""

    def __init__(self, folder: Path, images: ImageDataset, progress: Progress) -> None:
        self.folder = folder
        self._images = images
        self._progress = progress

    def fetch(self, key: dict[str, Any], compute: Computation) -> CachedRows:
        """Returns a row for each image. `compute` gets the ids of those that are not cached yet."""
        broken: list[int] = []
        rows = self._arrays(key).fetch(self._images.digests, compute, broken.extend)
        if broken:
            remedy = " Set precision=float32 to keep them." if key.get("arithmetic", "float32") != "float32" else ""
            self._progress.notice(
                f"Left out {counted(len(broken), 'image')} with features that are not finite numbers:"
                f" {examples([self._images.labels[image] for image in broken])}.{remedy}"
            )
        return rows

    def is_complete(self, key: dict[str, Any]) -> bool:
        """Whether `fetch` would have nothing to compute."""
        return not self._arrays(key).missing(self._images.digests)

    def _arrays(self, key: dict[str, Any]) -> ArrayCache:
        return arrays_for(self.folder, key)


def arrays_for(folder: Path, key: dict[str, Any]) -> ArrayCache:
    return ArrayCache(folder, key | {"cache_version": CACHE_VERSION})
