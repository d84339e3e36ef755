"""Every concept, with what its threshold does."""

import math
from functools import partial

import numpy as np

from ccd.analysis.tuning.curves import FEWEST_POSITIVES_TO_JUDGE
from ccd.domain.thresholds import percent
from ccd_gui.state.session import Session
from ccd_gui.widgets.table import Column, Table
from ccd_gui.workspaces.thresholds.evidence import Evidence

_FIGURES = [
    ("Prec.", "{:.2f}", "0.00", "Precision: the share of its suggestions that are right"),
    ("Recall", "{:.2f}", "0.00", "The share of its positives that are suggested"),
    ("F1", "{:.2f}", "0.00", "This concept's own F1"),
    ("AUC", "{:.2f}", "0.00", "The area under the ROC curve"),
    ("AP", "{:.2f}", "0.00", "Average precision"),
    ("Effect", "{:+.4f}", "+0.0000", "The overall F1, less what it would be with this concept switched off"),
]


class ConceptTable(Table):
    def __init__(self, session: Session) -> None:
        few = f"* marks fewer than {FEWEST_POSITIVES_TO_JUDGE}: too few to judge the concept by"
        columns = [
            Column("Concept", lambda concept: session.project.concepts[concept].title),
            Column("Positives", self._positives, lambda keys: self.evidence.positives[keys], "00,000", few),
            Column("Threshold", self._threshold, self._levels, "locked 00.0%"),
            *(
                Column(heading, partial(self._text, at), partial(self._values, at), sample, help_text)
                for at, (heading, _, sample, help_text) in enumerate(_FIGURES)
            ),
        ]
        super().__init__("Concepts", columns)
        self.evidence: Evidence
        self.empty_text = "No concept matches."
        self.is_dim = lambda concept: self.evidence.positives[concept] < FEWEST_POSITIVES_TO_JUDGE
        self._figures: dict[int, tuple[float, ...]] = {}

    def search(self, text: str) -> None:
        count = len(self.evidence.positives)
        found = self.evidence.search.find(text, count) if text.strip() else None
        self.show_keys(np.argsort(-self.evidence.positives, kind="stable") if found is None else found)

    def follow_evaluator(self) -> None:
        self._figures.clear()
        self.viewport().update()

    def _positives(self, concept: int) -> str:
        return f"{'* ' if self.is_dim(concept) else ''}{self.evidence.positives[concept]:,}"

    def _threshold(self, concept: int) -> str:
        evaluator = self.evidence.evaluator
        rule = evaluator.thresholds.rule(concept)
        if concept not in evaluator.evaluation_set.rows or rule.off:
            return "off" if rule.off else "no scores"
        return ("locked " if rule.locked else "own " if rule.level else "") + percent(
            evaluator.thresholds.level(concept)
        )

    def _levels(self, concepts: np.ndarray) -> list[float]:
        evaluator = self.evidence.evaluator
        return [
            evaluator.thresholds.level(each) if each in evaluator.evaluation_set.rows else math.nan
            for each in concepts.tolist()
        ]

    def _of(self, concept: int) -> tuple[float, ...]:
        evaluator = self.evidence.evaluator
        if concept not in evaluator.evaluation_set.rows:
            return (math.nan,) * len(_FIGURES)
        if concept not in self._figures:
            hits, suggested, positives = evaluator.tally(concept)
            pairs = (hits, suggested), (hits, positives), (2 * hits, suggested + positives)
            shares = (part / whole if whole else math.nan for part, whole in pairs)
            effect = evaluator.effect(concept) if suggested else 0
            self._figures[concept] = *shares, *self.evidence.quality[:, concept].tolist(), effect
        return self._figures[concept]

    def _text(self, at: int, concept: int) -> str:
        value = self._of(concept)[at]
        return "–" if math.isnan(value) else _FIGURES[at][1].format(value)

    def _values(self, at: int, concepts: np.ndarray) -> list[float]:
        return [self._of(concept)[at] for concept in concepts.tolist()]
