"""Tables whose careless reading gives wrong labels, splits a patient, or makes concepts of names."""

import numpy as np
import pytest

import ccd
from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.cli.main import main
from ccd.domain.groups import group_images
from ccd.domain.image_ids import ImageIndex
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.sorting_tables import sort_tables
from ccd.services.importing.survey import apply_tables
from tests.support import write_files

NUMBERS = (np.random.default_rng(0).permutation(40) + 1).tolist()


@pytest.fixture
def read(tmp_path):
    def read(*texts, chosen=False):
        """Surveys the images 1.png to 40.png with these tables."""
        files = [tmp_path / f"table{at}.csv" for at in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        index = ImageIndex(paths := [f"{number}.png" for number in range(1, 41)])
        tables = sort_tables(files, LabelChoice(files if chosen else None), index, Progress())
        return apply_tables(tmp_path, paths, index, tables)

    return read


def table(header, row, numbers=NUMBERS):
    return "\n".join([header, *(row(at + 1, number) for at, number in enumerate(numbers))])


def states(image):
    found = image.labels
    return {key: -1 if key in found.unsure else int(key in found.present) for key in found.scope or found.present}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        *((f"{ids},a", "{at},{n}.png") for ids in ["id,img_file", "No,Scan", "Unnamed: 0,dicom", ",X", "image,X"]),
        *((f"{ids},a", "{at},{n}") for ids in ["id,image", "index,Radiograph", "No,Case"]),
        ("id,age,a", "{n},{at}"),
        ("id,mask,a", "{n},masks/{n}.png"),
        ("filename,prior,a", "{n}.png,{at}.png"),
    ],
)
@pytest.mark.parametrize("missing", [[], [77]])
def test_labels_go_by_the_column_that_names_files(read, header, row, missing):
    survey = read(table(header, lambda at, n: f"{row.format(at=at, n=n)},{int(n <= 20)}", NUMBERS + missing))
    assert [states(image) for image in survey.images] == [{"A": 1}] * 20 + [{"A": 0}] * 20


def test_a_row_number_is_neither_id_nor_concept_without_a_header(read):
    survey = read(table("", lambda at, n: f"{at},{n}.png,{'ab'[n > 20]}"))
    assert [states(image) for image in survey.images] == [{"A": 1}] * 20 + [{"B": 1}] * 20


@pytest.mark.parametrize(("header", "suffix"), [("id,scan,a", ""), ("left,right,a", ".png")])
def test_two_columns_that_name_different_images_are_refused(read, header, suffix):
    with pytest.raises(UserError, match="columns 1 and 2 name different images"):
        read(table(header, lambda at, n: f"{at}{suffix},{n}{suffix},1"), chosen=True)


@pytest.mark.parametrize(
    "header",
    [
        "id,label,value",
        "ImageID,Label,Present",
        "id,class_name,target",
        "id,finding,y",
        "id,finding,label",
        "id,variable,value",
        "id,label,seen",
        "",
    ],
)
def test_a_long_table_speaks_of_the_cells_that_it_lists(read, header):
    survey = read(f"{header}\n1,cyst,1\n1,mass,0\n2,cyst,-1\n2,mass,NA\n3,cyst,0\n3,cyst,1\n3,mass,\n")
    assert list(map(states, survey.images[:3])) == [{"CYST": 1, "MASS": 0}, {"CYST": -1}, {"CYST": -1}]


def test_an_outcome_beside_a_diagnosis_is_not_its_value(read):
    survey = read("image,diagnosis,target\n1,nevus,0\n2,melanoma,1\n3,nevus,0\n")
    assert list(map(states, survey.images[:2])) == [{"NEVUS": 1}, {"MELANOMA": 1}]


@pytest.mark.parametrize(
    "text",
    ["id,rad,a,b,c\n1,R1,1,1,0\n1,R2,0,1,NA\n1,R3,1,1,0\n", "id,a,A,b,b,c\n1,1,0,1,1,0\n"],
)
def test_cells_that_disagree_are_unsure(read, text):
    assert states(read(text).images[0]) == {"A": -1, "B": 1, "C": 0}


def test_a_list_remembers_the_columns_that_were_laid_over_it(read):
    found = read("id,labels\n1,cyst\n", "id,mass\n1,1\n", "id,scar\n1,0\n").images[0].labels
    assert (found.present, found.scope, found.columns) == ({"CYST", "MASS"}, None, {"MASS", "SCAR"})


