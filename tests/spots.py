"""Pictures of noise, some with one small striped spot whose place is known."""

import numpy as np
from PIL import Image

WIDTH, HEIGHT, SIDE = 240, 180, 24


def write_spots(folder, train=70, valid=30, unlabelled=12, seed=0):
    """Returns each spot's top left corner by image name. The training boxes go to boxes.csv beside `folder`."""
    random, corners, boxes = np.random.default_rng(seed), {}, ["ID,Concept,x,y,width,height"]
    labels = {"train": ["ID,Concepts"], "valid": ["ID,Concepts"]}
    parts = [("train", "t", train), ("valid", "v", valid), ("train", "u", unlabelled)]
    for split, prefix, count in parts:
        (folder / split).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            name = f"{prefix}{number}"
            clouds = Image.fromarray(random.integers(60, 160, (9, 12), np.uint8)).resize((WIDTH, HEIGHT))
            pixels = np.asarray(clouds) + random.integers(0, 20, (HEIGHT, WIDTH), np.uint8)
            if number % 3 == 0:
                x, y = corners[name] = int(random.integers(WIDTH - SIDE)), int(random.integers(HEIGHT - SIDE))
                pixels[y : y + SIDE, x : x + SIDE] = 255
                pixels[y : y + SIDE : 4, x : x + SIDE] = 190
                boxes += [f"{name},spot,{x},{y},{SIDE},{SIDE}"] * (prefix == "t")
            Image.fromarray(pixels).save(folder / split / f"{name}.png")
            if prefix != "u":
                labels[split].append(f"{name},{'spot' * (name in corners)}")
    for split, rows in labels.items():
        (folder / f"{split}_labels.csv").write_text("\n".join(rows))
    folder.with_name("boxes.csv").write_text("\n".join(boxes))
    return corners


def is_on_spot(corner, x, y, slack=4):
    return all(-slack <= value - start <= SIDE + slack for value, start in zip((x, y), corner, strict=True))
