"""From folder to submission, CCD against the tuned peer, counting process starts. Needs the `peers` extra.

python -m tests.benchmarks.main_job FOLDER [whole] [half] [full-size] [dicom]

The peer runs at CCD's 154 px and at its own 224 px. The conversion of the encoder to 8 bits, which a user pays for
once, is timed apart, into a temporary cache. Feature caches are cold.

`half` is every second image. The last two are as many as that, and time CCD alone:
`full-size` repeats the files of FOLDER/../full-size, and `dicom` stores the half at 512 px in 12-bit JPEG-LS.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import uid

from ccd.models.quantisation import CACHE_VARIABLE
from tests.dicom_files import write_dicom

CCD = Path(sys.executable).with_name("ccd")
# The peers may live in an environment of their own.
PEER_PYTHON = os.environ.get("CCD_PEER_PYTHON", sys.executable)


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def ours(folder, scratch):
    run(CCD, "new", scratch / "project", folder)
    result = run(CCD, "train", scratch / "project", "--json")
    run(CCD, "export", scratch / "project", scratch / "submission.zip")
    return json.loads(result)["f1"]


def peer(side, folder, scratch):
    script = Path(__file__).with_name("tuned_peer.py")
    return json.loads(run(PEER_PYTHON, script, folder, scratch / "submission.csv", str(side)))["f1"]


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


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def time_conversion(folder, scratch):
    """The features of one image, with no conversion and then with one, each in a new project."""
    (scratch / "one").mkdir()
    shutil.copy(min(folder.glob("*/*.jpg")), scratch / "one")
    seconds = []
    for project in (scratch / "first", scratch / "second"):
        run(CCD, "new", project, scratch / "one")
        seconds.append(timed(run, CCD, "features", project, scratch / "features.npz")[1])
    print(f"conversion, once: {seconds[0] - seconds[1]:.1f} s", flush=True)


def compare(folder, kind, scratch):
    source = folder if kind == "whole" else derived(folder, kind, scratch / "images")
    sides = {"CCD": ours}
    if kind in ("whole", "half"):
        sides |= {f"peer at {side} px": partial(peer, side) for side in (154, 224)}
    seconds = {}
    for name, side in sides.items():
        f1, seconds[name] = timed(side, source, scratch)
        ratio = "" if side is ours else f"; CCD is {seconds[name] / seconds['CCD']:.2f}× as fast"
        print(f"{kind}, {name}: {seconds[name]:.1f} s, validation F1 {f1:.4f}{ratio}", flush=True)


def main(folder, kinds):
    with tempfile.TemporaryDirectory() as cache:
        os.environ[CACHE_VARIABLE] = cache
        time_conversion(folder, Path(cache))
        for kind in kinds:
            with tempfile.TemporaryDirectory() as scratch:
                compare(folder, kind, Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["whole", "half", "full-size", "dicom"])
