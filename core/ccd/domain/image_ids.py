"""The ids by which files know images, and the way back from an id to an image."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

DICOM_SUFFIXES = {".dcm", ".dicom", ".dic", ".ima"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp"} | DICOM_SUFFIXES
_DISPLACED = re.compile(r" \(missing(?: [0-9]+)?\)$")


def displaced_path(path: str, image: int) -> str:
    """The path of an image whose file holds another picture now. Nothing is found there, and no id matches it."""
    return f"{path} (missing {image})"


def is_displaced(path: str) -> bool:
    return path.endswith(")") and _DISPLACED.search(path) is not None


def original_path(path: str) -> str:
    return _DISPLACED.sub("", path) if path.endswith(")") else path


def without_suffix(path: str) -> str:
    start, dot, suffix = path.rpartition(".")
    return start if dot + suffix.lower() in IMAGE_SUFFIXES else path


def stem(path: str) -> str:
    return without_suffix(path.rpartition("/")[2])


def unique_ids(paths: Sequence[str]) -> list[str]:
    """For each path its stem; if another shares that, the path without its suffix; failing that, the whole path."""
    ids = [stem(path) for path in paths]
    if len(set(ids)) == len(ids):
        return ids
    for longer in (without_suffix, str):
        counts = Counter(ids)
        ids = [longer(path) if counts[name] > 1 else name for name, path in zip(ids, paths, strict=True)]
    return ids


def _comparable(text: str) -> str:
    # macOS stores file names decomposed, while people type them composed.
    return unicodedata.normalize("NFC", text.replace("\\", "/")).removeprefix("./")


class ImageIndex:
    """Finds images by an id as people write it: with or without folders and suffix, in any letter case."""

    def __init__(self, paths: Sequence[str], aliases: Sequence[str] = ()) -> None:
        self.has_aliases = bool(aliases)
        self._aliases = {alias: image for image, alias in enumerate(aliases)}
        self.paths = [_comparable(path) for path in paths]
        self._by_stem = defaultdict(list)
        for image, path in enumerate(self.paths):
            self._by_stem[stem(path).casefold()].append(image)
        self._by_ending: dict[str, dict[str, list[int]]] = {}

    def has(self, image_id: str) -> bool:
        return stem(_comparable(image_id)).casefold() in self._by_stem or image_id.lower() in self._aliases

    def find(self, image_id: str) -> list[int]:
        """The best matches. Several mean that the id does not tell them apart."""
        if image_id.lower() in self._aliases:
            return [self._aliases[image_id.lower()]]
        written = _comparable(image_id)
        key = stem(written).casefold()
        images = self._by_stem.get(key, [])
        if "/" in written and images:
            images = self._in_folders(key, _folders(written))
        if len(images) > 1:
            name = written.rpartition("/")[2]
            closeness = [_closeness(self.paths[image], name) for image in images]
            best = max(closeness)
            images = [image for image, value in zip(images, closeness, strict=True) if value == best]
        return images

    def _in_folders(self, key: str, folders: list[str]) -> list[int]:
        """The images whose folders end as the written ones do, or with whose folders the written ones end."""
        if key not in self._by_ending:
            endings: dict[str, list[int]] = self._by_ending.setdefault(key, defaultdict(list))
            for image in self._by_stem[key]:
                own = _folders(self.paths[image])
                endings["^" + "/".join(own)].append(image)
                for start in range(len(own)):
                    endings["/".join(own[start:])].append(image)
        endings = self._by_ending[key]
        tails = ["/".join(folders[start:]) for start in range(len(folders) + 1)]
        options = ["^" + tails[0], tails[0], *("^" + tail for tail in tails[1:])]
        return next((endings[option] for option in options if option in endings), [])


def _folders(path: str) -> list[str]:
    return path.casefold().split("/")[:-1]


def _closeness(path: str, name: str) -> tuple[bool, bool]:
    own = path.rpartition("/")[2]
    return own.casefold() == name.casefold(), stem(own) == stem(name)
