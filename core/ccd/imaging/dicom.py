"""DICOM as scanners and archives write it."""

import logging
import re
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, pixel_array

from ccd.domain.groups import is_placeholder, plain_key
from ccd.domain.pseudonyms import hashed_key
from ccd.imaging import codecs
from ccd.imaging.scan import EIGHT_BITS, Scan, UnreadableImage, Window, check_limits, natural_range

MOST_INFLATED_BYTES = 1_000_000_000
_PIXEL_KEYWORDS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
# pydicom quotes a tag's name after its number, and anything else that it quotes may be a patient's.
_QUOTED_VALUE = re.compile(r"""(\([0-9A-F]{4},[0-9A-F]{4}\) '[\w /]+')|b?['"].*['"]""")
_SIGMOID = tuple((255 / (1 + np.exp(-np.linspace(-8, 8, 2048)))).tolist())

# pydicom's complaints quote the values, which may be a patient's.
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").propagate = False


def read_header(path: Path) -> Dataset:
    """Large values stay on disk until they are used. Old files lack the preamble and the transfer syntax."""
    _check_inflated_size(path)
    header = dcmread(path, force=True, defer_size="64 KB")
    if not header.file_meta.get("TransferSyntaxUID"):
        is_implicit, is_little = header.original_encoding
        explicit = uid.ExplicitVRLittleEndian if is_little else uid.ExplicitVRBigEndian
        header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if is_implicit else explicit
    return header


def _check_inflated_size(path: Path) -> None:
    """pydicom inflates a deflated file whole, before any size can be read from it."""
    with path.open("rb") as file:
        start = file.read(1024)
        if uid.DeflatedExplicitVRLittleEndian.encode() not in start:
            return
        file.seek(144 + int.from_bytes(start[140:144], "little"))
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while chunk := file.read(16_384):
            if (size := size + len(inflater.decompress(chunk))) > MOST_INFLATED_BYTES:
                raise UnreadableImage(f"it inflates past the limit of {MOST_INFLATED_BYTES // 10**6:,} MB")


def read_dicom(path: Path, frame: int | None) -> Scan:
    try:
        return _read(path, frame)
    except (UnreadableImage, MemoryError):
        raise
    except Exception as error:  # a damaged file can make pydicom raise almost anything
        if isinstance(error, OSError) and error.errno:
            raise
        reason = " ".join(str(error).split()).removeprefix(
            "Unable to decode as exceptions were raised by all available plugins: ccd: "
        )
        reason = _QUOTED_VALUE.sub(lambda found: found[1] or "…", reason.replace(str(path), "the file"))
        raise UnreadableImage(f"damaged or unsupported DICOM ({reason[:160]})") from error


def _read(path: Path, frame: int | None) -> Scan:
    header = read_header(path)
    if not any(keyword in header for keyword in _PIXEL_KEYWORDS):
        kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
        if kind is None:
            raise UnreadableImage("not an image")
        name = uid.UID(kind).name.removesuffix(" Storage") if uid.UID(kind).keyword else "of a private kind"
        raise UnreadableImage(f"a DICOM object with no pixels ({name})")
    syntax, frames = header.file_meta.TransferSyntaxUID, int(header.get("NumberOfFrames") or 1)
    check_limits(header.Columns, header.Rows, frames)
    frame = frames // 2 if frame is None else frame
    plugin = codecs.NAME if syntax in codecs.SYNTAXES else "pydicom" if syntax == uid.RLELossless else ""
    # From the path, pydicom reads the one frame alone.
    can_seek = frames > 1 and header.preamble and syntax != uid.DeflatedExplicitVRLittleEndian
    stored = pixel_array(path if can_seek else header, index=frame, decoding_plugin=plugin)
    stored = stored.astype(stored.dtype.newbyteorder("="), copy=False)
    tags = _FrameTags(header, frame)
    patient = next(
        (str(n) for n in (header.get("PatientID"), header.get("PatientName")) if not is_placeholder(str(n or ""))),
        None,
    )
    keys = {
        "patient": patient and plain_key(patient),
        "study": header.get("StudyInstanceUID"),
        "series": header.get("SeriesInstanceUID"),
    }
    about: dict[str, Any] = {name: hashed_key(str(key)) if key else None for name, key in keys.items()}
    about |= {"aspect": _aspect(tags), "frame": frame, "frames": frames, "is_dicom": True}
    about["has_burned_in_text"] = str(header.get("BurnedInAnnotation", "")).strip().upper() == "YES"

    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(stored, header)[..., :3]
        return Scan((colours >> 8 if colours.max() > 255 else colours).astype(np.uint8), EIGHT_BITS, **about)
    if stored.ndim == 3:
        return Scan((stored >> max(header.BitsStored - 8, 0)).astype(np.uint8), EIGHT_BITS, **about)
    slope, intercept = tags.number("RescaleSlope") or 1, tags.number("RescaleIntercept") or 0
    if header.get("ModalityLUTSequence"):
        stored, slope, intercept = apply_modality_lut(stored, header), 1, 0
    stored = np.nan_to_num(stored, posinf=0, neginf=0) if stored.dtype.kind == "f" else stored
    window = _named_window(tags) or _own_window(stored, header, slope, intercept)
    is_negative = header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    return Scan(stored, window, slope, intercept, is_negative, is_ct=_is_calibrated_ct(header, tags), **about)


