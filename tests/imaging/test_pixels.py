import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, dcmread, uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, convert_color_space

from ccd.imaging.dicom import read_header
from ccd.imaging.loading import UnreadableImage, load_image, load_scan, looks_like_dicom
from tests.dicom_files import write_ct, write_dicom

PICTURE = np.random.default_rng(0).integers(10, 230, (24, 32), np.uint8)
WIDE = PICTURE.astype(np.uint16)
SAMPLES = [
    path
    for package in ("pydicom", "data_store")
    for path in sorted(Path(find_spec(package).origin).with_name("data").rglob("*"))
    if path.is_file()
    and path.suffix not in (".py", ".pyc", ".gz")
    and (path.suffix == ".dcm" or looks_like_dicom(path))
]
# Each is damaged on purpose, to test readers with.
INVALID = {
    "JPEG2000-embedded-sequence-delimiter.dcm": "a delimiter overwrites part of the code stream",
    "MR_truncated.dcm": "the pixels are cut short",
    "badVR.dcm": "the number of frames is 1A",
    "meta_missing_tsyntax.dcm": "it has no rows or columns",
    "nested_priv_SQ.dcm": "it has no rows or columns",
    "emri_small_jpeg_2k_lossless_too_short.dcm": "the pixel data never ends",
    "no_meta.dcm": "a stray byte comes before its first tag",
}


def saved(path, image, **options):
    image.save(path, **options)
    return path


def turned(path):
    exif = Image.Exif()
    exif[274] = 6
    return saved(path / "a.png", Image.fromarray(np.rot90(PICTURE)), exif=exif)


def with_table(path):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [256, 1000, 16])
    table.add_new("LUTData", "OW", (np.arange(256) * 257).astype("<u2").tobytes())
    return write_dicom(path / "a", WIDE + 1000, VOILUTSequence=[table])


