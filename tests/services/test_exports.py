import csv
import json
import zipfile

import numpy as np
import pytest

from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from tests.support import add_run, make_project, write_files

IMAGES = ["test/x_2.png", "test/x_10.png", "train/a.png"]
SCORES = [[0.6, 0.9], [0.1, 0.1], [0.9, 0.1]]


@pytest.fixture
def project(tmp_path):
    with make_project(tmp_path, IMAGES, {"train.csv": "ID,CUIs\na,C1;C2\n"}) as opened:
        add_run(opened, SCORES)
        yield opened


def test_a_submission_holds_the_detectors_output_alone(ccd, project, tmp_path):
    project.decisions.record(Edit(0, (Decision(1, State.ABSENT),), True), "reader")
    project.decisions.record(Edit(1, (Decision(0, State.PRESENT),)), "reader")
    ccd("export", project.folder, tmp_path / "run.zip")
    with zipfile.ZipFile(tmp_path / "run.zip") as archive:
        assert archive.namelist() == ["submission.csv"]
        assert archive.read("submission.csv") == b"ID,CUIs\nx_2,C2;C1\nx_10,\n"


def test_an_id_file_gives_the_order(ccd, project, tmp_path):
    write_files(tmp_path, tables={"ids.txt": "x_10\nx_2\n", "more.txt": "x_10\nx_2\nx_3\n"})
    ccd("export", project.folder, tmp_path / "run.csv", "--ids", tmp_path / "ids.txt")
    assert (tmp_path / "run.csv").read_text() == "ID,CUIs\nx_10,\nx_2,C2;C1\n"
    assert ccd("check", tmp_path / "run.csv", "--ids", tmp_path / "ids.txt")["valid"]
    assert "x_3" in ccd("export", project.folder, tmp_path / "run.csv", "--ids", tmp_path / "more.txt", fails=True)


def test_an_id_file_in_the_folder_is_followed_unasked(ccd, tmp_path):
    with make_project(tmp_path, IMAGES, {"train.csv": "a,C1;C2\n", "test_ids.txt": "x_10\nx_2\n"}) as project:
        add_run(project, SCORES)
    ccd("export", project.folder, tmp_path / "run.csv")
    assert (tmp_path / "run.csv").read_text() == "ID,CUIs\nx_10,\nx_2,C2;C1\n"


def test_long_lists_keep_their_strongest_concepts(ccd, tmp_path):
    codes = [f"C{number:03}" for number in range(60)]
    with make_project(tmp_path, ["test/x.png", "train/a.png"], {"train.csv": f"a,{';'.join(codes)}"}) as project:
        add_run(project, np.linspace(0.6, 0.9, 60))
    assert "cut" in ccd("export", project.folder, tmp_path / "run.txt", "--format", "imageclef-2017")["notes"][0]
    assert (tmp_path / "run.txt").read_text() == f"x\t{','.join(codes[:9:-1])}\n"


def test_other_concepts_go_out_as_plain_csv_that_runs_no_formula(ccd, tmp_path):
    with make_project(tmp_path, ["a.png", "b.png"], {"labels.csv": "id,labels\na,=1+1;cyst\n"}) as project:
        add_run(project, [[0.9, 0.6], [0.1, 0.7]])
    assert ccd("export", project.folder, tmp_path / "out.csv")["format"] == "csv"
    assert (tmp_path / "out.csv").read_text() == "ID,Concepts\na,'=1+1;cyst\nb,cyst\n"
    assert "only CUIs" in ccd("export", project.folder, tmp_path / "x", "--format", "imageclef-2026", fails=True)


@pytest.mark.parametrize(("names", "cause"), [(["x,1.png"], "not be valid"), (["x.png", "x.jpg"], "cannot tell")])
def test_a_refused_export_leaves_the_old_file(ccd, tmp_path, names, cause):
    with make_project(tmp_path, [*(f"test/{name}" for name in names), "a.png"], {"train.csv": "a,C1"}) as project:
        add_run(project, 0.9)
    out = write_files(tmp_path / "out", tables={"run.csv": "earlier"})
    assert cause in ccd("export", project.folder, out / "run.csv", fails=True)
    assert [path.read_text() for path in out.iterdir()] == ["earlier"]


def test_reviewed_labels_carry_their_provenance(ccd, project, tmp_path):
    project.decisions.record(Edit(1, (), True), "first")
    project.decisions.record(Edit(2, (Decision(0, State.ABSENT, 0.9, True),), run="1-given"), "=second")
    ccd("export", project.folder, tmp_path / "r.jsonl", "--format", "reviewed-jsonl")
    empty, partial = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
    assert (empty["image"], empty["status"], empty["confirmed_by"], empty["concepts"]) == (
        "x_10",
        "confirmed",
        "first",
        [],
    )
    decided, imported = partial["concepts"]
    assert decided.pop("time").endswith("+00:00")
    assert list(decided.values()) == ["C1", "", "absent", "decision", "=second", "1-given", 0.9, True, False, False, []]
    assert (imported["concept"], imported["state"], imported["source"]) == ("C2", "present", "imported")

    ccd("export", project.folder, tmp_path / "r.csv", "--format", "reviewed-csv")
    rows = list(csv.DictReader((tmp_path / "r.csv").read_text().splitlines()))
    expected = [("x_10", "", ""), ("a", "C1", "'=second"), ("a", "C2", "")]
    assert [(row["image"], row["concept"], row["reader"]) for row in rows] == expected