class _FrameTags:
    """An enhanced multi-frame file keeps these for each frame, or for all, in groups."""

    def __init__(self, header: Dataset, frame: int) -> None:
        groups = [*header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]]
        groups += header.get("SharedFunctionalGroupsSequence", [])[:1]
        macros = ("PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence")
        self.places = [*(item for group in groups for name in macros for item in group.get(name, [])[:1]), header]

    def get(self, keyword: str) -> Any:
        return next((value for place in self.places if (value := place.get(keyword)) not in (None, "")), None)

    def numbers(self, keyword: str) -> list[float]:
        """Empty if it is missing or is no number, since the picture is of use without it."""
        try:
            value = self.get(keyword)
            numbers = [float(each) for each in (value if isinstance(value, MultiValue) else [value])]
        except (TypeError, ValueError):
            return []
        return numbers if np.isfinite(numbers).all() else []

    def number(self, keyword: str) -> float | None:
        return next(iter(self.numbers(keyword)), None)


def _aspect(tags: _FrameTags) -> float:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio"):
        if len(pair := tags.numbers(keyword)) == 2 and min(pair) > 0 and max(pair) <= 10 * min(pair):
            return pair[0] / pair[1]
    return 1


def _named_window(tags: _FrameTags) -> Window | None:
    """The first that the file offers. A table goes before a width and level."""
    if holder := next((place for place in tags.places if place.get("VOILUTSequence")), None):
        count, first, _ = holder.VOILUTSequence[0].LUTDescriptor
        inputs = first + np.arange(count or 65536)
        table = apply_voi(inputs, holder)
        if table.any():
            # Descriptors often claim 16 bits for entries of 12.
            top = 2 ** int(table.max()).bit_length() - 1
            return Window(inputs[0], inputs[-1], tuple((table * (255 / top)).tolist()))
    width, level, function = tags.number("WindowWidth"), tags.number("WindowCenter"), tags.get("VOILUTFunction")
    if level is None or not width or width < 0:
        return None
    if function == "SIGMOID":
        return Window(level - 2 * width, level + 2 * width, _SIGMOID)
    return (
        Window(level - width / 2, level + width / 2)
        if function == "LINEAR_EXACT" or width <= 1
        else Window.of(width, level)
    )


def _own_window(stored: np.ndarray, header: Dataset, slope: float, intercept: float) -> Window:
    padding = header.get("PixelPaddingValue")
    ends = natural_range(stored[stored != padding] if isinstance(padding, int) else stored)
    ends = (0, 2**header.BitsStored - 1) if header.get("BitsStored", 8) < 8 else ends
    low, high = sorted(end * slope + intercept for end in ends)
    return Window(low, high)


def _is_calibrated_ct(header: Dataset, tags: _FrameTags) -> bool:
    is_rescaled = tags.number("RescaleSlope") is not None and tags.number("RescaleIntercept") is not None
    is_slice = "LOCALIZER" not in (header.get("ImageType") or ()) and header.BitsAllocated > 8
    return header.get("Modality") == "CT" and is_rescaled and is_slice and tags.get("RescaleType") in (None, "HU")
