"""A simulated reader who starts with no labels, and answers with the project's own. No person is involved.

python -m tests.benchmarks.simulated_reader PROJECT

The suggestions are refreshed after every 20 images. F1 is on the validation split, which never teaches.
"""

import sys
from pathlib import Path

import numpy as np

from ccd.analysis.evaluation import measure_run
from ccd.base.progress import Progress
from ccd.domain.aim import Aim
from ccd.domain.concepts import ConceptSearch
from ccd.domain.labels import Truth
from ccd.domain.review import KEYED_ROWS, Annotations, Sheet
from ccd.services.features import choose_source
from ccd.services.mapping.projections import kernel_vectors
from ccd.services.review.live import QUEUE_LENGTH, learn
from ccd.storage.project import Project

SEEDS = 5


class Simulation:
    def __init__(self, project):
        self.truth, self.groups = project.truth(), project.groups()
        self.vectors = kernel_vectors(project, choose_source(project, None, "default", {}), Progress())
        self.is_training = project.images.in_split("train") & self.truth.complete
        self.validation = np.flatnonzero(project.images.in_split("valid") & self.truth.complete)
        frequencies = self.truth.present.sum(axis=0)
        self.usual = np.argsort(-frequencies)[:KEYED_ROWS].tolist()
        self.search = ConceptSearch(project.concepts, frequencies.tolist())
        self.titles = [concept.title for concept in project.concepts]

    def typing(self, concept, scores):
        """A, the first letters, arrows down the list, and Enter: the fewest that reach it."""
        fewest = len(title := self.titles[concept])
        for letters in range(1, len(title)):
            if letters < fewest and concept in (found := self.search.find(title[:letters], scores=scores)):
                fewest = min(fewest, letters + found.index(concept))
        return 2 + fewest

    def learnt(self, done):
        complete = np.isin(np.arange(len(self.groups)), done)
        known = self.truth.present.multiply(complete[:, None]).tocsr()
        known.eliminate_zeros()
        truth = Truth(known, self.truth.absent, self.truth.unsure, complete)
        return learn(self.vectors, truth, self.is_training, self.groups, np.array([], int), Aim.CHALLENGE)

    def f1(self, learnt):
        return measure_run(learnt.run, self.truth, self.validation).f1

    def keys(self, image, run, usual):
        """A digit for each row to change, typing for each concept that has no row, and Enter."""
        sheet, true = Sheet(image, Annotations(), run, usual), set(self.truth.present[[image]].indices)
        scores = sheet.scores
        toggles = [
            1 + 2 * (at >= KEYED_ROWS) for at, row in enumerate(sheet.rows) if sheet.is_ticked(row) != (row in true)
        ]
        return 1 + sum(toggles) + sum(self.typing(concept, scores) for concept in true - set(sheet.rows))


def main(project):
    simulation, figures = Simulation(project), {}
    training = np.flatnonzero(simulation.is_training)
    for seed in range(SEEDS):
        order = np.random.default_rng(seed).permutation(training)
        for count in (250, 500, 1000):
            figures.setdefault(f"F1 after {count} at random", []).append(
                simulation.f1(simulation.learnt(order[:count]))
            )
        done = order[:10].tolist()
        while len(done) <= 750:
            learnt = simulation.learnt(done)
            if len(done) in (250, 490, 750):
                figures.setdefault(f"F1 after {len(done)} from the queue", []).append(simulation.f1(learnt))
            done += learnt.queue.tolist()

        keys, start = 0, 0
        while start < len(order):  # refreshed less often as it goes on, which only counts against it
            run, step = simulation.learnt(order[:start]).run, max(QUEUE_LENGTH, start // 4)
            keys += sum(simulation.keys(image, run, simulation.usual) for image in order[start : start + step])
            start += step
        figures.setdefault("keys an image, with suggestions", []).append(keys / len(order))
    for name, usual in (("type-ahead alone", []), ("digits for the ten commonest concepts", simulation.usual)):
        figures[f"keys an image, with {name}"] = [np.mean([simulation.keys(image, None, usual) for image in training])]
    for name, values in figures.items():
        print(f"{name}: {np.mean(values):.3f} ± {np.std(values):.3f}")


if __name__ == "__main__":
    with Project(Path(sys.argv[1])) as opened:
        main(opened)