def with_palette(path):
    tags = {}
    for colour in ("Red", "Green", "Blue"):
        tags[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{colour}PaletteColorLookupTableData"] = (np.arange(255, -1, -1) * 257).astype("<u2").tobytes()
    return write_dicom(path / "a", 255 - PICTURE, "PALETTE COLOR", **tags)


def with_frame_groups(path):
    group, scale, window = Dataset(), Dataset(), Dataset()
    scale.update({"RescaleSlope": 0.5, "RescaleIntercept": -100})
    window.update({"WindowWidth": 256, "WindowCenter": 28})
    group.update({"PixelValueTransformationSequence": [scale], "FrameVOILUTSequence": [window]})
    frames = np.stack([0 * WIDE, 2 * WIDE, 0 * WIDE])
    return write_dicom(path / "a", frames, PerFrameFunctionalGroupsSequence=[Dataset(), group, Dataset()])


def with_no_preamble(path):
    header = dcmread(write_dicom(path / "a", PICTURE))
    del header.file_meta
    header.preamble = None
    header.save_as(path / "a", implicit_vr=True, little_endian=True)
    return path / "a"


STORED = {
    "16-bit PNG": lambda path: saved(path / "a.png", Image.fromarray(WIDE * 257)),
    "12 bits in a TIFF": lambda path: saved(path / "a.tif", Image.fromarray(WIDE * 16)),
    "big-endian TIFF": lambda path: saved(path / "a.tif", Image.fromarray((WIDE * 257).astype(">u2"))),
    "palette": lambda path: saved(path / "a.png", Image.fromarray(PICTURE).convert("P")),
    "alpha": lambda path: saved(path / "a.png", Image.fromarray(PICTURE).convert("LA")),
    "turned": turned,
    "DICOM": lambda path: write_dicom(path / "a.dcm", PICTURE),
    "DICOM named .jpg": lambda path: write_dicom(path / "a.jpg", PICTURE),
    "negative": lambda path: write_dicom(path / "a", 4095 - WIDE * 16, "MONOCHROME1", 12),
    "signed": lambda path: write_dicom(
        path / "a",
        300 - WIDE.astype(np.int16) * 4,
        RescaleSlope=-0.25,
        RescaleIntercept=75,
        WindowWidth=[256, 9],
        WindowCenter=[128, 9],
    ),
    "RLE": lambda path: write_dicom(path / "a", WIDE * 257, compression=uid.RLELossless),
    "JPEG-LS": lambda path: write_dicom(path / "a", WIDE * 16, bits=12, compression=uid.JPEGLSLossless),
    "YBR": lambda path: write_dicom(path / "a", np.dstack([PICTURE, *[0 * PICTURE + 128] * 2]), "YBR_FULL"),
    "VOI table": with_table,
    "DICOM palette": with_palette,
    "frame groups": with_frame_groups,
    "no preamble": with_no_preamble,
}


@pytest.mark.parametrize("way", STORED)
def test_one_picture_looks_the_same_however_it_is_stored(ccd, tmp_path, way):
    ccd("render", STORED[way](tmp_path), tmp_path / "out.png")
    with Image.open(tmp_path / "out.png") as image:
        assert np.abs(np.asarray(image.convert("L")).astype(int) - PICTURE).max() <= 1


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_equal_pydicoms(tmp_path, function):
    header = dcmread(write_ct(tmp_path / "a", VOILUTFunction=function))
    expected = (apply_voi_lut(apply_modality_lut(header.pixel_array, header), header) + 1024) * 255 / 4095
    assert np.abs(np.asarray(load_image(tmp_path / "a")) - expected).max() <= 1


def test_a_large_image_is_shaded_as_a_small_one(tmp_path):
    values = np.random.default_rng(0).integers(-2000, 2000, (400, 400), np.int16)
    scan = load_scan(write_dicom(tmp_path / "a", values, "MONOCHROME1", RescaleSlope=2, RescaleIntercept=9))
    assert (np.asarray(scan.render())[:9] == scan.shades(values[:9], scan.window)).all()


def test_pixels_that_are_not_square_are_stretched(tmp_path):
    assert load_image(write_dicom(tmp_path / "a", PICTURE, PixelSpacing=[1.0, 0.5])).size == (32, 48)


def test_only_hounsfield_units_count_as_calibrated_ct(tmp_path):
    kinds = [{}, {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, {"RescaleType": "US"}, {"Modality": "MR"}]
    assert [load_scan(write_ct(tmp_path / "a", **tags)).is_ct for tags in kinds] == [True, False, False, False]


@pytest.mark.parametrize("tags", [{"Rows": 60000, "Columns": 60000}, {"NumberOfFrames": 10**9}])
def test_a_header_past_the_limits_is_refused(tmp_path, tags):
    with pytest.raises(UnreadableImage, match="past the limit"):
        load_scan(write_dicom(tmp_path / "a", PICTURE, **tags))


def as_gdcm_decodes(raw, header, scan):
    bits, planar, _ = json.loads(raw.with_suffix(".json").read_text())
    values = np.frombuffer(raw.read_bytes(), f"{'i' if header.PixelRepresentation else 'u'}{max(bits // 8, 1)}")
    values = np.unpackbits(values, bitorder="little") if bits == 1 else values
    shape = (header.Rows, header.Columns, header.SamplesPerPixel)
    values = values[scan.frame * np.prod(shape) :][: np.prod(shape)]
    values = np.moveaxis(values.reshape(shape[2], *shape[:2]), 0, 2) if planar else values.reshape(shape)
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(values[..., 0], header)
        return colours >> 8 * (colours.itemsize - 1)
    if header.PhotometricInterpretation.startswith("YBR_FULL"):
        return convert_color_space(values, "YBR_FULL", "RGB")
    if shape[2] == 3:
        return values >> bits - 8
    return apply_modality_lut(values[..., 0], header) if "ModalityLUTSequence" in header else values[..., 0]


# GDCM fails on these, or gets their byte order wrong. Each holds the same picture as a file that it reads rightly.
TWINS = {f"SC_rgb_rle_{kind}.dcm": "SC_rgb_rle.dcm" for kind in ("16bit", "16bit_2frame", "32bit", "32bit_2frame")}
TWINS |= {f"rtdose_{kind}.dcm": "rtdose.dcm" for kind in ("1frame", "expb", "expb_1frame", "rle_1frame")}
TWINS |= {"OBXXXX1A_expb.dcm": "OBXXXX1A.dcm", "OBXXXX1A_expb_2frame.dcm": "OBXXXX1A.dcm"}


@pytest.mark.skipif(sys.platform == "win32", reason="the independent reader forks")
def test_every_valid_sample_opens_and_agrees_with_gdcm(tmp_path):
    subprocess.run([sys.executable, "-m", "tests.gdcm_reader", tmp_path, *SAMPLES], check=True, capture_output=True)
    agreeing, by_name = 0, {path.name: path for path in SAMPLES}
    for number, path in enumerate(SAMPLES):
        try:
            scan = load_scan(path)
        except UnreadableImage as error:
            if path.name not in INVALID:
                assert "PixelData" not in read_header(path), path.name
                assert "no pixels" in str(error) or str(error) == "not an image"
            continue
        if path.name in TWINS:
            assert (load_scan(path, 0).stored == load_scan(by_name[TWINS[path.name]], 0).stored).all(), path.name
            continue
        header = read_header(path)
        gap = np.abs(as_gdcm_decodes(tmp_path / f"{number}.raw", header, scan).astype(float) - scan.stored)
        if path.name == "J2K_pixelrep_mismatch.dcm":  # GDCM ignores the header's word that these are signed
            gap %= 2**header.BitsStored
        is_lossy = header.file_meta.TransferSyntaxUID in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEG2000)
        assert gap.max() <= 3 * is_lossy, path.name
        agreeing += 1
    assert agreeing == 159
