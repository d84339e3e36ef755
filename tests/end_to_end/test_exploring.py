import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from sklearn.neighbors import NearestNeighbors

from ccd.analysis.exploring import neighbour_graph, neighbours
from ccd.analysis.exploring.map_data import ColourBy, MapData, MapStyle
from ccd.analysis.exploring.regions import named_regions, over_represented
from ccd.analysis.exploring.spaces import Source
from ccd.base.progress import Progress
from ccd.services.review.occlusion import heat_maps
from ccd.storage.project import Project
from tests.dicom_files import PRIVATE, write_ct
from tests.support import add_run, make_project, write_files


def read_map(path):
    header, *rows = csv.reader(path.read_text().splitlines())
    assert header == ["ID", "x", "y"]
    return {name: (float(x), float(y)) for name, x, y in rows}


def test_a_map_needs_no_labels_repeats_and_stays_put_as_images_join(ccd, phantoms, tmp_path):
    source, project = shutil.copytree(phantoms / "train", tmp_path / "source"), tmp_path / "project"
    ccd("new", project, source)

    def mapped():
        ccd("map", project, tmp_path / "map.csv", "--detector", "cedd")
        return read_map(tmp_path / "map.csv")

    first = mapped()
    shutil.rmtree(project / "cache")
    assert mapped() == first
    with Image.open(next(source.glob("*_1.*"))) as image:
        image.save(source / "copy.bmp")
    ccd("rescan", project)
    second = mapped()
    assert np.hypot(*np.subtract(second.pop("copy"), first["synthetic_train_1"])) < 1
    assert second == first


@pytest.mark.parametrize("method", ["umap", "pca"])
@pytest.mark.parametrize(("count", "kind"), [(1, "noise"), (3, "noise"), (12, "copies"), (12, "constant")])
def test_hardly_any_variety_still_gives_a_map(ccd, tmp_path, method, count, kind):
    names = [f"{at}.png" for at in range(count)]
    source = write_files(tmp_path / "source", names)
    for at, name in enumerate(names * (kind != "noise")):
        Image.new("L", (40 + at * (kind == "constant"), 40)).save(source / name)
    ccd("new", tmp_path / "project", source)
    for name in ("map.png", "map.csv"):
        assert (
            ccd("map", tmp_path / "project", tmp_path / name, "--detector", "cedd", "--method", method)["images"]
            == count
        )
    assert np.isfinite(list(read_map(tmp_path / "map.csv").values())).all()


def test_searching_only_nearby_cells_finds_nearly_all_neighbours(monkeypatch):
    monkeypatch.setattr(neighbour_graph, "_EXACT_UP_TO", 100)
    monkeypatch.setattr(neighbour_graph, "_CELL_SIZE", 32)
    points = np.random.default_rng(0).standard_normal((3000, 6), np.float32)
    distances, expected = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(points)
    assert neighbours.nearest(points, points, 10)[1] == pytest.approx(distances, abs=1e-2)
    found = neighbour_graph.neighbour_graph(points, 10)[0]
    assert np.mean([len(set(ours) & set(theirs)) for ours, theirs in zip(found, expected, strict=True)]) > 9


def test_colours_add_up_samples_are_stratified_and_regions_are_named(project):
    data = MapData.of(project, None)
    present = data.cells.toarray()
    colouring = data.colouring(MapStyle(ColourBy.CONCEPTS, (0, 3, None)))
    assert (colouring.classes == present[:, 0] + 2 * present[:, 3]).all()
    assert (colouring.names[3], colouring.colours[3]) == ("Chest radiograph + Pleural effusion", "#ffee22")
    points = present[:, :3] @ [[0, 0], [10, 0], [0, 10]] + np.random.default_rng(0).normal(0, 0.1, (176, 2))
    points[:16] = np.nan
    sample = data.shown(points, MapStyle(sample=0.5))
    assert np.abs(present[sample, :3].sum(axis=0) - present[:, :3].sum(axis=0) / 2).max() <= 4
    names = {(round(r.x / 10), round(r.y / 10)): r.concept for r in named_regions(points, data.cells) if not r.is_fine}
    assert names == {(0, 0): 0, (1, 0): 1, (0, 1): 2}
    (first, *_) = over_represented(data.by_concept, present[:, 1], np.ones(176, bool))
    assert (first.concept, first.inside, first.outside) == (1, 1, 0)
    points[20] = 500
    assert np.flatnonzero(~data.shown(points, MapStyle(hide_outliers=True))).tolist() == [*range(16), 20]


