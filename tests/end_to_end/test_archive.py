"""DICOM in, and what may leave."""

import re
import shutil
import subprocess

import pytest
from pydicom import dcmread

from core.concepts import Concept
from core.labels import State
from core.project.store import Project
from core.review import BulkEdit, Decision, Edit
from tests.dicom_files import PRIVATE, write_ct

FOLDER = "_".join(PRIVATE)


@pytest.fixture
def archive(ccd, tmp_path):
    """Eight patients with three slices each. The first has a real CUI, a local code and a word confirmed."""
    names = [f"{FOLDER}_{at // 3}/{PRIVATE[0]}{at:02d}" for at in range(24)]
    for at, name in enumerate(names):
        write_ct(tmp_path / "source" / name, at, PatientID=f"{PRIVATE[1]}-{at // 3}")
    rows = [f"{name},C0040405;C900000{at % 2}" for at, name in enumerate([*names, f"{FOLDER}/gone"])]
    (tmp_path / "source" / f"{PRIVATE[0]} labels.csv").write_text("\n".join(["ID,CUIs", *rows]))
    ccd("new", tmp_path / "project", tmp_path / "source")
    with Project(tmp_path / "project") as project:
        project.add_concepts([Concept("Ödem \\ links")])
        said = [
            Decision(0, State.PRESENT),
            Decision(1, State.PRESENT),
            Decision(2, State.ABSENT),
            Decision(3, State.PRESENT),
        ]
        project.decisions.record(Edit(0, tuple(said), True), "first reader")
        project.decisions.record(BulkEdit((Edit(1, (Decision(1, State.PRESENT),)),)), "first reader")
        project.decisions.record(BulkEdit((Edit(2, (Decision(1, State.PRESENT),)),), "unseen"), "first reader")
        project.decisions.record(Edit(3, (Decision(1, State.UNSURE),)), "first reader")
        yield project


def test_a_patients_slices_stay_in_one_split(archive):
    splits = archive.images.splits.reshape(8, 3)
    assert (splits == splits[:, :1]).all()
    assert set(splits.ravel()) == {"train", "valid"}


def test_a_dicom_object_that_is_no_image_is_listed_with_its_reason(ccd, archive):
    ccd("export", archive.folder, archive.source / "reports", "--format", "dicom-sr")
    ccd("rescan", archive.folder)
    assert {each["reason"] for each in ccd("info", archive.folder)["unreadable"]} == {
        "a DICOM object with no pixels (Comprehensive SR)"
    }


def test_reports_hold_what_was_seen_and_confirmed_under_the_right_scheme(ccd, archive, tmp_path):
    assert ccd("export", archive.folder, tmp_path / "sr", "--format", "dicom-sr")["images"] == 2
    path, source = tmp_path / "sr" / f"{archive.aliases()[0]}.dcm", dcmread(archive.image_path(0))
    report = dcmread(path)
    assert (report.PatientID, report.StudyInstanceUID) == (source.PatientID, source.StudyInstanceUID)
    if not shutil.which("dsrdump"):
        pytest.skip("DCMTK, the independent reader, is not installed")
    text = subprocess.run(["dsrdump", "+Pc", "+Pu", path], check=True, capture_output=True, encoding="utf-8")
    found = re.findall(r'"Finding"\)=\((\w+),(\w+),"(.*)"\)', text.stdout)
    assert [each[1:] for each in found] == [("UMLS", "C0040405"), ("99CCD", "C9000000"), ("99CCD", "Ödem / links")]
    assert text.stdout.count(source.SOPInstanceUID) == 3
    assert "E:" not in text.stderr


def test_no_other_export_names_a_patient_unless_asked(ccd, archive, tmp_path):
    folder, out = archive.folder, tmp_path / "out"
    out.mkdir()
    ccd("train", folder, "--detector", "cedd", "--set", "head=ridge")
    for name in ("csv", "imageclef-2026", "reviewed-csv", "reviewed-jsonl", "decisions"):
        ccd("export", folder, out / name, "--format", name)
    ccd("features", folder, out / "features.npz")
    ccd("map", folder, out / "map.csv", "--method", "pca")
    ccd("map", folder, out / "map.svg", "--method", "pca")
    ccd("runs", folder, "--out", out / "runs.csv")
    ccd("save-run", folder, out / "run.ccdrun", "--allow-image-features")
    (out / "audit").write_text(str(ccd("audit", folder)))
    for path in out.iterdir():
        content = path.read_bytes()
        assert not any(text.encode(code) in content for text in PRIVATE for code in ("utf-8", "utf-32-le")), path.name
    assert archive.aliases()[5] in (out / "csv").read_text()
    assert ccd("import-features", folder, out / "features.npz")["training_images"] > 12

    before = archive.aliases()
    (archive.source / f"{FOLDER}_1").rename(archive.source / "elsewhere")
    assert ccd("rescan", folder)["moved"] == 3
    assert archive.aliases() == before
    ccd("export", folder, out / "named", "--identify")
    assert PRIVATE[0] in (out / "named").read_text()
