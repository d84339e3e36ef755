"""The peer: a researcher's tuned script, from a folder laid out like ROCOv2 to a submission.

python tests/benchmarks/tuned_peer.py FOLDER OUT.csv [SIDE]

SIDE is the size of its images in pixels, 224 unless given. Threads decode the next images while the network runs.
"""

import csv
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import torch
from natsort import natsorted
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from transformers import AutoModel

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def read_labels(path):
    with path.open() as file:
        return {row[0]: set(filter(None, row[1].split(";"))) for row in list(csv.reader(file))[1:]}


def pixels(path, side):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize((side, side), Image.Resampling.BICUBIC))


@torch.inference_mode()
def embed(model, paths, side):
    outputs = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        decoded = pool.map(pixels, paths, repeat(side))
        while batch := list(islice(decoded, 16)):
            values = (np.stack(batch) / np.float32(255) - MEAN) / DEVIATION
            inputs = torch.from_numpy(values).permute(0, 3, 1, 2).to(model.device, torch.bfloat16)
            outputs.append(model(pixel_values=inputs).pooler_output.float().cpu().numpy())
    return np.concatenate(outputs)


def main(folder, out, side=224):
    model = AutoModel.from_pretrained("facebook/dinov2-small", dtype=torch.bfloat16).eval()
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    paths = {split: natsorted((folder / split).iterdir()) for split in ("train", "valid", "test")}
    features = {split: embed(model, files, side) for split, files in paths.items()}
    labels = read_labels(folder / "train_concepts.csv") | read_labels(folder / "valid_concepts.csv")

    binariser = MultiLabelBinarizer()
    targets = binariser.fit_transform(labels[path.stem] for path in paths["train"])
    common = targets.sum(axis=0) >= 3
    scaler = StandardScaler().fit(features["train"])
    head = OneVsRestClassifier(LogisticRegression(C=0.02)).fit(scaler.transform(features["train"]), targets[:, common])
    scores = {split: head.predict_proba(scaler.transform(features[split])) for split in ("valid", "test")}
    concepts = binariser.classes_[common]

    def valid_f1(threshold):
        pairs = zip(scores["valid"], (labels[path.stem] for path in paths["valid"]), strict=True)
        sets = [(set(concepts[row >= threshold]), true) for row, true in pairs]
        return np.mean([2 * len(found & true) / (len(found) + len(true)) for found, true in sets])

    threshold = max(np.arange(0.05, 0.9, 0.01), key=valid_f1)
    rows = zip(paths["test"], scores["test"], strict=True)
    out.write_text("ID,CUIs\n" + "".join(f"{path.stem},{';'.join(concepts[row >= threshold])}\n" for path, row in rows))
    print(json.dumps({"f1": valid_f1(threshold)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
