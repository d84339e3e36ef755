import hashlib
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccd.base.errors import UserError
from ccd.domain.groups import group_images, within_patients
from ccd.domain.path_groups import check_pattern, groups_from_paths

SURNAMES = [
    f"{first}{last}"
    for first in ("Ash", "Black", "Green", "Hol", "Wood")
    for last in ["ford", "by", "ley", "man", "ton", "er"]
]
CLASSES = ["normal", "pneumonia", "covid", "effusion", "mass"]


def hexed(*values):
    return hashlib.sha256(repr(values).encode()).hexdigest()[:8]


def paths_of(template, patients=30, each=4):
    return [
        template.format(
            p=p,
            i=i,
            n=p * each + i,
            name=SURNAMES[p % 30],
            hex=hexed(p),
            own=hexed(p, i),
            split=["train", "valid", "test"][p % 3],
            mixed=["train", "valid"][i % 2],
            kind=CLASSES[i % 5],
            few=p % 5,
            sequence=["T1", "T2", "T1ce", "FLAIR"][i % 4],
            view=["left", "right", "top", "side"][i % 4],
        )
        for p in range(patients)
        for i in range(each)
    ]


def groups_of(paths, group_by="auto"):
    found = groups_from_paths(paths, group_by)
    return group_images(found.named, found.inferred).tolist()


@pytest.mark.parametrize(
    "template",
    [
        "patient{p:03}_slice{i}.png",
        "{kind}/ct_Patient{p}_{i}.png",
        "LIDC-IDRI-{p:04}/{i}.png",
        "LIDC-IDRI-{p:04}/nodule-0/images/slice-{i}.png",
        "{mixed}/LIDC-IDRI-{p:04}/1-{i:03}.dcm",
        "LIDC-IDRI-{p:04}_z{i}.png",
        "{split}/{kind}/TCGA_CS_{p:04}_19960909_{i}.tif",
        "BraTS20_Training_{p:03}/flair_{i}.png",
        "images_00{few}/images/{p:08}_{i:03}.png",
        "files/p1{few}/p1{few}{p:06}/s5{n:07}/{own}.jpg",
        "{split}/slab_{hex}/{own}.dcm",
        "train_images/9{p:04}/8{n:08}.dcm",
        "{p}/{i}.png",
        "{p}_{view}.jpg",
        "{p:03}_{i}.png",
        "IM-{p:04}-{i:04}.jpeg",
        "A{p:02}/{own}.png",
        "2020010{few}/MRN{p:05}/{i}.png",
        "{name}/{i}.png",
        "{name}_{i}.png",
        "{name}_77{p:03}/series{i}/IM1",
        "sub-{p:02}/ses-{i}/anat.png",
        "{hex}_{i}.png",
        "{view}/1{p:04}.png",
        "{split}/reader{i}/10{p:03}.png",
        "{sequence}/{p}.png",
        "{sequence}/{name}.png",
        "slice_{i}/{p:05}.png",
        "{p:05}{view}.png",
        "{p:05}.{i}.png",
        "aug_{i}_{p:05}.png",
        "img_{i}_1{p:04}.png",
    ],
)
def test_patients_are_found_in_folders_and_stems(template):
    assert groups_of(paths_of(template)) == [at - at % 4 for at in range(120)]


@pytest.mark.parametrize(
    "template",
    [
        "IMG_{n:04}.jpg",
        "IMG_2020010{few}_1{n:05}.jpg",
        "{split}/frac_{own}.jpg",
        "synpic{n}.jpg",
        "{split}/ImageCLEF_2024_{split}_{n}.jpg",
        "ImageCLEF_202{few}_train_{n}.jpg",
        "ROCOv2_2023_{split}_{n:06}.jpg",
        "ISIC_2019_{split}_Input/ISIC_{n:07}.jpg",
        "{split}/{kind}/{n}.png",
        "{kind}_{n}.png",
        "{few}_{n}.png",
        "{mixed}/{p}/{n}.png",
        "{mixed}/{name}/{n}.png",
        "{few}/{n}.png",
        "class_{p}/{n}.png",
        "grade{few}_{n}.png",
        "C00404{p:02}/{n}.png",
        "0{few}_{kind}/{n}.png",
        "images_{p:03}/{n}.png",
        "batch{p}/{n}.png",
        "{p:02}/{p:02}{own}.png",
        "{p}000/{n}.png",
        "{p:02x}/{own}.png",
        "201{few}/{n}.png",
        "{few}12x{few}12/{n}.png",
        "1.2.840.{few}.{n}.dcm",
        "{own}-{hex}.jpg",
        "{kind}/{p}.png",
        "{kind}/img_{p:04}.png",
        "{split}/{kind}/{p:05}.png",
        "{kind}.{p:03}.png",
    ],
)
def test_classes_splits_shards_and_common_prefixes_are_not_patients(template):
    assert groups_of(paths_of(template)) == list(range(120))


