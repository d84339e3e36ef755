"""Every concept, with what its threshold does."""

import math
from functools import partial

import numpy as np

from ccd.analysis.tuning.curves import FEWEST_POSITIVES_TO_JUDGE
from ccd.domain.aim import Aim
from ccd.domain.threshold_evaluator import ThresholdEvaluator
from ccd.presentation.evaluation import whole_percent
from ccd.presentation.thresholds import percent
from ccd_gui.state.session import Session
from ccd_gui.widgets.table import Column, Table
from ccd_gui.workspaces.thresholds.evidence import Gathered


def _percent(share: float) -> str:
    return f"{whole_percent(share)}%"


_TWO_DIGITS = "{:.2f}".format
# By heading: how it is written, its widest text and its meaning.
_FIGURES = {
    "Sens.": (_percent, "99.9%", "Sensitivity: the share of the images with the concept where it is suggested"),
    "Spec.": (_percent, "99.9%", "Specificity: the share of the images without the concept where it is not suggested"),
    "PPV": (_percent, "99.9%", "Precision, or positive predictive value: the share of its suggestions that are right"),
    "F1": (_TWO_DIGITS, "0.00", "This concept's own F1"),
    "AUC": (_TWO_DIGITS, "0.00", "The area under the ROC curve"),
    "AP": (_TWO_DIGITS, "0.00", "Average precision"),
    "Effect": ("{:+.4f}".format, "+0.0000", "The overall F1, less what it would be with this concept switched off"),
}
_HIDDEN = {Aim.FINDINGS: "Effect", Aim.CHALLENGE: "Spec."}


class ConceptTable(Table):
    def __init__(self, session: Session) -> None:
        self._session, self._aim = session, Aim.CHALLENGE
        super().__init__("Concepts", self._columns())
        self._gathered: Gathered
        self._evaluator: ThresholdEvaluator
        self.empty_text = "No concept matches."
        self.is_dim = lambda concept: self._gathered.positives[concept] < FEWEST_POSITIVES_TO_JUDGE
        self._figures: dict[int, dict[str, float]] = {}

    def _columns(self) -> list[Column]:
        few = f"* marks fewer than {FEWEST_POSITIVES_TO_JUDGE}: too few to judge the concept by"
        return [
            Column("Concept", lambda concept: self._session.project.concepts[concept].title),
            Column("Positives", self._positives, lambda keys: self._gathered.positives[keys], "00,000", few),
            Column("Threshold", self._threshold, self._levels, "locked 00.0%"),
            *(
                Column(heading, partial(self._text, heading), partial(self._values, heading), sample, help_text)
                for heading, (_, sample, help_text) in _FIGURES.items()
                if heading != _HIDDEN[self._aim]
            ),
        ]

    def present(self, gathered: Gathered) -> None:
        self._gathered, self._evaluator = gathered, gathered.evidence.evaluator
        if self._aim is not gathered.evidence.judge.aim:
            self._aim = gathered.evidence.judge.aim
            self.set_columns(self._columns())
        self.follow_evaluator()

    def search(self, text: str) -> None:
        count = len(self._gathered.positives)
        found = self._gathered.search.find(text, count) if text.strip() else None
        self.show_keys(np.argsort(-self._gathered.positives, kind="stable") if found is None else found)

    def follow_evaluator(self) -> None:
        self._figures.clear()
        self.viewport().update()

    def _positives(self, concept: int) -> str:
        return f"{'* ' if self.is_dim(concept) else ''}{self._gathered.positives[concept]:,}"

    def _threshold(self, concept: int) -> str:
        evaluator = self._evaluator
        rule = evaluator.thresholds.rule(concept)
        if concept not in evaluator.evaluation_set.rows or rule.off:
            return "off" if rule.off else "no scores"
        return (
            "locked " if rule.locked else "yours " if rule.level and rule.is_users else "tuned " if rule.level else ""
        ) + percent(evaluator.thresholds.level(concept))

    def _levels(self, concepts: np.ndarray) -> list[float]:
        evaluator = self._evaluator
        return [
            evaluator.thresholds.level(each) if each in evaluator.evaluation_set.rows else math.nan
            for each in concepts.tolist()
        ]

    def _of(self, concept: int) -> dict[str, float]:
        evaluator = self._evaluator
        if concept not in evaluator.evaluation_set.rows:
            return {}
        if concept not in self._figures:
            figures = dict(zip(("Sens.", "Spec.", "PPV", "F1"), evaluator.shares(concept), strict=True))
            figures["AUC"], figures["AP"] = self._gathered.quality[:, concept].tolist()
            if self._aim is Aim.CHALLENGE:
                figures["Effect"] = 0 if math.isnan(figures["PPV"]) else evaluator.effect(concept)
            self._figures[concept] = figures
        return self._figures[concept]

    def _text(self, heading: str, concept: int) -> str:
        value = self._of(concept).get(heading, math.nan)
        return "–" if math.isnan(value) else _FIGURES[heading][0](value)

    def _values(self, heading: str, concepts: np.ndarray) -> list[float]:
        return [self._of(concept).get(heading, math.nan) for concept in concepts.tolist()]
