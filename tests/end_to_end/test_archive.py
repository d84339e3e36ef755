"""DICOM in, and what may leave."""

import re
import shutil
import subprocess

import pytest
from pydicom import dcmread

from ccd.domain.concepts import Concept
from ccd.domain.labels import State
from ccd.domain.review import BulkEdit, Decision, Edit
from ccd.storage.project import Project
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


def test_a_new_image_of_a_held_out_patient_is_held_out_too(ccd, archive):
    for patient in range(8):
        write_ct(archive.source / f"later-{patient}", 100 + patient, PatientID=f"{PRIVATE[1]}-{patient}")
    ccd("rescan", archive.folder)
    archive.reload()
    assert archive.images.splits[24:].tolist() == archive.images.splits[:24:3].tolist()


def test_info_names_no_patient_unless_asked(ccd, archive):
    write_ct(archive.source / FOLDER / "cut.dcm", 99)
    (archive.source / FOLDER / "cut.dcm").write_bytes(archive.image_path(0).read_bytes()[:-900])
    ccd("rescan", archive.folder)
    told = ccd("info", archive.folder)
    assert len(told["unreadable"]) == 1 and not any(text in str(told) for text in PRIVATE)
    assert ccd("info", archive.folder, "--identify")["unreadable"][0]["path"] == f"{FOLDER}/cut.dcm"


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_a_report_leaves_out_header_values_that_the_standard_forbids(ccd, tmp_path):
    odd = {"PatientSex": "U", "PatientBirthDate": "00000000", "StudyTime": "25:61:00", "StudyDate": "20200102"}
    write_ct(tmp_path / "source" / "a", 0, **odd)
    ccd("new", tmp_path / "project", tmp_path / "source")
    with Project(tmp_path / "project") as project:
        project.add_concepts([Concept("cyst")])
        project.decisions.record(Edit(0, (Decision(0, State.PRESENT),)), "reader")
    ccd("export", project.folder, tmp_path / "sr", "--format", "dicom-sr")
    report = dcmread(next((tmp_path / "sr").iterdir()))
    assert [str(report.get(keyword) or "") for keyword in odd] == ["", "", "", "20200102"]


def test_a_long_placeholder_id_is_read_at_once(ccd, tmp_path):
    write_ct(tmp_path / "source" / "a", 0, PatientID="0" * 60 + "7")
    assert ccd("new", tmp_path / "project", tmp_path / "source")["unreadable"] == []


def test_a_run_is_never_judged_by_images_that_it_has_learnt(ccd, archive):
    ccd("train", archive.folder, "--detector", "cedd", "--set", "epochs=2")
    before = ccd("evaluate", archive.folder)
    archive.database.execute("UPDATE images SET split = 'valid' WHERE id < 12")
    assert ccd("evaluate", archive.folder) == before
