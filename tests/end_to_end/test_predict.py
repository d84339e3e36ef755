import csv
import hashlib
import shutil
import tempfile

import pytest

from ccd.cli.main import main
from tests.dicom_files import PRIVATE, write_ct
from tests.support import write_files


def rows_of(path):
    return {row.pop("ID"): row for row in csv.DictReader(path.read_text("utf-8").splitlines())}


@pytest.fixture(scope="module")
def trained(phantoms, tmp_path_factory):
    """A project, and its run as a file, with a threshold that is not the tuned one and a concept merged away."""
    folder = tmp_path_factory.mktemp("trained")
    project, saved = str(folder / "project"), folder / "run.ccdrun"
    assert main(["new", project, str(phantoms)]) == 0
    assert main(["train", project, "--detector", "cedd", "--set", "head=ridge", "--set", "threshold=0.11"]) == 0
    assert main(["export", project, str(folder / "before.csv"), "--format", "scores"]) == 0
    codes = list(next(iter(rows_of(folder / "before.csv").values())))
    assert main(["concepts", project, "--merge", *codes[:2]]) == 0
    assert main(["save-run", project, str(saved), "--allow-image-features"]) == 0
    return project, saved


@pytest.mark.parametrize("name", ["csv", "imageclef-2026", "scores"])
def test_predictions_are_those_of_the_run_and_leave_no_project(ccd, trained, phantoms, tmp_path, monkeypatch, name):
    project, saved = trained
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    source = shutil.copytree(phantoms / "test", tmp_path / "new")
    write_files(source, tables={"labels.csv": b'id,labels\n"never closed\x00'})
    files = sorted(source.rglob("*"))
    ccd("export", project, tmp_path / "expected.csv", "--format", name, "--split", "test")
    assert ccd("predict", saved, source, tmp_path / "found.csv", "--format", name)["images"] == 16
    expected, found = rows_of(tmp_path / "expected.csv"), rows_of(tmp_path / "found.csv")
    if name == "scores":
        expected, found = (
            {(i, c): float(v) for i, row in rows.items() for c, v in row.items()} for rows in (expected, found)
        )
        expected = pytest.approx(expected, abs=1e-5)
    assert found == expected
    assert not list(scratch.iterdir()) and sorted(source.rglob("*")) == files


def test_dicom_files_go_by_their_hash_unless_identified(ccd, trained, tmp_path, capsys):
    source, out = tmp_path / "archive", tmp_path / "out.csv"
    sound, broken = (write_ct(source / PRIVATE[0] / f"{PRIVATE[0]}_{number}.dcm", number) for number in (1, 2))
    broken.write_bytes(broken.read_bytes()[:-900])
    names = [f"sha256-{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}" for path in (sound, broken)]
    done = ccd("predict", trained[1], source, out, "--format", "scores")
    assert ([*rows_of(out)], [each["id"] for each in done["unreadable"]]) == (names[:1], names[1:])
    assert main(["predict", str(trained[1]), str(source), str(out)]) == 0
    printed = "".join(capsys.readouterr())
    assert names[1] in printed and PRIVATE[0] not in printed + out.read_text()
    ccd("predict", trained[1], source, out, "--identify")
    assert [*rows_of(out)] == [sound.stem, broken.stem]


def test_a_folder_with_no_readable_file_names_no_patient(ccd, trained, tmp_path):
    broken = write_ct(tmp_path / "archive" / f"{PRIVATE[0]}.dcm")
    broken.write_bytes(broken.read_bytes()[:-900])
    assert PRIVATE[0] not in ccd("predict", trained[1], broken.parent, tmp_path / "out.csv", fails=True)


def test_mistakes_are_named(ccd, trained, phantoms, tmp_path):
    saved, out = trained[1], tmp_path / "out.csv"
    assert "does not exist" in ccd("predict", saved, phantoms, tmp_path / "nowhere" / "out.csv", fails=True)
    assert "csv, scores" in ccd("predict", saved, phantoms, out, "--format", "labels", fails=True)
    assert "not a saved CCD run" in ccd("predict", __file__, phantoms, out, fails=True)
    assert "not a folder" in ccd("predict", saved, tmp_path / "nowhere", out, fails=True)
