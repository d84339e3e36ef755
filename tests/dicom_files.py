"""Synthetic DICOM files."""

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

PRIVATE = ("Zyxwv", "MRN77123", "19510203")


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=None, compression=None, **tags):
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.SOPClassUID, header.Modality = uid.SecondaryCaptureImageStorage, "OT"
    header.PatientName, header.PatientID, header.PatientBirthDate = f"{PRIVATE[0]}^Test", *PRIVATE[1:]
    for keyword in ("SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID"):
        setattr(header, keyword, uid.generate_uid(entropy_srcs=[keyword, path.name, path.parent.name]))
    header.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize, generate_instance_uid=False)
    header.update(tags)
    if compression:
        header.compress(compression, generate_instance_uid=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    header.save_as(path, enforce_file_format=True)
    return path


def write_ct(path, seed=0, frames=None, **tags):
    shape = (32, 40) if frames is None else (frames, 32, 40)
    pixels = np.random.default_rng(seed).integers(0, 2000, shape, np.uint16)
    scanner = {"SOPClassUID": uid.CTImageStorage, "Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024}
    return write_dicom(path, pixels, bits=12, **scanner | {"WindowWidth": 400, "WindowCenter": 40} | tags)
