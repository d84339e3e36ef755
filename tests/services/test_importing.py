import shutil

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from ccd.base.progress import Progress
from ccd.imaging.loading import load_image
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.survey import list_folder, survey_folder
from ccd.storage.project import Project
from tests.support import SHARED, add_run, make_project, needs_shared, write_files


def surveyed(folder, images, tables):
    survey = survey_folder(
        folder, list_folder(write_files(folder, images, tables), Progress()), LabelChoice(), Progress()
    )
    return survey, {image.path: (image.given_split, image.labels and image.labels.present) for image in survey.images}


@pytest.mark.parametrize(
    ("images", "tables"),
    [
        (
            ["Training-set/a.jpg", "Validation-set/b.jpg", "Test-set/c.jpg"],
            {
                "Training-Concepts.txt": "a\tC1;C2",
                "Validation-Concepts.txt": "b\tC2",
                "String-Concepts.csv": "C1\tLung, left",
            },
        ),
        (
            ["train/CT/a.jpg", "validation/CT/b.jpg", "test/c.jpg"],
            {"train/CT.csv": "a.jpg,C1,C2", "validation/CT.csv": "b.jpg,C2", "names.txt": "C1,Lung, left"},
        ),
        (
            ["train/a.jpg", "valid/b.jpg", "test/c.jpg"],
            {
                "Caption_concept_detection_train.csv": "ID\tcuis\na\tC1;C2",
                "Caption_concept_detection_valid.csv": "ID\tcuis\nb\tC2",
                "concepts.csv": "concept\tconcept_name\nC1\tLung, left",
            },
        ),
        (
            ["train/a.jpg", "valid/b.jpg", "test/c.jpg"],
            {
                "train_concepts.csv": "ID,CUIs\na,C1;C2",
                "train_concepts_manual.csv": "ID,CUIs\na,C1",
                "valid_concepts.csv": "ID,CUIs\nb,C2",
                "train_captions.csv": "ID,Caption\na,A chest",
                "license_information.csv": "ID,PMCID,Attribution,Link\na,PMC1,CC BY,there",
                "submission.csv": "ID,CUIs\nc,C1",
                "cui_mapping.csv": 'CUI,Canonical name\nC1,"Lung, left"',
            },
        ),
        (
            ["images/x_train_1.jpg", "images/x_valid_1.jpg", "images/x_test_1.jpg"],
            {"concepts.csv": "ID,CUIs\nx_train_1,C1;C2\nx_valid_1,C2", "cui_names.csv": 'CUI,Name\nC1,"Lung, left"'},
        ),
        (
            ["train/radiology/images/1.jpg", "validation/radiology/images/1.jpg", "test/radiology/images/1.jpg"],
            {
                "train/radiology/cuis.txt": "1\t\tC1\tC2",
                "train/radiology/keywords.txt": "1\t\tchest",
                "validation/radiology/cuis.txt": "1\t\tC2",
                "names.csv": "C1\tLung, left",
            },
        ),
    ],
)
def test_each_editions_folder_is_understood(tmp_path, images, tables):
    survey, found = surveyed(tmp_path, images, tables)
    assert [found[image] for image in images] == [("train", {"C1", "C2"}), ("valid", {"C2"}), ("test", None)]
    assert survey.concepts["C1"].name == "Lung, left"
    assert survey.notes == []


def test_a_row_without_its_image_is_reported_and_labels_no_namesake(tmp_path):
    images = ["train/1.png", "test/1.png", "test/2.png"]
    survey, found = surveyed(tmp_path, images, {"train.csv": "id,labels\n1,cyst\n2,mass\ngone,mass"})
    assert [found[image][1] for image in images] == [{"CYST"}, None, None]
    assert "left out 2 rows with no image" in survey.notes[0].text


def test_images_of_one_name_stay_apart(tmp_path):
    labels = "id,labels\na/1.jpg,x\nb/1,y\na\\1.png,z"
    with make_project(tmp_path, ["a/1.jpg", "a/1.png", "b/1.jpg"], {"labels.csv": labels}) as project:
        assert project.images.ids == ["a/1.jpg", "a/1.png", "b/1"]
        assert [project.concepts[at].code for at in project.truth().present.indices] == ["x", "z", "y"]


