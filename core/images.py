"""The one decoding path, shared by the viewer, the thumbnails and the detectors."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

DICOM_SUFFIXES = {".dcm", ".dicom"}
IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp"} | DICOM_SUFFIXES
MOST_PIXELS = 150_000_000

# Pillow's own limit only warns at first; `load_image` refuses past MOST_PIXELS instead.
Image.MAX_IMAGE_PIXELS = None


class UnreadableImage(Exception):
    """Its message is the reason, without the path."""


@dataclass(frozen=True, slots=True)
class FileState:
    """What a file held when it was last read. `problem` is None for a readable image."""

    size: int = 0
    modified_ns: int = 0
    digest: str | None = None
    problem: str | None = None


def load_image(path: Path, at_least: int | None = None) -> Image.Image:
    """An upright 8-bit picture in mode L or RGB.

    With `at_least`, a large JPEG is decoded at a fraction of its size, but no side falls under that many pixels.
    """
    if path.suffix.lower() in DICOM_SUFFIXES:
        raise UnreadableImage("this version does not read DICOM; convert it to PNG")
    try:
        with Image.open(path, formats=["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP"]) as image:
            if image.width * image.height > MOST_PIXELS:
                raise UnreadableImage(f"{image.width} × {image.height} is past the limit of {MOST_PIXELS:,} pixels")
            if at_least:
                image.draft(None, (at_least, at_least))
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _to_eight_bits(image)
    except UnidentifiedImageError:
        raise UnreadableImage("the file is empty" if path.stat().st_size == 0 else "not an image") from None
    except (OSError, ValueError, SyntaxError, EOFError) as error:  # Pillow's decoders raise all four
        raise UnreadableImage(getattr(error, "strerror", None) or str(error)) from error


def _to_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which turns a 12-bit radiograph white.
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        values -= values.min()
        return Image.fromarray(np.rint(values * (255 / (values.max() or 1))).astype(np.uint8))
    if image.has_transparency_data:
        black = Image.new("RGBA", image.size, "black")
        return Image.alpha_composite(black, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def square_pixels(path: Path, side: int, resample: Image.Resampling) -> np.ndarray:
    """(side, side, 3) uint8. The picture is stretched, not cropped: a finding may lie at its edge."""
    return np.asarray(load_image(path, side).resize((side, side), resample).convert("RGB"))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def inspect_file(path: Path, earlier: FileState | None = None) -> FileState:
    """Decodes and fingerprints a file, unless it is untouched since it was `earlier` found readable."""
    try:
        stat = path.stat()
        if earlier and not earlier.problem and (earlier.size, earlier.modified_ns) == (stat.st_size, stat.st_mtime_ns):
            return earlier
        load_image(path, at_least=1)
        return FileState(stat.st_size, stat.st_mtime_ns, file_digest(path))
    except UnreadableImage as error:
        return FileState(problem=str(error))
    except OSError as error:
        return FileState(problem=error.strerror or str(error))
