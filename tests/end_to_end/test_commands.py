import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ccd.base.progress import Progress, Step
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.models.catalogue import make_recipe
from ccd.services.training.fitting import train
from ccd.storage.project import Project
from tests.support import SHARED, make_project, needs_shared


@pytest.fixture
def tiny(tiny_weights):
    return "--set", f"backbone={tiny_weights}", "--set", "size=56"


def test_from_a_folder_to_a_scored_submission(ccd, phantoms, tiny, tmp_path):
    project = tmp_path / "project"
    assert ccd("new", project, phantoms)["images"] == {"train": 120, "valid": 40, "test": 16}
    assert "Train one first" in ccd("export", project, tmp_path / "run.zip", fails=True)
    trained = ccd("train", project, *tiny)
    assert trained["f1"] > 0.7
    assert trained["device"].startswith(("CPU (", "GPU ("))
    assert ccd("evaluate", project)["f1"] == trained["f1"]
    assert "No image of the test split" in ccd("evaluate", project, "--split", "test", fails=True)

    assert ccd("export", project, tmp_path / "run.zip")["images"] == 16
    assert ccd("check", tmp_path / "run.zip")["valid"]
    for edition in ("imageclef-2026", "imageclef-2022", "imageclef-2017", "csv"):
        ccd("export", project, tmp_path / "valid.txt", "--split", "valid", "--format", edition)
        assert ccd("score", tmp_path / "valid.txt", phantoms / "valid_concepts.csv")["f1"] == pytest.approx(
            trained["f1"]
        )

    ccd("features", project, tmp_path / "features.npz", *tiny)
    with np.load(tmp_path / "features.npz") as arrays:
        assert arrays["ids"][0] == "synthetic_test_1"
        assert len(np.unique(arrays["features"], axis=0)) == 176


def test_retraining_encodes_only_what_changed_and_hears_nothing_from_test_images(ccd, phantoms, tiny_weights, tmp_path):
    source = shutil.copytree(phantoms, tmp_path / "source")
    ccd("new", tmp_path / "project", source)
    recipe = make_recipe(changes={"backbone": str(tiny_weights), "size": 56})

    def run():
        events = []
        train(project, recipe, Progress(events.append))
        encoded = [event.total for event in events if isinstance(event, Step) and event.stage == "Encoding images"]
        return project.runs.load(), encoded[0] if encoded else 0

    with Project(tmp_path / "project") as project:
        first, encoded = run()
        assert encoded == 176
        for image in range(16):
            project.decisions.record(Edit(image, (Decision(0, State.PRESENT),), True), "reader")
        second, encoded = run()
        assert encoded == 0
        assert (second.threshold, second.scores.values.tolist()) == (first.threshold, first.scores.values.tolist())

        project.decisions.record(Edit(20, (Decision(5, State.PRESENT),), True), "reader")
        project.image_path(0).write_bytes(project.image_path(0).read_bytes() + b"changed")
        project.image_path(1).unlink()
        third, encoded = run()
        assert encoded == 1
        assert third.scores.of_image(1) == {}
        assert third.scores.of_image(2) != first.scores.of_image(2)
    assert "synthetic_test_2" in ccd("export", project.folder, tmp_path / "run.zip")["notes"][0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Confirm some in Review"),
        (["--detector", "nonesuch"], "no detector"),
        (["--set", "colour=red"], "no setting"),
        (["--set", "size=huge"], "size=huge cannot be used"),
        (["--set", "size"], "KEY=VALUE"),
        (["--colour"], "No such option"),
    ],
)
def test_mistakes_get_one_line_and_leave_no_run(ccd, tmp_path, options, message):
    make_project(tmp_path, ["a.png"]).close()
    assert message in ccd("train", tmp_path / "project", *options, fails=True)
    assert not list(tmp_path.glob("project/runs/*/"))


def test_damaged_weights_are_named(ccd, tiny_weights, tmp_path):
    make_project(tmp_path, ["a.png"]).close()
    weights = shutil.copytree(tiny_weights, tmp_path / "weights")
    (weights / "model.safetensors").write_bytes(b"cut short")
    arguments = "features", tmp_path / "project", tmp_path / "f.npz", "--set", f"backbone={weights}"
    assert "cannot be loaded" in ccd(*arguments, fails=True)


def test_with_no_network_it_says_so(tmp_path):
    make_project(tmp_path, ["a.png"]).close()
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    command = [Path(sys.executable).with_name("ccd"), "features", tmp_path / "project", tmp_path / "f.npz"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "no network connection" in line
    assert "backbone=FOLDER" in line


@needs_shared
def test_the_default_detector_on_real_images(ccd, tmp_path):
    ccd("new", tmp_path / "project", SHARED / "vqamed")
    assert ccd("train", tmp_path / "project")["f1"] >= 0.685
