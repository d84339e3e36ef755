"""The findings peer: a researcher's fine-tuned DenseNet-121, from a folder laid out like ROCOv2 to scores.

python tests/benchmarks/findings_peer.py FOLDER CONCEPT OUT.csv

It learns all concepts, and keeps the epoch with the best validation AUC for CONCEPT. Each image is decoded once.
"""

import copy
import csv
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score

STORED, SIDE, BATCH, EPOCHS, PEAK_RATE = 248, 224, 16, 6, 4e-4
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB").resize((STORED, STORED), Image.Resampling.BICUBIC))


def logits(model, images, top, left):
    inputs = (images[:, :, top : top + SIDE, left : left + SIDE] / 255 - MEAN) / DEVIATION
    with torch.autocast(DEVICE, torch.bfloat16):
        return model(inputs.to(DEVICE, memory_format=torch.channels_last)).float().cpu()


@torch.inference_mode()
def predict(model, images):
    model.eval()
    margin = (STORED - SIDE) // 2
    return torch.cat([logits(model, batch, margin, margin) for batch in images.split(BATCH)]).sigmoid().numpy()


def main(folder, concept, out):
    torch.manual_seed(0)
    paths = {split: sorted((folder / split).iterdir()) for split in ("train", "valid", "test")}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        images = {
            split: torch.from_numpy(np.stack(list(pool.map(pixels, files)))).permute(0, 3, 1, 2)
            for split, files in paths.items()
        }
    labels = {}
    for split in ("train", "valid"):
        with (folder / f"{split}_concepts.csv").open() as file:
            labels |= {row[0]: set(filter(None, row[1].split(";"))) for row in list(csv.reader(file))[1:]}
    concepts = sorted(set().union(*labels.values()))
    targets = {
        split: torch.tensor([[each in labels[path.stem] for each in concepts] for path in paths[split]]).float()
        for split in ("train", "valid")
    }
    model = timm.create_model("densenet121.ra_in1k", pretrained=True, num_classes=len(concepts))
    model.to(DEVICE, memory_format=torch.channels_last)
    optimiser, steps = torch.optim.AdamW(model.parameters(), fused=True), len(paths["train"]) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, PEAK_RATE, total_steps=EPOCHS * steps)
    column, best = concepts.index(concept), (0, None, None)
    for _ in range(EPOCHS):
        model.train()
        for batch in torch.randperm(len(paths["train"])).split(BATCH)[:steps]:
            outputs = logits(model, images["train"][batch], *torch.randint(STORED - SIDE + 1, (2,)).tolist())
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(outputs, targets["train"][batch]).backward()
            optimiser.step()
            schedule.step()
        valid = predict(model, images["valid"])[:, column]
        if (auc := roc_auc_score(targets["valid"][:, column], valid)) > best[0]:
            best = auc, copy.deepcopy(model.state_dict()), valid
    model.load_state_dict(best[1])
    scores = zip(paths["valid"] + paths["test"], [*best[2], *predict(model, images["test"])[:, column]], strict=True)
    out.write_text(f"ID,{concept}\n" + "".join(f"{path.stem},{score}\n" for path, score in scores))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