def test_large_numbered_folders_are_shards_unless_each_numbers_its_own_slices():
    assert len(set(groups_of(paths_of("{p:02}/{own}.png", 12, 60)))) == 720
    assert len(set(groups_of(paths_of("{p:04}/{own}.png", 12, 60)))) == 720
    assert len(set(groups_of(paths_of("{p:02}/{i}.png", 12, 60)))) == 12


@pytest.mark.parametrize("template", ["{split}/{n}.png", "{split}/T1/1{n:04}.png", "scan_{split}_1{n:04}.png"])
def test_splits_that_each_number_their_images_share_no_patient(template):
    paths = [template.format(split=split, n=n) for split in ("train", "valid") for n in range(30)]
    assert groups_of(paths) == list(range(60))


def test_a_later_view_joins_its_patient_in_a_split():
    paths = [f"{folder}/{10000 + n}.png" for folder in ("test", "later") for n in range(10)]
    assert groups_of(paths) == [*range(10)] * 2


def test_slices_of_the_same_names_do_not_make_a_few_groups_of_everything():
    assert len(set(groups_of([f"{name}/z{n}.png" for name in SURNAMES[:15] for n in range(100, 110)]))) == 150


def test_an_original_stays_with_its_variants():
    assert groups_of([f"IMG_{p:04}{end}.png" for p in range(3) for end in ("", "_flip")]) == [0, 0, 2, 2, 4, 4]


def test_the_order_of_the_paths_does_not_matter():
    paths = paths_of("{name}_{i}.png") + paths_of("LIDC-{p:04}/{i}.png") + paths_of("x/{p:03}_{i}.png")
    shuffled = random.Random(0).sample(paths, len(paths))
    keys = [dict(zip(each, groups_from_paths(each).keys(), strict=True)) for each in (paths, shuffled)]
    assert keys[0] == keys[1]


@pytest.mark.parametrize(
    ("group_by", "keys"),
    [
        ("{patient}_*", ["ann", "bob"]),
        ("*/{patient}/*", ["a", "b"]),
        ("{patient}/*", ["scans", "scans"]),
        ("^([a-z]+)_", ["ann", "bob"]),
        ("/[ab]/", ["/a/", "/b/"]),
        (r"(scans)/(?P<patient>\w)", ["a", "b"]),
        ("folder", ["scans/a", "scans/b"]),
        ("none", [None, None]),
    ],
)
def test_a_pattern_says_who_the_patient_is(group_by, keys):
    assert groups_from_paths(["scans/a/ann_1_x.png", "scans/b/bob_2.png"], group_by).keys() == keys


@pytest.mark.parametrize(("group_by", "message"), [("(", "no regular expression"), ("zebra", "in no path")])
def test_a_useless_pattern_is_refused(group_by, message):
    with pytest.raises(UserError, match=message):
        check_pattern(["a.png"], group_by)


keys = st.sampled_from([None, "a", "b", "c", "d"])


@given(st.lists(st.tuples(keys, keys, keys), min_size=1, max_size=12))
def test_groups_are_the_chains_of_shared_keys(rows):
    chains = [{at} for at in range(len(rows))]
    for first, own in enumerate(rows):
        for second, other in enumerate(rows):
            if any(key and key == other_key for key, other_key in zip(own, other, strict=True)):
                joined = chains[first] | chains[second]
                chains = [joined if at in joined else chain for at, chain in enumerate(chains)]
    assert group_images(*zip(*rows, strict=True)).tolist() == list(map(min, chains))


def test_a_study_number_that_patients_share_joins_nobody():
    assert within_patients(["1", "1", "2", "2"], [["ann", "bob", "ann", None]], 1) == [None, None, "2", "2"]
