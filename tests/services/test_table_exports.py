import csv
import zipfile

import numpy as np
import pytest
from PIL import Image

from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.domain.thresholds import Rule, Thresholds
from ccd.services.exporting import table_files
from tests.dicom_files import PRIVATE, write_ct
from tests.support import add_run, make_project, write_files


def rows_of(path):
    return list(csv.reader(path.read_text("utf-8").splitlines()))


@pytest.fixture
def project(tmp_path):
    labels = "id,labels,patient\na,cyst;=mass,Smith\nb,scar,Smith\n"
    with make_project(tmp_path, ["train/a.png", "train/b.png", "test/c,1.png"], {"train.csv": labels}) as opened:
        add_run(opened, np.random.default_rng(0).random((3, 3), np.float32))
        yield opened


def at(project, code):
    return next(number for number, concept in enumerate(project.concepts) if concept.code == code)


def test_scores_come_back_exactly_whatever_the_block_size(ccd, project, tmp_path, monkeypatch):
    monkeypatch.setattr(table_files, "_CELLS_AT_ONCE", 8)
    original = np.array(project.runs.load().scores.values)
    assert ccd("export", project.folder, tmp_path / "s.csv", "--format", "scores")["images"] == 3
    assert sorted(rows_of(tmp_path / "s.csv")[0]) == ["'=mass", "ID", "cyst", "scar"]
    run = ccd("import-scores", project.folder, tmp_path / "s.csv")["run"]
    assert np.array_equal(project.runs.load(run).scores.values, original)


def test_labels_tell_absent_from_unsure_and_unknown(ccd, project, tmp_path):
    project.decisions.record(Edit(project.images.ids.index("a"), (Decision(at(project, "cyst"), State.UNSURE),)), "r")
    project.decisions.record(Edit(project.images.ids.index("c,1"), (Decision(at(project, "scar"), State.ABSENT),)), "r")
    ccd("export", project.folder, tmp_path / "l.zip", "--format", "labels")
    with zipfile.ZipFile(tmp_path / "l.zip") as archive:
        rows = csv.DictReader(archive.read("labels.csv").decode().splitlines())
    found = {row["ID"]: [row["cyst"], row["'=mass"], row["scar"]] for row in rows}
    assert found == {"a": ["-1", "1", "0"], "b": ["0", "0", "1"], "c,1": ["", "", "0"]}


@pytest.mark.parametrize("name", ["scores", "labels", "csv"])
def test_a_merged_concept_never_appears_under_its_old_code(ccd, project, tmp_path, name):
    add_run(project, 0.9)
    ccd("concepts", project.folder, "--merge", "scar", "cyst")
    ccd("export", project.folder, tmp_path / "out.csv", "--format", name)
    assert "scar" not in (text := (tmp_path / "out.csv").read_text()) and "cyst" in text


def test_cases_have_pseudonyms_and_name_files_only_on_request(ccd, project, tmp_path):
    ccd("export", project.folder, tmp_path / "c.csv", "--format", "cases")
    headings, *rows = rows_of(tmp_path / "c.csv")
    cases = {row[0]: row[1:] for row in rows}
    assert headings == ["ID", "position", "frame", "split", "patient", "study", "series"]
    assert cases["c,1"] == ["0", "", "test", "", "", ""]
    assert cases["a"][3] == cases["b"][3] != "" and "Smith" not in str(rows)
    ccd("export", project.folder, tmp_path / "c.csv", "--format", "cases", "--identify", "--split", "test")
    assert [row[-1] for row in rows_of(tmp_path / "c.csv")] == ["file", "test/c,1.png"]


@pytest.mark.parametrize("name", ["scores", "labels", "csv"])
def test_a_replaced_file_does_not_get_the_earlier_pictures_row(ccd, project, tmp_path, name):
    add_run(project, 0.9)
    Image.radial_gradient("L").save(project.source / "train" / "b.png")
    ccd("export", project.folder, tmp_path / "out.csv", "--format", name, "--split", "all")
    rows = {row[0]: row[1:] for row in rows_of(tmp_path / "out.csv")[1:]}
    assert any(rows.pop("a")) and not any(rows.pop("b", [])) and [*rows] == ["c,1"]


def test_an_id_file_names_no_patient_without_identify(ccd, tmp_path):
    name, out = PRIVATE[0], tmp_path / "out.csv"
    write_ct(tmp_path / "source" / f"{name}_1.dcm")
    write_files(tmp_path, tables={"ids.txt": f"{name}_1\n", "more.txt": f"{name}_2\n"})
    with make_project(tmp_path, []) as project:
        command = "export", project.folder, out, "--format", "cases", "--ids"
        ccd(*command, tmp_path / "ids.txt")
        assert [row[0] for row in rows_of(out)[1:]] == project.aliases()
    assert name not in ccd(*command, tmp_path / "more.txt", fails=True)
    ccd(*command, tmp_path / "ids.txt", "--identify")
    assert rows_of(out)[1][0] == f"{name}_1"


def test_imageclef_formats_use_the_challenges_thresholds_and_csv_the_runs_own(ccd, tmp_path):
    with make_project(tmp_path, ["test/x.png", "train/a.png"], {"train.csv": "ID,CUIs\na,C1;C2;C3\n"}) as project:
        run = add_run(project, [0.6, 0.2, 0.3]).record.run
        tuned_and_users = {1: Rule(100, tuned=True), 2: Rule(250)}
        project.runs.store_thresholds(run, Thresholds(500, tuned_and_users, challenge_level=400))
    for name, listed in (("imageclef-2026", "C1;C3"), ("csv", "C1;C3;C2")):
        ccd("export", project.folder, tmp_path / "out.csv", "--format", name)
        assert rows_of(tmp_path / "out.csv")[1] == ["x", listed]


def test_an_unknown_format_lists_all_of_them(ccd, project, tmp_path):
    assert "scores, locations, labels, cases" in ccd(
        "export", project.folder, tmp_path / "x", "--format", "score", fails=True
    )
