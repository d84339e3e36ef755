"""The same images and tables give the same project, however they arrive."""

import shutil
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from ccd.base.progress import Progress
from ccd.domain.concepts import Concept
from ccd.domain.labels import State
from ccd.domain.review import Decision, Edit
from ccd.services.exporting.tables import case_keys
from ccd.services.handlers.dispatch import execute
from ccd.services.importing.create import create_project
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.updating import import_labels, rescan
from ccd.services.requests.review import MergeDecisions
from ccd.services.review.merging import write_decisions
from ccd.storage import backups
from ccd.storage.project import Project
from ccd.storage.transactions import transaction
from tests.dicom_files import write_ct
from tests.support import make_project, write_files

CONCEPTS = ["cyst", "mass"]
LAYOUTS = {
    "table": "img_{n}.png",
    "stem": "patient{p:03}_slice{i}.png",
    "folder": "LIDC-IDRI-{p:04}/{n}.png",
    "header": "IM{n}.dcm",
}


@dataclass
class Study:
    """Each patient has one concept, drawn at random. Every seventh may be marked as a test patient on one row."""

    layout: str
    patients: int
    each: int
    seed: int = 0
    with_test: bool = False

    def __post_init__(self):
        self.images = [(p, i) for p in range(self.patients) for i in range(self.each)]
        self.paths = [LAYOUTS[self.layout].format(p=p, i=i, n=n) for n, (p, i) in enumerate(self.images)]
        self.labels = np.random.default_rng(self.seed).integers(0, 2, self.patients)

    def write_images(self, folder, which=None):
        for at in range(len(self.paths)) if which is None else which:
            path, seed = folder / self.paths[at], 1000 * self.seed + at
            path.parent.mkdir(parents=True, exist_ok=True)
            if self.layout == "header":
                write_ct(path, seed, PatientID=f"MRN{self.images[at][0]}")
            else:
                Image.fromarray(np.random.default_rng(seed).integers(0, 255, (16, 16), np.uint8)).save(path)
        return folder

    def write_table(self, path, columns=("ID", "labels", "patient", "split")):
        rows = [
            {
                "ID": name,
                "labels": CONCEPTS[self.labels[p]],
                "patient": f"P{p}" * (self.layout == "table"),
                "split": "test" * (self.with_test and p % 7 == 0 and i == 0),
            }
            for name, (p, i) in zip(self.paths, self.images, strict=True)
        ]
        path.write_text("\n".join([",".join(columns), *(",".join(row[name] for name in columns) for row in rows)]))
        return path


def new(folder, name="project"):
    create_project(folder / name, folder / "source", None, Progress())
    return Project(folder / name)


def by_new(study, folder):
    study.write_table(study.write_images(folder / "source") / "labels.csv")
    return new(folder)


def by_import(study, folder):
    """Labels first, which holds images out before their patients are known."""
    study.write_images(folder / "source")
    project = new(folder)
    for name, columns in (("labels.csv", ("ID", "labels")), ("patients.csv", ("ID", "patient", "split"))):
        if name == "labels.csv" or study.layout == "table" or study.with_test:
            import_labels(project, LabelChoice([study.write_table(folder / name, columns)]), Progress())
    return project


def by_rescan(study, folder):
    first = np.random.default_rng(study.seed).permutation(len(study.paths))[: len(study.paths) // 2]
    study.write_table(study.write_images(folder / "source", first) / "labels.csv")
    project = new(folder)
    study.write_images(folder / "source")
    rescan(project, Progress())
    return project


def by_late_table(study, folder):
    study.write_images(folder / "source")
    project = new(folder)
    study.write_table(folder / "source" / "labels.csv")
    rescan(project, Progress())
    return project


def by_import_and_rescan(study, folder):
    study.write_images(folder / "source", range(0, len(study.paths), 2))
    project = new(folder)
    import_labels(project, LabelChoice([study.write_table(folder / "labels.csv")]), Progress())
    study.write_images(folder / "source")
    rescan(project, Progress())
    return project


def by_merge(study, folder):
    """Another reader confirms each image in a copy, with no suggestions."""
    study.write_table(study.write_images(folder / "source") / "patients.csv", ("ID", "patient", "split"))
    new(folder).close()
    with Project(shutil.copytree(folder / "project", folder / "copy")) as copy:
        copy.add_concepts([Concept(code) for code in CONCEPTS])
        with transaction(copy.database):
            for at, path in enumerate(copy.images.paths):
                concept = int(study.labels[study.images[study.paths.index(path)][0]])
                copy.decisions.record(Edit(at, (Decision(concept, State.PRESENT),), True), "other")
        write_decisions(copy, folder / "decisions.json")
    project = Project(folder / "project")
    execute(MergeDecisions(folder / "decisions.json"), Progress(), project)
    project.reload()
    project.top_up_validation()
    return project


def by_restore(study, folder):
    """The backup is from before half of the images came."""
    by_rescan(study, folder).close()
    backups.restore(folder / "project", backups.backups_of(folder / "project")[-1])
    project = Project(folder / "project")
    assert len(project.images) < len(study.paths)
    rescan(project, Progress())
    return project


ROUTES = [by_new, by_import, by_rescan, by_late_table, by_import_and_rescan, by_merge, by_restore]


def facts(project):
    """By path: the split, the paths of its group, and its concepts."""
    paths, members, groups = project.images.paths, defaultdict(set), project.groups()
    for path, group in zip(paths, groups, strict=True):
        members[group].add(path)
    present = project.truth().present.toarray()
    codes = [{project.concepts[at].code for at in np.flatnonzero(row)} for row in present]
    return {path: (project.images.splits[at], members[groups[at]], codes[at]) for at, path in enumerate(paths)}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=3)
