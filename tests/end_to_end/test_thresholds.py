import numpy as np
import pytest

from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.domain.thresholds import Rule, Thresholds
from tests.support import add_noisy_run


def test_tuning_hears_nothing_from_test_images_or_partial_decisions(ccd, project):
    add_noisy_run(project)
    before = ccd("tune", project.folder, "--per-concept")
    assert before["images"] == 160
    assert before["valid_f1"] == ccd("evaluate", project.folder)["f1"]
    for image in np.flatnonzero(project.images.in_split("test")).tolist():
        project.decisions.record(Edit(image, (Decision(0, State.PRESENT),), image % 2 == 0 or None), "reader")
    assert ccd("tune", project.folder, "--per-concept") == before
    assert ccd("tune", project.folder, "--median", "--validation-only")["images"] == 40


def test_sets_survive_tuning_a_file_and_retraining(ccd, project, tmp_path):
    train = "train", project.folder, "--detector", "cedd", "--set", "head=ridge"
    run = ccd(*train)["run"]
    own = Thresholds(420, {0: Rule(125), 1: Rule(700, locked=True), 2: Rule(50, off=True)}, True)
    project.runs.store_thresholds(run, own)
    ccd("thresholds", project.folder, "--export", tmp_path / "own.csv")
    ccd("tune", project.folder)
    assert project.runs.load().thresholds.rules.keys() == {1, 2}
    assert project.runs.threshold_sets(run)["Earlier 1"] == own
    ccd("thresholds", project.folder, "--import", tmp_path / "own.csv")
    assert project.runs.load().thresholds == own
    assert [entry["Set"] for entry in ccd("thresholds", project.folder)["sets"]] == ["Earlier 1", "(in use)"]

    ccd("export", project.folder, tmp_path / "out.csv")
    assert project.concepts[2].code not in (tmp_path / "out.csv").read_text()
    ccd(*train)
    assert project.runs.load().thresholds.rules == own.rules | {2: Rule(off=True)}
    ccd(*train, "--set", "head=knn")
    assert project.runs.load().thresholds.rules == {2: Rule(off=True)}


@pytest.mark.parametrize(
    "text",
    [
        "Concept,Threshold\nC9900002,0.25\n",
        "My thresholds\r\n\r\nCUI;Name;Cut-off\r\n c9900002 ;Head CT;0,25\r\n;;\r\n",
        "head ct\t25%\n",
    ],
)
def test_threshold_files_as_people_write_them(ccd, project, tmp_path, text):
    add_noisy_run(project)
    (tmp_path / "t.csv").write_text(text)
    ccd("thresholds", project.folder, "--import", tmp_path / "t.csv")
    assert project.runs.load().thresholds == Thresholds(500, {1: Rule(250)})


@pytest.mark.parametrize("cell", ["25", "0,25", "high"])
def test_a_doubtful_threshold_is_refused_with_its_line(ccd, project, tmp_path, cell):
    add_noisy_run(project)
    (tmp_path / "t.csv").write_text(f"Concept,Threshold\nC9900002,{cell}\n")
    assert "line 2" in ccd("thresholds", project.folder, "--import", tmp_path / "t.csv", fails=True)


@pytest.mark.parametrize(("name", "sign"), [("p.png", b"PNG"), ("p.svg", b"Overall F1"), ("p.csv", b"ROC,Recall,")])
def test_plots_are_written(ccd, project, tmp_path, name, sign):
    add_noisy_run(project)
    ccd("thresholds", project.folder, "--plot", tmp_path / name, "--concept", "Head CT")
    assert sign in (tmp_path / name).read_bytes()
