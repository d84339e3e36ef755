"""Builds a large project, and times every command on it with its peak memory. Linux only.

python -m tests.benchmarks.scale SHAPE FOLDER

Images are 8 px of noise and features are generated from the labels, so encoding is not timed here. The labels are
ROCOv2's, repeated; or with more concepts than that has, drawn with a long tail.
"""

import io
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from ccd.domain.labels import cell_matrix
from tests.benchmarks.generated import features_from, rocov2_truth

CCD = Path(sys.executable).with_name("ccd")
# Training, validation and test images; concepts.
SHAPES = {
    "small": ((2400, 300, 300), None),
    "80k": ((59_962, 9_904, 9_927), None),
    "800k": ((780_000, 10_000, 10_000), None),
    "2017": ((164_614, 10_000, 10_000), 20_463),
    "thresholds": ((9_157, 5_000, 100), 5_216),
    "tuning": ((9_157, 5_000, 100), 1_100),
}


def labels_of(count, concepts):
    if concepts is None:
        truth, _, codes = rocov2_truth()
        return truth.present[np.arange(count) % len(truth.complete)], codes
    random, chances = np.random.default_rng(0), 1 / np.arange(3, concepts + 3)
    drawn = np.column_stack([np.arange(5 * count) // 5, random.choice(concepts, 5 * count, p=chances / chances.sum())])
    twice_each = np.column_stack([random.integers(count // 2, size=3 * concepts), np.arange(3 * concepts) // 3])
    return cell_matrix(np.vstack([drawn, twice_each]), (count, concepts)), [f"C9{at:06d}" for at in range(concepts)]


def write_source(folder, sizes, concepts):
    present, codes = labels_of(sum(sizes), concepts)
    Image.new("RGB", (8, 8)).save(blank := io.BytesIO(), "BMP")
    header, random, ids = blank.getvalue()[:-192], np.random.default_rng(0), []
    for split, size in zip(("train", "valid", "test"), sizes, strict=True):
        (folder / "images" / split).mkdir(parents=True)
        rows = ["ID,CUIs"]
        for number in range(size):
            listed = present.indices[present.indptr[len(ids)] : present.indptr[len(ids) + 1]]
            ids.append(f"image_{split}_{number}")
            rows.append(f"{ids[-1]},{';'.join(codes[at] for at in listed)}")
            (folder / "images" / split / f"{ids[-1]}.bmp").write_bytes(header + random.bytes(192))
        if split != "test":
            (folder / "images" / f"{split}_concepts.csv").write_text("\n".join(rows))
    np.savez(folder / "features.npz", ids=ids, features=features_from(present, 256))


def timed(*arguments):
    """Memory is the process's own. Mapped files, which the system drops when it needs the room, are left out."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen([CCD, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
            time.sleep(0.02)
    name = " ".join(str(word) for word in arguments if not isinstance(word, Path))
    failure = " FAILED" * bool(process.returncode)
    print(f"{name}: {time.perf_counter() - started:.1f} s, {peak / 1e6:.2f} GB{failure}", flush=True)


def main(shape, folder):
    project, submission = folder / "project", folder / "submission.csv"
    if not folder.exists():
        write_source(folder, *SHAPES[shape])
    if not project.exists():
        timed("new", project, folder / "images")
        timed("import-features", project, folder / "features.npz")
    timed("export", project, submission)
    timed("check", submission)
    timed("evaluate", project)
    timed("tune", project, "--per-concept")
    timed("tune", project)
    if SHAPES[shape][1] is None:
        for command in ("info", "runs", "thresholds", "rescan", "audit"):
            timed(command, project)
        timed("features", project, folder / "out.npz")
        timed("map", project, folder / "map.csv", "--method", "pca")
        timed("import-labels", project, folder / "images" / "train_concepts.csv")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