def test_the_report_finds_leaks_copies_and_wrong_labels(ccd, phantoms, tmp_path):
    source = shutil.copytree(phantoms, tmp_path / "source")
    first, second = (next(source.glob(f"train/*_{number}.*")) for number in (1, 2))
    shutil.copy(first, source / "train" / f"same{first.suffix}")
    with Image.open(second) as image:
        image.resize((180, 180), Image.Resampling.BICUBIC).save(source / "valid" / "smaller.jpg", quality=70)
    (source / "train" / "broken.png").write_bytes(b"x")
    with (source / "valid_concepts.csv").open("a") as file:
        file.write("nowhere,C9900001\n")
    ccd("new", tmp_path / "project", source)
    with Project(tmp_path / "project") as project:
        present = project.truth().present.toarray()
        scores = np.where(present, 0.9, 0.02)
        scores[30, present[30].argmax()] = 0.001
        add_run(project, scores)
        doubted = project.images.ids[30]
    report = ccd("audit", tmp_path / "project", "--plot", tmp_path / "f.svg", "--concept", "Cyst")
    assert [(each["images"], each["kind"]) for each in report["duplicates"]] == [
        (["same", "synthetic_train_1"], "identical"),
        (["synthetic_train_2", "smaller"], "near"),
    ]
    assert [each["splits"] for each in report["leaks"]] == ["train, valid"]
    assert [each["images"] for each in report["label_errors"]] == [[doubted]]
    assert (report["unreadable"][0]["images"], report["unmatched"][0]["id"]) == (["broken"], "nowhere")
    training = present[project.images.in_split("train") & project.images.has_label_row].sum(axis=1)
    assert report["statistics"][0]["concepts_an_image"]["mean"] == pytest.approx(training.mean())
    assert b"Cyst (rank" in (tmp_path / "f.svg").read_bytes()


def test_the_heat_map_lies_on_the_finding(ccd, tmp_path):
    random, rows = np.random.default_rng(0), ["id,labels"]
    (tmp_path / "source").mkdir()
    for at in range(60):
        pixels = np.dstack([random.integers(60, 180, (90, 90), np.uint8)] * 3)
        if at % 2:
            top, left = (60, 10) if at == 1 else random.integers(0, 70, 2)
            pixels[top : top + 16, left : left + 16] = 255, 0, 0
        Image.fromarray(pixels).save(tmp_path / "source" / f"{at}.png")
        rows.append(f"{at},{'spot' if at % 2 else 'clear'}")
    with make_project(tmp_path, [], {"labels.csv": "\n".join(rows)}) as project:
        run = ccd("train", project.folder, "--detector", "cedd", "--set", "head=ridge")["run"]
        falls = heat_maps(project, run, 1, [1], Progress())[1]
    y, x = np.unravel_index(falls.argmax(), falls.shape)
    assert y in (6, 7) and x in (1, 2)


def test_the_audit_finds_a_patient_by_any_key_and_names_no_dicom_file(ccd, tmp_path):
    source, name = tmp_path / "source", PRIVATE[0]
    # One patient is known only from the headers, one only from a table, and the third stays in one split.
    patients = {"train/a": "1", "valid/b": "1", "train/c": "2", "test/d": "3", "train/e": "4", "train/f": "4"}
    for seed, (path, patient) in enumerate(patients.items()):
        write_ct(source / f"{path}{name}.dcm", seed, PatientID=patient)
    whole = (source / f"train/a{name}.dcm").read_bytes()
    (source / f"train/z{name}.dcm").write_bytes(whole.replace(b"\x10\x00\x20\x00LO", b"\x10\x00\x21\x00LO")[:-500])
    rows = [f"c{name},p,x", f"d{name},p,x", f"e{name},q,y", f"nobody{name},r,y"]
    (source / "labels.csv").write_text("\n".join(["id,patient,labels", *rows]))
    ccd("new", tmp_path / "project", source)
    named, report = (ccd("audit", tmp_path / "project", *options) for options in (["--identify"], []))
    assert sorted(sorted(image[0] for image in each["images"]) for each in named["leaks"]) == [["a", "b"], ["c", "d"]]
    assert (named["unreadable"][0]["images"], named["unmatched"][0]["id"]) == ([f"z{name}"], f"nobody{name}")
    assert [len(report[key]) for key in ("leaks", "unreadable", "unmatched")] == [2, 1, 1]
    assert name not in str(report)


def test_runs_share_a_map_only_if_their_features_are_the_same(ccd, project):
    for head in ("ridge", "knn"):
        ccd("train", project.folder, "--detector", "cedd", "--set", f"head={head}")
    first, second = project.runs.records()
    assert Source.of_run(first).identity == Source.of_run(second).identity
    for other in (
        replace(first, details=first.details | {"arithmetic": ["int8"]}),
        replace(first, details=first.details | {"shares_features": False}),
        replace(first, recipe=first.recipe | {"shares": "2"}),
    ):
        assert Source.of_run(other).identity != Source.of_run(first).identity
