"""JPEG, PNG, TIFF and the other ordinary formats."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ccd.imaging.scan import Scan, Window, check_limits, natural_range

_FORMATS = ["JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP"]
_PHOTOMETRIC, _WHITE_IS_ZERO, _BITS = 262, 0, 258

# Pillow's own limit only warns at first; `check_limits` refuses instead.
Image.MAX_IMAGE_PIXELS = None


def read_picture(path: Path, frame: int | None, at_least: int | None, in_grey: bool) -> Scan:
    with Image.open(path, formats=_FORMATS) as image:
        check_limits(*image.size)
        frames, first_size = 1 if image.format == "MPO" else getattr(image, "n_frames", 1), image.size
        check_limits(*image.size, frames)
        if frames > 1:
            image.seek(frames // 2)
            if image.size != first_size:  # further pages of another size are previews, not frames
                frames = 1
            image.seek(frames // 2 if frame is None else frame)
            check_limits(*image.size)
        if at_least:
            image.draft("L" if in_grey else None, (at_least, at_least))
        shown, tags = image.tell(), getattr(image, "tag_v2", {})
        # Pillow itself inverts a white-is-zero TIFF only up to 8 bits.
        is_negative = tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO and tags.get(_BITS, (1,))[0] > 8
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        stored = _values(image)
    return Scan(stored, Window(*natural_range(stored)), is_negative=is_negative, frame=shown, frames=frames)


def _values(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips at 255, which turns a radiograph white
        values = np.asarray(image)
        return np.nan_to_num(values.astype(values.dtype.newbyteorder("=")), posinf=0, neginf=0)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
