"""Deciding one concept on many images."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.domain.labels import State
from ccd.domain.review import BulkEdit, Decision, Edit
from ccd.domain.runs import Run
from ccd.domain.thresholds import LEVELS
from ccd.services.importing.checking import holds_another_picture
from ccd.storage.project import Project

# With no error among these, the error rate is under 5% with 95% confidence.
SAMPLE_SIZE = 60


@dataclass
class SampleCheck:
    """A random `sample` of the images that score at least `least` is decided, so that the rest may be accepted."""

    population: np.ndarray
    sample: list[int]
    least: float
    states: dict[int, State] = field(default_factory=dict)

    @property
    def remaining(self) -> list[int]:
        return [image for image in self.sample if image not in self.states]


@dataclass(frozen=True)
class Acceptance:
    """With 95% confidence, at most `most_wrong` of the `rest` are wrong, given the `errors` among those `checked`."""

    checked: int
    errors: int
    rest: np.ndarray
    most_wrong: int


class ConceptReview:
    """The images on which one concept is still open, strongest first, handed out a page at a time."""

    def __init__(self, project: Project, run: Run, concept: int, among: np.ndarray) -> None:
        """`among` is a mask of the images to consider."""
        self.run, self.concept = run, concept
        self.scores = run.scores.of_concept(concept, len(among), least=run.thresholds.level(concept) / LEVELS)
        self.skipped: set[int] = set()
        self.check: SampleCheck | None = None
        self._open = self._still_open(project, among & ~np.isnan(self.scores))
        self._is_suggested = np.zeros(len(among), bool)
        self._is_suggested[self._open] = run.suggested_with(concept, self._open)

    def _still_open(self, project: Project, among: np.ndarray) -> np.ndarray:
        is_open = project.truth().is_open(self.concept) & ~project.reserved
        images = np.flatnonzero(among & is_open[: len(among)])  # images may have been added since
        return images[np.argsort(-self.scores[images], kind="stable")]

    def waiting(self) -> tuple[np.ndarray, State]:
        """Returns the images to show next, and the state that they take unless the reader changes it.

        Suggested images come first. After them come the highest scores below the threshold, which start as absent.
        """
        if self.check:
            return np.array(self.check.remaining, np.int64), State.PRESENT
        images = self._open[~np.isin(self._open, list(self.skipped))]
        suggested = images[self._is_suggested[images]]
        return (suggested, State.PRESENT) if len(suggested) else (images, State.ABSENT)

    def edit(self, project: Project, states: Mapping[int, State], seen: bool = True) -> BulkEdit | None:
        """Leaves out what was decided meanwhile, in another window or by a merge."""
        if seen and (replaced := sum(holds_another_picture(project, image) for image in states)):
            raise UserError(
                f"Another picture has taken the place of {counted(replaced, 'image')} on this page."
                " Choose File ▸ Look for new images first."
            )
        parts = tuple(
            Edit(image, (self._decision(image, state),), None, self.run.record.run)
            for image, state in states.items()
            if not seen or project.decisions.annotations(image).leaves_open(self.concept)
        )
        return BulkEdit(parts, "bulk" if seen else "unseen") if parts else None

    def _decision(self, image: int, state: State) -> Decision:
        return Decision(self.concept, state, float(self.scores[image]), bool(self._is_suggested[image]))

    def close_page(self, page: Sequence[int], states: Mapping[int, State]) -> None:
        """`states` lacks the images of the page that could not be shown. In a check, those count as wrong."""
        self.skipped.update(set(page) - set(states))
        self._open = self._open[~np.isin(self._open, list(states))]
        if self.check:
            self.check.states |= dict.fromkeys(page, State.UNSURE) | dict(states)

    def skip(self, page: Sequence[int]) -> None:
        self.check = None
        self.skipped.update(page)

    def start_check(self, least: float) -> None:
        if not len(population := self._open[self.scores[self._open] >= np.float32(least)]):
            raise UserError(f"No undecided image scores {least:.0%} or more.")
        self.check = SampleCheck(
            population, np.random.default_rng().permutation(population)[:SAMPLE_SIZE].tolist(), least
        )

    def finish_check(self, project: Project) -> Acceptance | None:
        """None while the sample is not all decided, or if no image is left to accept."""
        if (check := self.check) is None or check.remaining:
            return None
        self.check, errors = None, sum(state is not State.PRESENT for state in check.states.values())
        unchecked = np.isin(np.arange(len(self.scores)), np.setdiff1d(check.population, check.sample))
        if not len(rest := self._still_open(project, unchecked)):
            return None
        most = min(most_errors_left(errors, len(check.sample), len(check.population)), len(rest))
        return Acceptance(len(check.sample), errors, rest, most)


def most_errors_left(errors: int, sample: int, population: int) -> int:
    """With 95% confidence, at most so many of the images outside a random sample are wrong."""
    from scipy.special import gammaln  # not needed to start the window

    def log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    wrong, seen = np.arange(errors, errors + population - sample + 1)[:, None], np.arange(errors + 1)
    ways = log_choose(wrong, seen) + log_choose(population - wrong, sample - seen) - log_choose(population, sample)
    return int(np.flatnonzero(np.exp(ways).sum(axis=1) > 0.05)[-1])
