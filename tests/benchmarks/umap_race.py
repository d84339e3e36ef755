"""UMAP of 70,000 images against umap-learn's default call, each in a new process with its code compiled already.

python -m tests.benchmarks.umap_race PROJECT

The features are generated: blends of neighbouring images of a trained project, in 768 of its dimensions, with noise.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

COUNT, JUDGED, NEIGHBOURS = 70_000, 1000, 15


def generated(folder):
    from ccd.analysis.exploring.neighbours import nearest
    from ccd.base.progress import Progress
    from ccd.services.features import run_features
    from ccd.storage.project import Project

    with Project(folder) as project:
        features = run_features(project, None, Progress())
        real = features.take(features.images)[:, -1152:-384]
    random, near = np.random.default_rng(0), nearest(real, real, 20)[0]
    around, shares = random.integers(len(real), size=COUNT), random.dirichlet([1] * 3, COUNT).astype(np.float32)
    blends = sum(shares[:, [at]] * real[near[around, random.integers(20, size=COUNT)]] for at in range(3))
    return blends + 0.2 * real.std(axis=0) * random.standard_normal(blends.shape, np.float32)


def ours(vectors):
    from ccd.analysis.exploring.spaces import UmapSettings
    from ccd.base.progress import Progress
    from ccd.models.features import Features
    from ccd.services.mapping.projections import Components, lay_out
    from ccd.storage.cache import CachedRows

    components = Components.fit(Features([CachedRows(vectors, np.arange(len(vectors)))]))
    return lay_out(components(vectors), UmapSettings(), Progress())


def peer(vectors):
    from umap import UMAP

    return UMAP().fit_transform(vectors)


def trustworthiness(vectors, points):
    """scikit-learn's definition with cosine distance, averaged over a sample of the images but ranking among all."""
    directions, excess = vectors / np.linalg.norm(vectors, axis=1, keepdims=True), 0
    judged = np.arange(0, COUNT, COUNT // JUDGED)
    for image, cosines in zip(judged, directions[judged] @ directions.T, strict=True):
        gaps = np.square(points - points[image]).sum(axis=1)
        gaps[image] = np.inf
        ranks = (cosines > cosines[np.argpartition(gaps, NEIGHBOURS)[:NEIGHBOURS], None]).sum(axis=1)
        excess += np.maximum(ranks - NEIGHBOURS, 0).sum()
    return 1 - 2 * excess / (JUDGED * NEIGHBOURS * (2 * COUNT - 3 * NEIGHBOURS - 1))


def main(folder, sides):
    vectors, seconds = generated(folder), []
    with tempfile.TemporaryDirectory() as name:
        file = Path(name) / "vectors.npy"
        for side in sides:
            for rows in (12_000, COUNT):  # the first fills numba's cache
                np.save(file, vectors[:rows])
                started = time.perf_counter()
                subprocess.run([sys.executable, "-W", "ignore", "-m", __spec__.name, "--run", side, file], check=True)
            seconds.append(time.perf_counter() - started)
            print(
                f"{side}: {seconds[-1]:.1f} s, trustworthiness {trustworthiness(vectors, np.load(file)):.4f}",
                flush=True,
            )
    print(f"{seconds[-1] / seconds[0]:.2f}× as fast")


if __name__ == "__main__" and sys.argv[1] == "--run":
    np.save(sys.argv[3], {"ours": ours, "peer": peer}[sys.argv[2]](np.load(sys.argv[3])))
elif __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["ours", "peer"])
