"""An independent reader, run as a process of its own because GDCM aborts on some files.

python -m tests.gdcm_reader FOLDER FILE...   writes each file's decoded bytes as FOLDER/N.raw, if it can.
"""

import json
import os
import sys
from pathlib import Path

import gdcm


def pixels(path, target):
    reader = gdcm.ImageReader()
    reader.SetFileName(path)
    if reader.Read() and (buffer := (image := reader.GetImage()).GetBuffer()):
        form = image.GetPixelFormat()
        layout = [
            form.GetBitsAllocated(),
            image.GetPlanarConfiguration(),
            image.GetPhotometricInterpretation().GetType(),
        ]
        target.with_suffix(".json").write_text(json.dumps(layout))
        target.write_bytes(buffer.encode("utf-8", "surrogateescape"))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for number, path in enumerate(sys.argv[2:]):
        if (child := os.fork()) == 0:
            pixels(path, folder / f"{number}.raw")
            os._exit(0)
        os.waitpid(child, 0)