def test_hidden_files_projects_and_looping_links_are_passed_over(tmp_path):
    write_files(tmp_path, ["é/a.png", ".hidden.png", "__MACOSX/a.png", "p/thumb.png"], {"p/project.sqlite": ""})
    (tmp_path / "é" / "loop").symlink_to(tmp_path)
    assert list(surveyed(tmp_path, [], {})[1]) == ["é/a.png"]


@pytest.mark.parametrize(
    ("images", "tables", "message"),
    [
        ([], {"notes.txt": "hello"}, "no images"),
        ([], {"a.jpg": "not a picture"}, "No image in"),
        (["a/1.jpg", "b/1.jpg"], {"labels.csv": "id,labels\n1,cyst"}, "line 2"),
        (["1.jpg"], {"ann.csv": "id,labels\n1,cyst", "bob.csv": "id,labels\n1,mass"}, "different labels"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_nothing(ccd, tmp_path, images, tables, message):
    source = write_files(tmp_path / "source", images, tables)
    assert message in ccd("new", tmp_path / "project", source, fails=True)
    assert list(tmp_path.iterdir()) == [source]


def test_chosen_label_files_replace_those_found(ccd, tmp_path):
    tables = {"ann.csv": "id,labels\n1,cyst", "bob.csv": "id,labels\n1,mass;scar"}
    source = write_files(tmp_path / "source", ["1.jpg"], tables)
    assert ccd("new", tmp_path / "project", source, "--labels", source / "bob.csv")["labels"] == 2
    assert "already exists" in ccd("new", tmp_path / "project", source, fails=True)


def test_unreadable_images_are_listed_with_reasons_and_the_rest_go_on(ccd, tmp_path):
    source = write_files(tmp_path / "source", ["good.jpg", "cut.jpg"], {"empty.png": "", "text.jpg": "hello"})
    (source / "cut.jpg").write_bytes((source / "cut.jpg").read_bytes()[:-300])
    info = ccd("new", tmp_path / "project", source)
    reasons = {entry["path"]: entry["reason"] for entry in info["unreadable"]}
    assert "truncated" in reasons.pop("cut.jpg")
    assert reasons == {"empty.png": "the file is empty", "text.jpg": "not an image"}
    assert info["images"] == {"train": 1, "valid": 0, "test": 0}
    assert "No labels" in info["notes"][0]


@pytest.mark.parametrize("patients_in", ["table", "folders"])
def test_validation_is_held_out_by_patient(tmp_path, patients_in):
    paths = [f"{'patient' if patients_in == 'folders' else 'box'}{at // 4}/{at}.png" for at in range(60)]
    rows = "".join(f"{at},cyst,{at // 4 if patients_in == 'table' else ''}\n" for at in range(60))
    with make_project(tmp_path, paths, {"labels.csv": f"id,labels,Patient ID\n{rows}"}) as project:
        held = project.images.in_split("valid").reshape(15, 4)
        assert held.sum() == 12
        assert (held.all(axis=1) == held.any(axis=1)).all()
        assert project.top_up_validation() == 0


def test_a_project_opens_after_moving_alone_or_with_its_images(tmp_path):
    make_project(tmp_path / "old", ["a.png"]).close()
    shutil.copytree(tmp_path / "old" / "project", tmp_path / "alone")
    with Project(tmp_path / "alone") as project:
        assert project.image_path(0).exists()
    (tmp_path / "old").rename(tmp_path / "new")
    with Project(tmp_path / "new" / "project") as project:
        assert project.image_path(0).exists()


def test_sixteen_bits_and_orientation_are_honoured(tmp_path):
    Image.fromarray(np.uint16([[0, 2048, 4095]])).save(tmp_path / "deep.png")
    assert np.asarray(load_image(tmp_path / "deep.png")).tolist() == [[0, 128, 255]]
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("L", (30, 10)).save(tmp_path / "turned.jpg", exif=exif)
    assert load_image(tmp_path / "turned.jpg").size == (10, 30)


SPLIT_IMAGES = ["train/a.png", "train/b.png", "test/c.png", "test/d.png"]
TRAIN_LABELS = {"train_concepts.csv": "ID,CUIs\na,C1\nb,C2"}


@pytest.mark.parametrize(
    ("name", "format_name", "split"),
    [
        ("test_concepts.csv", "imageclef-2026", "test"),
        ("labels.txt", "imageclef-2019", "test"),
        ("truth.csv", "csv", "all"),
        ("wide_labels.csv", "labels", "all"),
        ("patients.csv", "cases", "all"),
    ],
)
def test_our_exports_are_never_ground_truth_under_any_name(ccd, tmp_path, name, format_name, split):
    with make_project(tmp_path, SPLIT_IMAGES, TRAIN_LABELS) as project:
        add_run(project, 0.9)
        ccd("export", project.folder, tmp_path / "out.csv", "--format", format_name, "--split", split)
        (project.source / name).write_bytes((tmp_path / "out.csv").read_bytes().replace(b"\n", b"\r\n"))
        assert ccd("rescan", project.folder)["labelled"] == 0
    survey, found = surveyed(tmp_path / "source", [], {})
    assert [found[image][1] for image in SPLIT_IMAGES] == [{"C1"}, {"C2"}, None, None]
    assert [table.path.name for table in survey.tables if table.used] == ["train_concepts.csv"]


@pytest.mark.parametrize(
    ("name", "is_truth"),
    [("results.csv", False), ("team7.csv", False), ("test_concepts.csv", True), ("test.csv", True), ("gt.csv", True)],
)
def test_a_submission_from_another_computer_is_told_from_test_labels(tmp_path, name, is_truth):
    _, found = surveyed(tmp_path, SPLIT_IMAGES, TRAIN_LABELS | {name: "ID,CUIs\nc,C1\nd,C1"})
    assert found["test/c.png"][1] == ({"C1"} if is_truth else None)


def test_a_label_file_stays_one_though_an_export_equals_it(ccd, tmp_path):
    table = "ID,cyst,mass\na,1,0\nb,0,1\n"
    make_project(tmp_path, ["a.png", "b.png"], {"labels.csv": table}).close()
    ccd("export", tmp_path / "project", tmp_path / "out.csv", "--format", "labels")
    assert (tmp_path / "out.csv").read_text() == table
    assert ccd("new", tmp_path / "again", tmp_path / "source")["labels"] == 2


def test_unread_files_are_mentioned_and_an_index_is_no_image(ccd, tmp_path):
    source = write_files(
        tmp_path / "source", ["a.png"], {"b.nii.gz": "x", "c.nii": "x", "Thumbs.db": "x", "d.foo": "x"}
    )
    index = Dataset()
    index.file_meta = FileMetaDataset()
    index.file_meta.MediaStorageSOPClassUID, index.preamble = uid.MediaStorageDirectoryStorage, bytes(128)
    index.save_as(source / "DIRFILE", implicit_vr=False, little_endian=True)
    info = ccd("new", tmp_path / "project", source)
    assert info["unreadable"] == []
    assert info["notes"][-1] == "Not read: 2 NIfTI files, 1 other file (b.nii.gz, c.nii, d.foo)."
    (source / "a.png").unlink()
    assert "2 NIfTI files" in ccd("new", tmp_path / "other", source, fails=True)


@needs_shared
def test_a_scanners_export_has_no_unreadable_image(ccd, tmp_path):
    info = ccd("new", tmp_path / "project", SHARED / "ct-export")
    assert (info["images"]["train"], info["unreadable"], info["grouping"]["patients"]) == (88, [], 2)


def test_the_aim_is_stored_only_when_chosen(ccd, tmp_path):
    source = write_files(tmp_path / "source", SPLIT_IMAGES, TRAIN_LABELS)
    for name, options, stored in (("challenge", [], None), ("findings", ["--aim", "findings"], "findings")):
        assert ccd("new", tmp_path / name, source, *options)["aim"] == name
        with Project(tmp_path / name) as project:
            assert project.settings.get("aim") == stored


def test_rows_of_different_lengths_without_a_header_are_lists(tmp_path):
    table = "".join(f"{at},cyst{',mass' * (at % 2)}\n" for at in range(12))
    with make_project(tmp_path, [f"{at}.png" for at in range(12)], {"labels.csv": table}) as project:
        assert project.truth().present.sum(axis=0).tolist() == [12, 6]