@given(st.integers(8, 14), st.integers(2, 3), st.integers(0, 99), st.booleans())
def test_every_route_gives_the_same_splits_groups_and_labels(tmp_path_factory, layout, patients, each, seed, with_test):
    study, found = Study(layout, patients, each, seed, with_test), {}
    for route in ROUTES:
        with route(study, tmp_path_factory.mktemp("route")) as project:
            found[route.__name__] = facts(project)
    expected = found["by_new"]
    assert found == dict.fromkeys(found, expected)
    for path, (patient, _) in zip(study.paths, study.images, strict=True):
        split, group, codes = expected[path]
        assert group == set(study.paths[patient * each : (patient + 1) * each])
        assert {expected[other][0] for other in group} == {split}
        assert (split == "test", codes) == (with_test and patient % 7 == 0, {CONCEPTS[study.labels[patient]]})
    assert "valid" in {split for split, _, _ in expected.values()}


@pytest.mark.parametrize(
    ("layout", "route"),
    [*(("table", route) for route in ROUTES), ("stem", by_new), ("folder", by_rescan), ("header", by_import)],
)
def test_labels_drawn_for_each_patient_cannot_be_learnt(ccd, tmp_path, layout, route):
    """The features tell who the patient is and nothing else, so a leak would give an F1 of 1."""
    study = Study(layout, 80, 3)
    route(study, tmp_path).close()
    assert f1_from_identity(ccd, study, tmp_path) < 0.8


def test_the_same_labels_are_learnt_by_heart_where_patients_are_not_grouped(ccd, tmp_path):
    study = Study("stem", 80, 3)
    study.write_table(study.write_images(tmp_path / "source") / "labels.csv")
    assert ccd("new", tmp_path / "project", tmp_path / "source", "--group-by", "none")["grouping"]["patients"] == 0
    assert f1_from_identity(ccd, study, tmp_path) > 0.9
    assert ccd("rescan", tmp_path / "project", "--group-by", "{patient}_*")["grouping"]["patients"] == 80
    assert f1_from_identity(ccd, study, tmp_path) < 0.8


def f1_from_identity(ccd, study, folder):
    vectors = np.random.default_rng(1).normal(size=(study.patients, 200))
    np.savez(folder / "features.npz", ids=study.paths, features=vectors.repeat(study.each, axis=0))
    ccd("import-features", folder / "project", folder / "features.npz", "--set", "head=ridge")
    return ccd("evaluate", folder / "project")["f1"]


def test_a_few_images_that_reveal_the_patients_do_not_draw_the_hold_out_anew(tmp_path):
    names = [f"{'test' if p < 115 else 'train'}/{p:08}_000.png" for p in range(100, 150)]
    later = [f"more/{p:08}_001.png" for p in range(100, 105)]
    table = {"labels.csv": "id,labels\n" + "".join(f"{name},cyst\n" for name in names + later)}
    with make_project(tmp_path, names, table) as project:
        write_files(tmp_path / "source", names + later, table)
        update = rescan(project, Progress())
        assert (update.added, update.grouping.patients, update.resplit) == (5, 50, 0)
        assert project.images.splits[50:].tolist() == ["test"] * 5


def test_copies_in_another_format_stay_together_by_every_route(tmp_path):
    def write(folder, suffix, step):
        folder.mkdir(parents=True, exist_ok=True)
        for at in range(40):
            coarse = Image.fromarray(np.random.default_rng(at).integers(0, 255, (24, 24), np.uint8))
            coarse.resize((96, 96), Image.Resampling.BICUBIC).save(folder / f"{suffix}{at * step % 97}.{suffix}")
        (folder / f"{suffix}.csv").write_text(
            "id,labels\n" + "".join(f"{suffix}{at * step % 97},cyst\n" for at in range(40))
        )

    write(tmp_path / "source", "png", 37)
    with new(tmp_path) as stepwise:
        write(tmp_path / "source", "jpg", 11)
        rescan(stepwise, Progress())
        with new(tmp_path, "whole") as whole:
            assert facts(stepwise) == (found := facts(whole))
            patients = dict(zip(whole.images.paths, case_keys(whole)["patient"], strict=True))
    for at in range(40):
        png, jpg = f"png{at * 37 % 97}.png", f"jpg{at * 11 % 97}.jpg"
        assert found[png] == found[jpg]
        assert (found[png][1], patients[png]) == ({png, jpg}, patients[jpg])
    assert (len(set(patients.values())), [split for split, _, _ in found.values()].count("valid")) == (40, 16)


