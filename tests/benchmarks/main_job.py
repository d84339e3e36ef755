"""From folder to submission, CCD against the tuned peer, counting process starts. Needs the `peers` extra.

python -m tests.benchmarks.main_job FOLDER [whole] [half] [full-size] [dicom]

Feature caches are cold. `half` is every second image. The last two are as many as that, and time CCD alone:
`full-size` repeats the files of FOLDER/../full-size, and `dicom` stores the half at 512 px in 12-bit JPEG-LS.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import uid

from tests.dicom_files import write_dicom

CCD = Path(sys.executable).with_name("ccd")


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def ours(folder, scratch):
    run(CCD, "new", scratch / "project", folder)
    result = run(CCD, "train", scratch / "project", "--json")
    run(CCD, "export", scratch / "project", scratch / "submission.zip")
    return json.loads(result)["f1"]


def peer(folder, scratch):
    script = Path(__file__).with_name("tuned_peer.py")
    return json.loads(run(sys.executable, script, folder, scratch / "submission.csv"))["f1"]


def derived(folder, kind, target):
    large = sorted(folder.with_name("full-size").glob("*.jpg"))
    for at, path in enumerate(sorted(folder.glob("*/*.jpg"))[::2]):
        (copy := target / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
        if kind == "dicom":
            pixels = np.asarray(Image.open(path).convert("L").resize((512, 512)), np.uint16) * 16
            write_dicom(
                copy.with_suffix(".dcm"), pixels, bits=12, compression=uid.JPEGLSLossless, PatientID=str(at + 1)
            )
        else:  # a few bytes at the end keep the cache from seeing that a file is repeated
            copy.write_bytes(
                large[at % len(large)].read_bytes() + b"%d" % at if kind == "full-size" else path.read_bytes()
            )
    for table in folder.glob("*.csv"):
        shutil.copy(table, target)
    return target


def main(folder, kinds):
    for kind in kinds:
        with tempfile.TemporaryDirectory() as name:
            source, seconds = folder if kind == "whole" else derived(folder, kind, Path(name) / "images"), []
            for side in (ours, peer) if kind in ("whole", "half") else (ours,):
                started = time.perf_counter()
                f1 = side(source, Path(name))
                seconds.append(time.perf_counter() - started)
                print(f"{kind}, {side.__name__}: {seconds[-1]:.1f} s, validation F1 {f1:.4f}", flush=True)
        if len(seconds) == 2:
            print(f"{kind}: CCD is {seconds[1] / seconds[0]:.2f}× as fast")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["whole", "half", "full-size", "dicom"])
