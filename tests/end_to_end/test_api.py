import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import ccd
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.storage.project import Project
from tests.dicom_files import PRIVATE, write_ct
from tests.support import add_run, write_files


@pytest.fixture(scope="module")
def trained(phantoms, tmp_path_factory):
    """One test image is unreadable."""
    source = shutil.copytree(phantoms, tmp_path_factory.mktemp("api") / "images")
    (source / "test" / "broken.png").write_bytes(b"no image")
    project = ccd.create(source.with_name("project"), source)
    return project, project.train("cedd", head="ridge")


@pytest.fixture
def small(tmp_path):
    labels = "id,labels\na,cyst;mass\nb,scar\n"
    source = write_files(tmp_path / "source", ["train/a.png", "train/b.png", "test/c.png"], {"train.csv": labels})
    return ccd.create(tmp_path / "project", source)


def test_the_import_is_light_and_the_api_loads_no_window_or_framework():
    code = (
        "import sys, ccd; assert not {'numpy', 'pandas'} & set(sys.modules); ccd.open;"
        "assert not {'PySide6', 'keras', 'tensorflow', 'numba', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_manual_runs(phantoms, tiny_weights, tmp_path, monkeypatch):
    train = ccd.Project.train
    monkeypatch.setattr(
        ccd.Project, "train", lambda *given, **settings: train(*given, backbone=tiny_weights, **settings)
    )
    monkeypatch.chdir(tmp_path)
    shutil.copytree(phantoms, "images")
    shutil.copytree(phantoms / "test", "new-images")
    matplotlib.use("agg")
    page, names = (Path(__file__).parents[2] / "docs" / "python.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), names)
    names["plt"].close()
    assert names["plt"].imread("roc.png").shape[:2] == (1000, 1000) and len(names["axes"].lines) == 3
    expected = names["logistic"].scores("test")
    pd.testing.assert_frame_equal(names["probabilities"], expected, check_like=True, atol=1e-4)


def test_tables_share_an_index_and_agree_with_the_exports(trained, tmp_path):
    project, run = trained
    cases, scores, suggestions, features = project.cases(), run.scores(), run.suggestions(), run.features()
    for table in (project.labels(), scores, suggestions, features):
        assert table.index.equals(cases.index)
    for missing in (cases["problem"].notna(), scores.isna().any(axis=1), features.isna().any(axis=1)):
        assert cases.index[missing].tolist() == ["broken"]
    assert suggestions.equals(scores >= run.thresholds().astype(np.float32))
    for name, table in (("scores", scores.dropna()), ("labels", project.labels())):
        written = pd.read_csv(project.export(tmp_path / "out.csv", name), index_col="ID").astype(np.float32)
        pd.testing.assert_frame_equal(written, table, check_names=False, check_exact=True)
    code, name = next(project.concepts()["name"][::-1].items())
    assert run.scores("valid", name).equals(scores.loc[cases["split"] == "valid", [code]])


def test_evaluation_is_that_of_the_command_and_of_scikit_learn(trained, request):
    from sklearn.metrics import roc_auc_score

    project, run = trained
    result = run.evaluate()
    assert result.f1 == request.getfixturevalue("ccd")("evaluate", project.folder)["f1"] == project.runs()["f1"][run.id]
    assert f"{result.f1:.3f}" in repr(result)
    code = result.table().index[0]
    expected = roc_auc_score(project.labels("valid")[code], run.scores("valid")[code])
    assert result.table()["auc"][code] == pytest.approx(expected, abs=1e-3)


def test_a_saved_run_predicts_as_it_scored(trained, tmp_path, capsys):
    project, run = trained
    with pytest.raises(ccd.UserError, match="allow_image_features=True"):
        run.save(tmp_path / "run.ccdrun", allow_image_features=False)
    with pytest.warns(UserWarning, match="feature vector"):
        detector = ccd.load_detector(run.save(tmp_path / "run.ccdrun"))
    source = project.folder.with_name("images") / "test"
    pd.testing.assert_frame_equal(detector.predict(source), run.scores("test"), check_like=True, atol=1e-5)
    pd.testing.assert_frame_equal(detector.suggest(source), run.suggestions("test"), check_like=True)
    assert "cannot be read: broken" in capsys.readouterr().err


def test_tuning_comparing_and_choosing_runs(trained, tmp_path):
    project = ccd.open(shutil.copytree(trained[0].folder, trained[0].folder.with_name("copy")))
    first, code = project.run(), project.concepts()["positives"].idxmax()
    (1 - first.scores().dropna()).to_csv(tmp_path / "inverted.csv")
    second = project.import_scores(tmp_path / "inverted.csv")
    assert (project.run().id, first.compare(second).clearly_better) == (second.id, first.id)
    first.use()
    assert project.runs()["current"].tolist() == [True, False]
    before = first.thresholds()
    assert first.tune(concept=code, sensitivity=0.6)[code] == project.run(1).thresholds()[code] != before[code]


def test_labels_and_the_log_follow_what_is_decided_meanwhile(small):
    assert small.decisions().empty and small.marks().empty
    with Project(small.folder) as project:
        a, c = map(project.images.ids.index, "ac")
        cyst, scar = project.concept_called("cyst"), project.concept_called("scar")
        project.decisions.record(Edit(a, (Decision(cyst, State.UNSURE),)), "first")
        project.decisions.set_undone(project.decisions.record(Edit(c, (), True), "second"), True)
        project.decisions.record(Edit(c, (Decision(scar, State.ABSENT),)), "second")
    labels = small.labels(concepts=["cyst", "mass", "scar"]).loc[["a", "b", "c"]]
    np.testing.assert_array_equal(labels, [[np.nan, 1, 0], [0, 0, 1], [np.nan, np.nan, 0]])
    assert small.decisions().fillna({"concept": ""})[
        ["concept", "state", "reader", "undone"]
    ].to_records().tolist() == [
        ("a", "cyst", "unsure", "first", False),
        ("c", "", "confirmed", "second", True),
        ("c", "scar", "absent", "second", False),
    ]
    assert small.cases()["status"].to_dict() == {"a": "started", "b": "unseen", "c": "started"}


def test_images_labels_and_marks_can_be_added(small, tmp_path):
    Image.new("L", (32, 24), 9).save(tmp_path / "source" / "train" / "d.png")
    write_files(tmp_path, tables={"more.csv": "id,labels\nd,mass\n", "marks.csv": "ID,Concept,x,y\nd,cyst,5,7\n"})
    assert small.rescan().added == small.import_labels(tmp_path / "more.csv").images == 1
    small.import_marks(tmp_path / "marks.csv")
    assert small.labels().loc["d"].to_dict() == {"cyst": 1, "mass": 1, "scar": 0}
    assert small.marks().loc["d", ["concept", "x", "y"]].tolist() == ["cyst", 5, 7]
    assert '"x": 5.0, "y": 7.0' in small.export(tmp_path / "reviewed.jsonl").read_text()


def test_dicom_ids_are_pseudonyms_unless_identified(tmp_path, capsys):
    name, source = PRIVATE[0], tmp_path / "archive"
    for number in range(3):
        write_ct(source / name / f"{name}_{number}.dcm", number)
    (source / name / f"{name}_broken.dcm").write_bytes(b"no image")
    write_files(source, tables={f"{name}.csv": f"id,labels\n{name}_0,cyst\n{name}_gone,cyst\n"})
    project = ccd.create(tmp_path / "project", source)
    with Project(project.folder) as stored:
        add_run(stored, 0.9)
    shown = [project, project.cases().to_csv(), project.labels().to_csv(), project.run().scores().to_csv()]
    assert not [word for word in PRIVATE if word in str([*shown, project.rescan(), capsys.readouterr()])]
    assert ccd.open(project.folder, identify=True).cases().loc[f"{name}_1", "file"] == f"{name}/{name}_1.dcm"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda project: project.run(), r"Train one first: project\.train\(\)$"),
        (lambda project: project.train(sise=224), 'no setting "sise"'),
        (lambda project: project.train(paper=True), "Leave out paper=True"),
        (lambda project: project.labels("dev2"), "dev2"),
        (lambda project: project.import_labels("absent.csv"), "absent.csv"),
        (lambda project: ccd.create(project.folder, "images"), r"Use ccd\.open"),
        (lambda project: ccd.load_detector(__file__), "not a saved CCD run"),
    ],
)
def test_a_mistake_is_one_line_in_pythons_words(small, mistake, message):
    with pytest.raises(ccd.UserError, match=message) as raised:
        mistake(small)
    assert raised.value.__context__ is None


def test_a_notebook_gets_progress_bars(small, monkeypatch, capsys):
    small.rescan()
    assert "%|" not in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "ipykernel", object())
    small.rescan()
    assert "%|" in capsys.readouterr().err