def test_inferred_patients_are_exported_as_patients(tmp_path):
    with by_new(Study("folder", 8, 2), tmp_path) as project:
        keys = case_keys(project)
    assert keys["patient"][::2] == keys["patient"][1::2]
    assert (len(set(filter(None, keys["patient"]))), set(keys["study"])) == (8, {None})


def test_a_folder_and_a_header_both_count(tmp_path):
    for at, (folder, patient) in enumerate(
        [("case1", "A"), ("case2", "A"), ("case2", "B"), ("x", "B"), ("case3", "C")]
    ):
        write_ct(tmp_path / "source" / folder / f"{at}.dcm", at, PatientID=patient)
    with new(tmp_path) as project:
        assert dict(zip(project.images.ids, project.groups().tolist(), strict=True)) == {
            **dict.fromkeys("0123", 0),
            "4": 3,
        }


def test_a_table_ties_a_picture_to_a_patients_dicom_files(tmp_path):
    write_ct(tmp_path / "source" / "a.dcm", 0, PatientID="MRN1")
    with make_project(tmp_path, ["b.png", "c.png"], {"t.csv": "id,patient\nb,mrn1\nc,mrn2"}) as project:
        assert project.groups().tolist() == [0, 0, 2]


def test_new_images_follow_their_patient_unless_given_a_split_and_then_the_leak_is_told(ccd, tmp_path):
    for at, split in enumerate(["train", "valid", "test"]):
        write_ct(tmp_path / "source" / split / f"{at}.dcm", at, PatientID=split)
    with new(tmp_path) as project:
        for at, (folder, patient) in enumerate([("later", "test"), ("later", "valid"), ("train", "test")], 3):
            write_ct(tmp_path / "source" / folder / f"{at}.dcm", at, PatientID=patient)
        assert rescan(project, Progress()).grouping.in_several_splits == 1
        assert project.images.splits[3:].tolist() == ["test", "valid", "train"]
    assert "same patient" in str(ccd("audit", tmp_path / "project"))


def test_a_new_image_that_links_two_groups_joins_their_splits(tmp_path):
    write_ct(tmp_path / "source" / "test" / "a.dcm", 0, PatientID="A")
    write_ct(tmp_path / "source" / "case7" / "b.dcm", 1, PatientID="B")
    with new(tmp_path) as project:
        assert project.images.splits.tolist() == ["train", "test"]
        write_ct(tmp_path / "source" / "case7" / "c.dcm", 2, PatientID="A")
        assert rescan(project, Progress()).resplit == 1
        assert project.images.splits.tolist() == ["test"] * 3


def test_imported_splits_and_labels_outlast_a_rescan(ccd, tmp_path):
    with make_project(
        tmp_path, ["a.png", "b.png"], {"labels.csv": "id,labels,split\na,cyst,train\nb,cyst,train"}
    ) as project:
        (fix := tmp_path / "fix.csv").write_text("id,labels,split\na,mass,test")
        assert import_labels(project, LabelChoice([fix]), Progress()).resplit == 1
        fix.unlink()
        before = facts(project)
        rescan(project, Progress())
        assert (
            facts(project)
            == before
            == {"a.png": ("test", {"a.png"}, {"mass"}), "b.png": ("train", {"b.png"}, {"cyst"})}
        )


@pytest.mark.parametrize("together", [True, False])
def test_a_table_of_columns_speaks_only_of_its_columns(ccd, tmp_path, together):
    tables = {
        "labels.csv": "id,labels\na,cyst;mass\nb,mass",
        "about.csv": "ID,site,age,female\na,north,61,1\nb,south,40,0",
    }
    write_files(tmp_path / "source", ["a.png", "b.png"], tables if together else {"labels.csv": tables["labels.csv"]})
    told = ccd("new", tmp_path / "project", tmp_path / "source")
    if not together:
        told = ccd("import-labels", tmp_path / "project", write_files(tmp_path, [], tables) / "about.csv")
    assert told["notes"] == ["about.csv: did not read 2 columns: site, age."]
    with Project(tmp_path / "project") as project:
        assert [codes for _, _, codes in facts(project).values()] == [{"cyst", "mass", "female"}, {"mass"}]
        assert project.truth().complete.all()


def test_unsure_and_unknown_cells_are_neither_present_nor_absent(tmp_path):
    table = "image,cyst,mass\na,1.00,-1.00\nb,nan,0.00\nc,nan,nan"
    with make_project(tmp_path, ["a.png", "b.png", "c.png"], {"labels.csv": table}) as project:
        present, known = project.truth().dense(np.arange(3))
    assert (present.tolist(), known.tolist()) == ([[1, 0], [0, 0], [0, 0]], [[1, 0], [0, 1], [0, 0]])