def groups(survey):
    keys = [image.patient for image in survey.images], [image.study for image in survey.images]
    return group_images(*keys).tolist()


@pytest.mark.parametrize("headings", [("study_id", "lesion_id"), ("subject", "patient_id"), ("mrn", "participant")])
@pytest.mark.parametrize("is_split", [False, True])
def test_every_key_column_links_images(read, headings, is_split):
    cells = [lambda n: f"s{n // 2}", lambda n: f"p{(n - 1) // 2 if n <= 8 else n}"]
    texts = [
        table(f"id,{h}", lambda _, n, cell=cell: f"{n},{cell(n)}") for h, cell in zip(headings, cells, strict=True)
    ]
    whole = table(",".join(["id", *headings]), lambda _, n: f"{n},{cells[0](n)},{cells[1](n)}")
    assert groups(read(*texts) if is_split else read(whole))[:13] == [0] * 9 + [9, 9, 11, 11]


def test_the_patient_column_gives_the_key_and_a_constant_links_nothing(read):
    survey = read(table("id,subject,patient_id", lambda _, n: f"{n},s{n},p{n // 4}"))
    assert [image.patient for image in survey.images] == [f"p{n // 4}" for n in range(1, 41)]
    assert groups(read(table("id,case_id,study", lambda _, n: f"{n},c{n},TRIAL"))) == list(range(40))


@pytest.mark.parametrize("seed", range(12))
def test_exported_labels_are_read_back_exactly(tmp_path, seed):
    random, ids = np.random.default_rng(seed), [f"x{at}" for at in range(6)]
    values = [["1", "NA"], ["1", "-1", "NA"], ["1", "0", "NA", "NA", "NA"], ["1", "0", "-1", "NA"]][seed % 4]
    rows = [",".join([name, *random.choice(values, 4)]) for name in ids]
    text = "\n".join(["ID,cyst,x1,class,report", *rows[1:], "x0,1,NA,NA,NA"])
    source = write_files(tmp_path / "images", [f"{name}.png" for name in ids], {"labels.csv": text})

    def exported(name, *options):
        assert main(["new", str(tmp_path / name), str(source), *options]) == 0
        assert main(["export", str(tmp_path / name), str(tmp_path / f"{name}.csv"), "--format", "labels"]) == 0
        return (tmp_path / f"{name}.csv").read_text()

    first = exported("first")
    assert first.splitlines()[0] == "ID,class,cyst,report,x1"
    assert exported("second", "--labels", str(tmp_path / "first.csv")) == first
    project = ccd.open(tmp_path / "first")
    if ((before := project.labels()) == 0).any(axis=None):
        before.to_csv(tmp_path / "frame.csv")
        project.import_labels(tmp_path / "frame.csv")
        assert project.labels().equals(before)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{n},Doe^J{half}"),
        ("", "{n},Doe J{half}"),
        ("", "{n},doe{n},{flag}"),
        ("id,who", "{n},doe{n}"),
        ("id,label", "{n},doe{n}"),
    ],
)
def test_a_roster_gives_no_concepts(read, header, row):
    text = table(header, lambda _, n: row.format(n=n, half=n // 2, flag=n % 2))
    survey = read(text)
    assert not survey.concepts
    assert not survey.tables[0].used
    assert survey.tables[0].remark.startswith("column 2 ")
    with pytest.raises(UserError, match="is no label file: column 2"):
        read(text, chosen=True)


def test_a_roster_still_gives_its_splits(read):
    survey = read(table("id,split,label", lambda _, n: f"{n},test,Doe^J{n}"))
    assert (survey.concepts, {image.given_split for image in survey.images}) == ({}, {"test"})


@pytest.mark.parametrize(
    ("row", "count", "concepts"), [("{n},C{n}", 40, 40), ("{n},ct;rare {n}", 40, 41), ("{n},Rare Thing{n}", 5, 5)]
)
def test_rare_concepts_are_no_roster(read, row, count, concepts):
    assert len(read(table("", lambda _, n: row.format(n=n), NUMBERS[:count])).concepts) == concepts


@pytest.mark.parametrize(
    ("header", "unread"), [("id,Doe^Jane,age", "column 2, age."), ("gone-7,Doe Jane,61", "column 2, column 3.")]
)
def test_a_heading_that_may_be_data_is_named_by_its_number(read, header, unread):
    (note,) = read(table(header, lambda _, n: f"{n}.png,Roe Jim,{n + 50}")).notes
    assert note.anonymous.endswith(f"did not read 2 columns: {unread}")
    assert "Jane" in note.text
