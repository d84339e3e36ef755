import csv

import numpy as np
from PIL import Image

from ccd.base.progress import Progress
from ccd.imaging.demo import FINDINGS, SIDE, write_demo
from ccd.storage.project import Project


def test_the_demo_leaves_images_to_label_and_its_boxes_lie_on_labelled_training_findings(ccd, tmp_path):
    write_demo(tmp_path / "images", tmp_path / "boxes.csv", Progress(), train=40, valid=8, unlabelled=8)
    ccd("new", tmp_path / "project", tmp_path / "images")
    boxes = list(csv.DictReader((tmp_path / "boxes.csv").read_text().splitlines()))
    assert {box["Concept"] for box in boxes} == set(FINDINGS)
    with Project(tmp_path / "project") as project:
        truth, titles = project.truth(), [concept.title for concept in project.concepts]
        assert project.images.splits[~truth.complete].tolist() == ["train"] * 8
        assert truth.present.sum(axis=0)[[titles.index(finding) for finding in FINDINGS]].tolist() == [6] * 4
        for box in boxes:
            image = project.images.ids.index(box["ID"])
            assert project.images.splits[image] == "train" and truth.present[image, titles.index(box["Concept"])]
            x, y, width, height = (int(box[key]) for key in ("x", "y", "width", "height"))
            assert max(width, height) < SIDE / 6
            with Image.open(project.image_path(image)) as picture:
                inside = np.asarray(picture.crop((x, y, x + width, y + height)), float)
            middle = inside[:, width // 2]
            if box["Concept"] == "Fracture":
                assert middle.min() < 0.75 * middle.max()
            else:
                assert middle[height // 2] > 1.3 * inside[[0, 0, -1, -1], [0, -1, 0, -1]].mean()
