"""Kills a process at random moments of review, import, training and export, and checks what it had acknowledged.

python -m tests.kills [KILLS]
"""

import itertools
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from ccd.base.progress import Progress
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.domain.splits import Split
from ccd.formats.challenge import check_submission
from ccd.formats.editions import DEFAULT_EDITION
from ccd.imaging.phantoms import write_phantoms
from ccd.models.catalogue import recipe_for_features
from ccd.services.exporting import exports
from ccd.services.importing.create import create_project
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.updating import import_labels
from ccd.services.requests.exporting import Export
from ccd.services.training.fitting import train
from ccd.storage.backups import back_up
from ccd.storage.project import Project

WORK = ("review", "import", "train", "export")


def work_until_killed(scratch, kind, seed):
    """Prints a line after each write that has returned."""
    chance = random.Random(seed)
    with Project(scratch / "project") as project:
        recipe = recipe_for_features(scratch / "features.npz", {})
        print("ready", flush=True)
        for step in itertools.count():
            image, reader = chance.randrange(len(project.images)), f"{seed}.{step}"
            project.decisions.record(Edit(image, (Decision(0, State.PRESENT), Decision(1, State.ABSENT))), reader)
            print("decided", image, reader, flush=True)
            if kind == "import":
                import_labels(project, LabelChoice([project.source / "train_concepts.csv"]), Progress())
                create_project(scratch / f"new {reader}", project.source, None, Progress())
            elif kind == "train":
                print("trained", train(project, recipe, Progress()).run, flush=True)
            elif kind == "export":
                exports.export(Export(scratch / "out.zip", DEFAULT_EDITION.name, Split.TEST), project, Progress())


def kill_repeatedly(source, scratch, kills):
    """Returns how many decisions were acknowledged."""
    create_project(scratch / "project", source, None, Progress())
    with Project(scratch / "project") as project:
        np.savez(scratch / "features.npz", ids=project.images.ids, features=project.truth().present.toarray())
        train(project, recipe_for_features(scratch / "features.npz", {}), Progress())
    chance, decisions, runs = random.Random(0), set(), set()

    def imported(project):
        return project.database.execute("SELECT * FROM labels").fetchall()

    with Project(scratch / "project") as project:
        labels = imported(project)
    for kill in range(kills):
        command = [sys.executable, "-m", "tests.kills", scratch, WORK[kill % len(WORK)], str(kill)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as victim:
            assert victim.stdout.readline() == "ready\n"
            time.sleep(chance.uniform(0, 0.4))
            assert victim.poll() is None
            victim.kill()
            lines = [line.split() for line in victim.stdout if line.endswith("\n")]
        decisions |= {(int(line[1]), line[2]) for line in lines if line[0] == "decided"}
        runs |= {line[1] for line in lines if line[0] == "trained"}
        with Project(scratch / "project") as project:
            assert project.database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            query = "SELECT image, reader, COUNT(concept) FROM edits LEFT JOIN decisions ON id = edit GROUP BY id"
            stored = {(image, reader): count for image, reader, count in project.database.execute(query)}
            assert decisions <= stored.keys()
            assert set(stored.values()) <= {2}
            assert set(project.decisions.cells(State.PRESENT)[:, 0]) == {image for image, _ in stored}
            assert imported(project) == labels
            assert runs <= {record.run for record in project.runs.records()}
        back_up(scratch / "project")
        assert not (scratch / "out.zip").exists() or check_submission(scratch / "out.zip", DEFAULT_EDITION).valid
    for folder in scratch.glob("new *"):
        with Project(folder) as project:
            assert imported(project) == labels
    with Project(scratch / "project") as project:
        assert runs <= {project.runs.load(record.run).record.run for record in project.runs.records()}
    return len(decisions)


if __name__ == "__main__" and len(sys.argv) == 4:
    work_until_killed(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
elif __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_phantoms(Path(name) / "images", {Split.TRAIN: 120, Split.VALID: 40, Split.TEST: 16}, Progress())
        count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
        print(f"{count} kills lost none of {kill_repeatedly(Path(name) / 'images', Path(name), count):,} decisions")
