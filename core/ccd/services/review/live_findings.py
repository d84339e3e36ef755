"""Learning from marks during review: the run's patch head is trained a little further after each decision."""

from collections import Counter
from dataclasses import replace

import numpy as np

from ccd.domain.aim import Aim, aim_of
from ccd.domain.labels import Truth
from ccd.domain.runs import LAST_EDIT, Run, RunRecord
from ccd.domain.scores import Scores, positions_in
from ccd.domain.splits import Split
from ccd.domain.thresholds import Rule
from ccd.models.saved_head import MarkLearner
from ccd.models.training_data import dataset_of
from ccd.services.review.evidence import PatchEvidence
from ccd.storage.project import Project

# Scoring all images would take longer than a reader waits, so the others keep the run's scores until their turn.
RESCORED_AHEAD = 150
FEWEST_MARKED = 3


def with_marks_learnt(
    project: Project, truth: Truth, live: Run, run: Run, groups: np.ndarray, upcoming: np.ndarray
) -> Run:
    """Returns the `live` run with the concepts that `run` locates scored by its patch head.

    The `upcoming` images are scored by that head as the decisions since its training have changed it.
    """
    source = run.evidence
    if not (isinstance(source, PatchEvidence) and isinstance(source.head, MarkLearner)):
        return live
    concepts = np.intersect1d(_located(source, live), run.scores.concepts)
    images, values = live.scores.images, live.scores.values.copy()
    scored = np.flatnonzero(run.scores.covers(images))
    stored = run.scores.rows(images[scored])[:, np.searchsorted(run.scores.concepts, concepts)]
    values[np.ix_(scored, np.searchsorted(live.scores.concepts, concepts))] = stored

    if source.is_complete and (head := _updated_head(project, truth, source, run, groups)):
        source = replace(source, head=head)
        # A labelled image keeps its out-of-fold score, by which a wrong label can show.
        is_wanted = (source.rows.rows[upcoming] >= 0) & live.scores.covers(upcoming)
        upcoming = upcoming[is_wanted & ~np.isin(upcoming, run.scores.trained)][:RESCORED_AHEAD]
        if len(upcoming) and len(located := _located(source, live)):
            whole = live.scores.rows(upcoming)[:, np.maximum(positions_in(live.scores.concepts, source.outputs), 0)]
            fused = head.fuse(source.rows, upcoming, whole)[:, [source.columns[at] for at in located.tolist()]]
            values[np.ix_(np.searchsorted(images, upcoming), np.searchsorted(live.scores.concepts, located))] = fused
    rules = {at: run.thresholds.rules.get(at, Rule(run.thresholds.overall, tuned=True)) for at in concepts.tolist()}
    scores = Scores(values, images, live.scores.concepts)
    return replace(live, scores=scores, thresholds=live.thresholds.with_rules(rules), evidence=source)


def _located(source: PatchEvidence, live: Run) -> np.ndarray:
    return np.intersect1d(np.array(source.concepts, np.int64), live.scores.concepts)


def _updated_head(
    project: Project, truth: Truth, source: PatchEvidence, run: Run, groups: np.ndarray
) -> MarkLearner | None:
    """None if no training image was decided since the run began."""
    assert isinstance(source.head, MarkLearner)
    is_training = project.images.in_split(Split.TRAIN)
    teaching = np.flatnonzero(is_training & truth.says_anything() & (source.rows.rows >= 0))
    recent = np.intersect1d(project.decisions.decided_after(run.record.details.get(LAST_EDIT, 0)), teaching)
    if not len(recent):
        return None
    # An output whose concept is gone (-1) gets the last concept's labels and no marks, so it learns nothing.
    dataset = dataset_of(teaching, source.outputs, truth, groups, project.decisions.marks())
    return source.head.updated(source.rows, dataset, recent)


def marks_call_for_training(project: Project, truth: Truth, run: Run | None) -> bool:
    """Whether the findings detector should be trained, because a marked concept has no patch model or twice the marks.

    A run that the user chose on purpose is never replaced for that.
    """
    if aim_of(project) is not Aim.FINDINGS or (run and not _is_replaceable(project, run.record)):
        return False
    is_training = project.images.in_split(Split.TRAIN)
    marks = {key: own for key, own in project.decisions.marks().items() if is_training[key[0]]}
    counts = Counter(concept for _, concept in marks)
    marked = {concept for concept, count in counts.items() if count >= FEWEST_MARKED}
    if not marked or (truth.complete & is_training).sum() < 2 * FEWEST_MARKED:
        return False
    if run is None or not isinstance(run.evidence, PatchEvidence):
        return True
    total, earlier = sum(map(len, marks.values())), run.record.details.get("marks", 0)
    return total >= 2 * earlier or (total >= earlier + FEWEST_MARKED and not marked <= run.evidence.columns.keys())


def _is_replaceable(project: Project, record: RunRecord) -> bool:
    is_usual = record.detector in ("default", "findings") and "applied_from" not in record.details
    return is_usual and record.run == project.runs.records()[-1].run
