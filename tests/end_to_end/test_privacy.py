"""With a name planted in headers, files and folders, nothing that CCD prints or writes holds it."""

import re
import zipfile

import numpy as np
import pytest

from ccd.cli import main as cli
from ccd.domain.labels import State
from ccd.domain.privacy import lies_in_archive
from ccd.domain.review import Decision, Edit
from ccd.services.exporting import choices
from ccd.storage.project import Project
from tests.dicom_files import PRIVATE, write_ct
from tests.support import write_files

NAME = PRIVATE[0]
QUICK = "--detector", "cedd", "--set", "head=ridge"


def has_name(content):
    return any(text.lower().encode(code) in content.lower() for text in PRIVATE for code in ("utf-8", "utf-32-le"))


def contents_of(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def write_archive(source):
    """Returns the ids of its readable images. It has every kind of thing that gets a remark."""
    ids = [f"{NAME}_{at // 2:03}/{NAME}{at}" for at in range(28)]
    for at, name in enumerate(ids):
        write_ct(
            source / f"{name}.dcm", at, PatientID=f"{PRIVATE[1]}-{at // 2}", BurnedInAnnotation=["YES", "NO"][at > 0]
        )
    cut = (source / f"{ids[0]}.dcm").read_bytes()
    rows = [f"{name},C0040405;C900000{at % 2},{PRIVATE[1]}-{at // 2}" for at, name in enumerate([*ids, f"{NAME}/gone"])]
    others = {
        f"{NAME} labels.csv": "\n".join(["ID,CUIs,patient", *rows]),
        "worklist.csv": "\n".join(f"{name},{NAME}^Jane{at // 2}" for at, name in enumerate(ids)),
        "ages.csv": "\n".join(f"{name},{NAME} Jane,{NAME}^Jo,61" for name in [f"{NAME}-gone", *ids]),
        f"{NAME} notes.txt": f"{NAME} was seen today",
        f"{NAME}_000/{NAME} cut.dcm": cut[:-900],
        f"{NAME}_000/{NAME} empty.dcm": b"",
        f"{NAME}_000/{NAME}.nii.gz": b"x",
        f"{NAME}_000/report.{NAME}": b"x",
    }
    write_files(source, [f"{NAME}_001/photo.jpg", f"{NAME}_002/photo.jpg", f"{NAME}_002/{NAME}.png"], others)
    (source / f"{NAME} link.dcm").symlink_to(source / f"{NAME} nowhere")
    return ids


def test_no_command_prints_or_writes_a_name(capfd, tmp_path):
    source, project, given, out = (tmp_path / name for name in (f"{NAME} export", "project", "given", "out"))
    ids, tried, leaks = write_archive(source), set(), []
    out.mkdir()

    def ccd(command, *arguments, fails=False, twice=False):
        tried.add(command)
        for as_json in [[], ["--json"]] if twice else [[]]:
            status = cli.main([command, *map(str, arguments), *as_json])
            printed = "".join(capfd.readouterr())
            assert bool(status) == fails, printed
            leaks.extend(f"{command}: {line}" for line in printed.splitlines() if has_name(line.encode()))

    def table(text, name=NAME):
        return write_files(given, [], {f"{name}.csv": text}) / f"{name}.csv"

    ambiguous = f"ID,CUIs\nphoto,C1\n{ids[0]},C1"
    for bad in (ambiguous, f"ID,CUIs,split\n{ids[0]},C1,{NAME}", f'ID,labels\n{ids[0]},"a\n{ids[1]},b\n{ids[2]},c'):
        ccd("new", project, source, "--labels", table(bad), fails=True)
    ccd("new", project, source, "--labels", given / f"{NAME} absent.csv", fails=True)
    ccd("new", project, source, "--group-by", "zebra", fails=True)
    ccd("new", project, source)
    ccd("new", tmp_path / "other", source, "--json")
    ccd("import-labels", project, table(ambiguous), fails=True)
    ccd("import-labels", project, table(f"ID,CUIs\n{ids[0]},C0040405\n{NAME} gone,C1"), twice=True)
    ccd("import-marks", project, table(f"ID,Concept,x,y\n{ids[1]},C0040405,3,3\n{NAME} gone,C0040405,1,1"))
    ccd("import-marks", project, table(f"ID,Concept,x,y\n{ids[1]},C0040405,{NAME},3"), fails=True)
    with Project(project) as opened:
        for image in range(len(opened.images)):
            opened.decisions.record(Edit(image, (Decision(0, State.PRESENT),), False), "reader")

    rows = [f"{name},{at % 2 / 2},0.25" for at, name in enumerate([*ids[1:], f"{NAME} gone"])]
    for command in ("import-scores", "import-features"):
        # A run records the name of the file that it was made from.
        ccd(command, project, table("\n".join(["ID,C9000001,C0040405", *rows]), "numbers"))
        for bad in (rows[:2] * 2, rows[-1:], [rows[0], f"{ids[0]},{NAME},1"]):
            ccd(command, project, table("\n".join(["ID,C9000001,C0040405", *bad])), fails=True)
    ccd("import-scores", project, table(f"ID,C1\n{ids[0]},7"), fails=True)
    ccd("train", project, *QUICK)
    ccd("save-run", project, out / "run.ccdrun", "--allow-image-features")
    ccd("apply", tmp_path / "other", out / "run.ccdrun")
    ccd("predict", out / "run.ccdrun", source, out / "predicted.csv", twice=True)

    write_ct(source / f"{ids[3]}.dcm", 77)
    (source / f"{ids[4]}.dcm").unlink()
    for name in {*choices.OF_A_RUN, *choices.OF_A_PROJECT} - {choices.REPORTS, "locations"}:
        ccd("export", project, out / name, "--format", name)
    ccd("export", project, tmp_path / "reports", "--format", choices.REPORTS)
    ccd("export", project, out / "listed.csv", "--ids", table(f"{NAME} gone"), fails=True)
    write_ct(source / f"{NAME}_new" / "1.dcm", 78)
    ccd("rescan", project, twice=True)
    ccd("relink", project, source, twice=True)
    ccd("relink", project, given / NAME, fails=True)
    for command in ("info", "audit", "evaluate", "runs", "thresholds", "agreement", "concepts"):
        ccd(command, project, twice=True)
    ccd("compare", project, 1, 3, twice=True)
    ccd("tune", project)
    ccd("use", project, 3)
    ccd("runs", project, "--out", out / "runs.csv")
    ccd("features", project, out / "features.npz")
    ccd("map", project, out / "map.csv", "--method", "pca")
    ccd("merge", project, out / choices.DECISIONS)
    ccd("check", out / "imageclef-2026")
    ccd("score", out / "imageclef-2026", out / "imageclef-2026")
    ccd("detectors")
    ccd("render", source / f"{ids[0]}.dcm", out / "burned.png", fails=True)
    ccd("render", source / f"{NAME}_000" / f"{NAME} cut.dcm", out / "cut.png", fails=True)
    ccd("render", source / f"{NAME} absent.dcm", out / "absent.png", fails=True)
    ccd("render", source / f"{ids[1]}.dcm", out / "plain.png")
    source.rename(tmp_path / "away")
    ccd("train", project, *QUICK, fails=True)
    ccd("rescan", project, fails=True)
    (project / "project.sqlite").write_bytes(b"damaged")
    ccd("restore", project)

    leaks += [path.name for path in out.iterdir() if has_name(contents_of(path))]
    leaks += [path.name for path in (tmp_path / "reports").iterdir() if has_name(path.name.encode())]
    assert not leaks, "\n".join(leaks)
    cli.main(["--help"])
    assert tried == set(re.findall(r"^  ([a-z][a-z-]+)  ", capfd.readouterr().out, re.MULTILINE))


def test_names_are_shown_on_request(ccd, tmp_path):
    ids = write_archive(source := tmp_path / "source")
    told = ccd("new", tmp_path / "project", source, "--identify")
    assert f"{NAME}_000/{NAME} cut.dcm" in [entry["path"] for entry in told["unreadable"]]
    assert f"{NAME}/gone (line 30)" in told["notes"][0]
    assert ccd("info", tmp_path / "project")["notes"][0] == "A table: left out 1 row with no image: line 30."
    assert "burned in" in ccd("render", source / f"{ids[0]}.dcm", tmp_path / "a.png", fails=True)
    assert not (tmp_path / "a.png").exists()
    assert ccd("render", source / f"{ids[0]}.dcm", tmp_path / "a.png", "--identify")["frames"] == 1


@pytest.mark.parametrize(
    ("dicom", "private"),
    [("test/stray.dcm", []), ("stray.dcm", []), ("Doe/ct/1.dcm", ["Doe/photos/a.jpg"])],
)
def test_one_dicom_file_hides_its_patients_pictures_but_not_a_whole_split(dicom, private):
    paths = [dicom, "Doe/photos/a.jpg", *(f"test/{at}.jpg" for at in range(30))]
    is_private = lies_in_archive(paths, np.arange(len(paths)) == 0)
    assert np.array(paths)[is_private].tolist() == [dicom, *private]
