"""The findings detector on `fracatlas`, through the commands. `peer` needs the `peers` extra.

python -m tests.benchmarks.findings FRACATLAS [peer] [boxes] [clicks] [screening]

It always starts from the folder with labels alone, timed to the exported scores, with cold feature caches.
`peer` times the fine-tuned DenseNet on the same work. The others re-use the patches:
`boxes` adds the training boxes; `clicks` keeps 200 training labels, with a point in each of their boxes, in five draws;
`screening` hides positives until they are 5% of each split, and also tries the default detector.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.benchmarks.main_job import CCD, PEER_PYTHON, run, timed

CONCEPT = "fracture"
DRAWS, CLICKED_IMAGES, SCREENING_SHARE = 5, 200, 0.05


def by_id(path):
    table = pd.read_csv(path, keep_default_na=False)
    return table.set_index(table.pop("ID").map(lambda name: Path(name).stem))


def labels(data, split):
    return by_id(data / "images" / f"{split}_concepts.csv")


def has_it(table):
    return table.iloc[:, 0].map(lambda cell: CONCEPT in cell.split(";"))


def ranking(data, scores):
    truth = has_it(labels(data, "valid"))
    return roc_auc_score(truth, scores[truth.index]), average_precision_score(truth, scores[truth.index])


def judge(data, project, title):
    run(
        CCD,
        "export",
        project,
        out := project / "places.csv",
        "--format",
        "locations",
        "--concept",
        CONCEPT,
        "--split",
        "valid",
    )
    places = by_id(out)
    boxes = by_id(data / "boxes" / "valid_boxes.csv").join(places[["x", "y"]].add_suffix("_found"))
    across, down = boxes.x_found - boxes.x, boxes.y_found - boxes.y
    hits = (across.between(0, boxes.width) & down.between(0, boxes.height)).groupby(level=0).any()
    auc, ap = ranking(data, places.score)
    print(f"{title}: AUC {auc:.3f}, AP {ap:.3f}; the point is in a box in {hits.sum()} of {len(hits)}", flush=True)
    return auc, ap, hits.mean()


def from_folder(data, project):
    run(CCD, "new", project, data / "images")
    run(CCD, "train", project, "--detector", "findings")
    run(CCD, "export", project, project / "scores.csv", "--format", "scores")


def with_labels(data, first, project, training, validation):
    """A new project on these labels alone, which shares the `first` one's caches."""
    source = project.with_name(f"{project.name} images")
    shutil.copytree(data / "images", source, ignore=shutil.ignore_patterns("*.csv"))
    training.to_csv(source / "train_concepts.csv")
    validation.to_csv(source / "valid_concepts.csv")
    run(CCD, "new", project, source)
    shutil.rmtree(project / "cache", ignore_errors=True)
    (project / "cache").symlink_to(first / "cache")
    return project


def clicks(data, first):
    boxes, results = by_id(data / "boxes" / "train_boxes.csv"), []
    points = boxes.assign(x=boxes.x + boxes.width / 2, y=boxes.y + boxes.height / 2)[["Concept", "x", "y"]]
    for draw in range(DRAWS):
        training = labels(data, "train").sample(CLICKED_IMAGES, random_state=draw)
        project = with_labels(data, first, first.with_name(f"clicks {draw}"), training, labels(data, "valid"))
        points[points.index.isin(training.index)].to_csv(project / "clicks.csv")
        run(CCD, "import-marks", project, project / "clicks.csv")
        run(CCD, "train", project, "--detector", "findings")
        results.append(judge(data, project, f"draw {draw}, with {has_it(training).sum()} positives"))
    print("clicks, mean: AUC {:.3f}, AP {:.3f}, points {:.0%}".format(*np.mean(results, axis=0)), flush=True)


def screening(data, first):
    def thinned(table):
        positive = has_it(table)
        count = round((~positive).sum() * SCREENING_SHARE / (1 - SCREENING_SHARE))
        kept = pd.concat([table[~positive], table[positive].sample(count, random_state=0)])
        return has_it(kept).map({True: CONCEPT, False: ""}).rename("Concepts")

    tables = [thinned(labels(data, split)) for split in ("train", "valid")]
    project = with_labels(data, first, first.with_name("screening"), *tables)
    for detector in ("default", "findings"):
        figures = json.loads(run(CCD, "train", project, "--detector", detector, "--json"))["per_concept"][CONCEPT]
        print(f"screening, {detector}: {figures['counts']}", flush=True)


def main(data, parts, scratch):
    first = scratch / "project"
    _, seconds = timed(from_folder, data, first)
    judge(data, first, f"labels alone, {seconds:.0f} s")
    if "peer" in parts:
        script, out = Path(__file__).with_name("findings_peer.py"), scratch / "peer.csv"
        _, theirs = timed(run, PEER_PYTHON, script, data / "images", CONCEPT, out)
        auc, ap = ranking(data, by_id(out)[CONCEPT])
        print(f"peer, {theirs:.0f} s: AUC {auc:.3f}, AP {ap:.3f}; CCD is {theirs / seconds:.2f}× as fast", flush=True)
    if "boxes" in parts:
        run(CCD, "import-marks", first, data / "boxes" / "train_boxes.csv")
        _, seconds = timed(run, CCD, "train", first, "--detector", "findings")
        judge(data, first, f"with boxes, {seconds:.0f} s more")
    if "clicks" in parts:
        clicks(data, first)
    if "screening" in parts:
        screening(data, first)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), sys.argv[2:] or ["peer", "boxes", "clicks", "screening"], Path(folder))
