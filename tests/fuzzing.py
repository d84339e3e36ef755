"""Feeds damaged copies of good files to every reader. Each must give a result or a plain message, and quickly.

python -m tests.fuzzing [ROUNDS]
"""

import random
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
from openpyxl import Workbook
from PIL import Image
from pydicom import uid

from ccd.base.errors import explain
from ccd.base.progress import Progress
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.domain.thresholds import Thresholds
from ccd.formats.challenge import check_submission, read_ids, score_submission
from ccd.formats.editions import DEFAULT_EDITION
from ccd.formats.image_tables import read_image_rows
from ccd.formats.matrices import read_features, read_scores
from ccd.formats.names import read_names
from ccd.formats.tables import read_table
from ccd.formats.threshold_files import read_thresholds
from ccd.formats.umls import read_umls
from ccd.imaging.loading import UnreadableImage, load_image
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.survey import list_folder, survey_folder
from ccd.services.review.merging import merge_decisions, write_decisions
from tests.dicom_files import write_ct
from tests.support import make_project

TOKENS = [
    b",",
    b";",
    b"\t",
    b"|",
    b"\n",
    b"\r",
    b'"',
    b"\0",
    b"\xff\xfe",
    b"[",
    b"]",
    b"nan",
    b"-1",
    b"1e999",
    b"9" * 30,
    b"ID",
]
SLOWEST_SECONDS = 10
TABLES = [
    "ID,CUIs\na,C1;C2\nb,\n",
    "Title\n\nimage;patient;split;labels\na.png;7;train;\"['x', 'y']\"\n",
    "id\tcyst\tmass\na\t1\t0\nb\t0,5\t1\n",
    'CUI,Name\nC1,"Lung, left"\n',
    "Concept,Threshold,State\n(global),0.3,\nC1,25%,locked\n",
    "Image,Concept,Score\na,C1,0.5\nb,C2,1\n",
]


def damaged(content, chance):
    data = bytearray(content)
    for _ in range(chance.choice([1, 1, 2, 5])):
        at, span = chance.randrange(min(len(data), chance.choice([700, 10**9])) + 1), chance.choice([0, 1, 1, 4, 40])
        other = chance.randrange(len(data) + 1)
        data[at : at + span] = chance.choice(
            [b"", chance.choice(TOKENS), chance.randbytes(span), data[other : other + 20]]
        )
    return bytes(data)


def fuzz(scratch, rounds):
    """Returns the tracebacks."""
    project = make_project(scratch, ["a.png", "b.png"], {"labels.csv": TABLES[0]})
    project.decisions.record(Edit(0, (Decision(0, State.PRESENT),), True), "reader")
    truth, good = project.source / "labels.csv", scratch / "good"
    good.mkdir()
    table_readers = [
        lambda path: read_image_rows(read_table(path)),
        lambda path: read_names(read_table(path)),
        lambda path: read_thresholds(path, project.concepts, Thresholds(500)),
        lambda path: survey_folder(
            project.source, list_folder(project.source, Progress()), LabelChoice([path]), Progress()
        ),
        lambda path: check_submission(path, DEFAULT_EDITION),
        lambda path: score_submission(path, truth),
        *(read_ids, read_scores, read_features),
    ]
    for at, text in enumerate(TABLES):
        (good / f"{at}.csv").write_text(text)
    book = Workbook()
    for row in (["ID", "CUIs"], ["a", "C1;C2"]):
        book.active.append(row)
    book.save(good / "a.xlsx")
    np.savez(good / "a.npz", ids=["a"], concepts=["C1"], scores=[[0.5]], features=[[1, 2]])
    write_decisions(project, good / "a.json")
    (good / "a.RRF").write_text("C0000001|ENG|P|L1|PF|S1|Y|A1||||SRC|PT|1|Lung|0|N||\n" * 3)
    for at, compression in enumerate([None, uid.RLELossless, uid.JPEGLSLossless]):
        write_ct(good / f"{at}.dcm", frames=2 * at or None, compression=compression)
    for suffix in ("png", "jpg", "tif", "gif"):
        Image.fromarray(np.random.default_rng(0).integers(0, 255, (9, 9), np.uint8)).save(good / f"a.{suffix}")
    readers = {".csv": table_readers, ".xlsx": table_readers[:2], ".npz": [read_scores, read_features]}
    readers |= {
        ".json": [lambda path: merge_decisions(project, path)],
        ".RRF": [lambda path: read_umls(path, None, Progress())],
    }

    chance, files, failures = random.Random(0), sorted(good.iterdir()), {}
    with project, warnings.catch_warnings(action="ignore"):
        for at in range(rounds):
            original = files[at % len(files)]
            (path := scratch / original.name).write_bytes(damaged(original.read_bytes(), chance))
            for read in readers.get(path.suffix, [load_image]):
                started = time.monotonic()
                try:
                    read(path)
                except Exception as error:
                    if not isinstance(error, UnreadableImage) and (
                        explain(error) is None or isinstance(error, MemoryError)
                    ):
                        failures[type(error), path.suffix] = traceback.format_exc(limit=-4)
                if time.monotonic() - started > SLOWEST_SECONDS:
                    failures[TimeoutError, path.suffix] = f"round {at} hung"
    return list(failures.values())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        found = fuzz(Path(name), count := int(sys.argv[1]) if len(sys.argv) > 1 else 50_000)
    print(*found, f"{len(found)} kinds of failure in {count:,} damaged files", sep="\n")
