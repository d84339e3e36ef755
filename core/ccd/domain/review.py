"""One image's concepts as a reader sees them, and the edits that the reader can make."""

import heapq
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.domain.evidence import Evidence
from ccd.domain.labels import State
from ccd.domain.marks import Marks
from ccd.domain.runs import Run
from ccd.domain.thresholds import LEVELS, Thresholds

BELOW_THRESHOLD_ROWS = 5
KEYED_ROWS = 10
# A score under this share of the threshold gets no row.
_SHOWN_SHARE = 0.1


class Status(IntEnum):
    UNSEEN = 0
    STARTED = 1
    CONFIRMED = 2


@dataclass(frozen=True, slots=True)
class Decision:
    """One concept's state, with the score and suggestion that were on screen."""

    concept: int
    state: State
    score: float | None = None
    suggested: bool = False
    marks: Marks = ()
    """All the points and boxes of a concept that is present."""


@dataclass(frozen=True, slots=True)
class Edit:
    """One reversible step on one image. `confirmed` is None if it leaves that alone. `saw` is as in Findings."""

    image: int
    decisions: tuple[Decision, ...] = ()
    confirmed: bool | None = None
    run: str | None = None
    saw: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class BulkEdit:
    """One step on many images: a page of tiles, or images that were accepted without being seen."""

    parts: tuple[Edit, ...]
    kind: Literal["bulk", "unseen"] = "bulk"


@dataclass(frozen=True)
class Annotations:
    """All that people have said of one image. `imported` is None without a row in a label file."""

    imported: Set[int] | None = None
    decided: Mapping[int, State] = field(default_factory=dict)
    confirmed: bool = False
    not_own: Set[int] = frozenset()
    """What stands without this reader having seen and decided it. It may hold WHOLE_IMAGE."""
    disputes: Mapping[int, str] = field(default_factory=dict)
    is_stale: bool = False
    """The file changed after it was reviewed."""
    saw: Mapping[str, int] = field(default_factory=dict)
    """The logical time of each other reader's latest event. A decision made on these replaces nothing later."""
    imported_unsure: Set[int] = frozenset()
    imported_scope: Set[int] | None = None
    """The concepts that the image's row speaks of, if not all."""
    marks: Mapping[int, Marks] = field(default_factory=dict)
    imported_unknown: Set[int] = frozenset()

    def imported_state(self, concept: int) -> State:
        """UNDECIDED where no label file speaks of the concept."""
        is_in_scope = self.imported_scope is None or concept in self.imported_scope
        if self.imported is None or not is_in_scope or concept in self.imported_unknown:
            return State.UNDECIDED
        return (
            State.PRESENT
            if concept in self.imported
            else State.UNSURE
            if concept in self.imported_unsure
            else State.ABSENT
        )

    def leaves_open(self, concept: int) -> bool:
        return not self.confirmed and self.imported_state(concept) is State.UNDECIDED and concept not in self.decided

    @property
    def status(self) -> Status:
        return Status.CONFIRMED if self.confirmed else Status.STARTED if self.decided else Status.UNSEEN


class Unsettled(UserError):
    """An image cannot be confirmed while readers differ on it."""


class Sheet:
    """The rows on screen for one image. Rows are only ever appended, so a digit keeps its meaning."""

    def __init__(self, image: int, annotations: Annotations, run: Run | None = None, usual: Sequence[int] = ()) -> None:
        """Given the `usual` concepts, the list is filled up with the next likeliest and those, each a key away."""
        self.image = image
        self._set_aside: dict[int, Marks] = {}
        self.annotations = annotations
        self.run = run.record.run if run else None
        self.thresholds = thresholds = run.thresholds if run else Thresholds(LEVELS)
        self.evidence = run.evidence if run else None
        self.scores = scores = (
            {c: s for c, s in run.scores.of_image(image).items() if c not in run.retired} if run else {}
        )
        self._suggested = run.suggested_for(image) if run else set()
        floor = _SHOWN_SHARE / LEVELS
        likely = [c for c, score in scores.items() if score >= floor and score >= floor * thresholds.level(c)]
        likely = sorted((c for c in likely if not thresholds.rule(c).off), key=lambda concept: -scores[concept])
        suggested = [concept for concept in likely if self.is_suggested(concept)]
        labelled = sorted(annotations.imported or (), key=lambda concept: (-scores.get(concept, -1), concept))
        self.rows = list(
            dict.fromkeys([*annotations.disputes, *suggested, *labelled, *sorted(annotations.imported_unsure)])
        )
        shown = set(self.rows)
        self.below_threshold = [concept for concept in likely if concept not in shown][:BELOW_THRESHOLD_ROWS]
        self.rows += self.below_threshold
        fillers = dict.fromkeys([*heapq.nlargest(KEYED_ROWS, scores, scores.__getitem__), *usual] if usual else [])
        self.usual = [concept for concept in fillers if concept not in self.rows][: max(0, KEYED_ROWS - len(self.rows))]
        self.rows += self.usual
        self.update(annotations)

    def threshold(self, concept: int) -> float:
        return self.thresholds.level(concept) / LEVELS

    def add_row(self, concept: int) -> None:
        """Without deciding anything."""
        if concept not in self.rows:
            self.rows.append(concept)
            self.usual.append(concept)

    def evidence_for(self, concept: int) -> Evidence | None:
        return self.evidence.of(self.image, concept) if self.evidence else None

    def update(self, annotations: Annotations) -> None:
        self.annotations = annotations
        self.rows += [concept for concept in annotations.decided if concept not in self.rows]

    def is_suggested(self, concept: int) -> bool:
        return concept in self._suggested

    def state(self, concept: int) -> State:
        """What a reader has decided, counting what a confirmation implies."""
        return self.annotations.decided.get(concept, State.ABSENT if self.annotations.confirmed else State.UNDECIDED)

    def is_ticked(self, concept: int) -> bool:
        """A decision counts first, then an imported row, and the detector only where no person has spoken."""
        state = self.state(concept)
        if state is not State.UNDECIDED:
            return state is State.PRESENT
        imported = self.annotations.imported_state(concept)
        return self.is_suggested(concept) if imported is State.UNDECIDED else imported is State.PRESENT

    def decide(self, concept: int, state: State) -> Edit | None:
        """None if nothing would change. An image with an undecided concept is no longer confirmed."""
        if state is self.state(concept) and concept not in self.annotations.not_own:
            return None
        reopens = state is State.UNDECIDED and self.annotations.confirmed
        if self.state(concept) is State.PRESENT:
            self._set_aside[concept] = self.marks(concept)
        return Edit(
            self.image, (self._decision(concept, state),), False if reopens else None, self.run, self.annotations.saw
        )

    def toggled(self, concept: int) -> State:
        return State.ABSENT if self.is_ticked(concept) else State.PRESENT

    def confirm(self) -> Edit | None:
        """Turns what is on screen into this reader's decisions. None if it is that already.

        Raises Unsettled while readers differ, since confirming would silently make each dispute "unsure".
        """
        annotations = self.annotations
        if annotations.disputes:
            raise Unsettled(
                f"Readers differ on {counted(len(annotations.disputes), 'concept')} here. Decide those first."
            )
        if annotations.confirmed and not annotations.not_own and not annotations.is_stale:
            return None
        decisions = tuple(
            self._decision(row, self._on_screen(row))
            for row in self.rows
            if row not in annotations.decided or row in annotations.not_own
        )
        return Edit(self.image, decisions, True, self.run, annotations.saw)

    def set_marks(self, concept: int, marks: Marks) -> Edit:
        """Replaces the concept's marks, and decides it present."""
        decision = replace(self._decision(concept, State.PRESENT), marks=marks)
        return Edit(self.image, (decision,), None, self.run, self.annotations.saw)

    def marks(self, concept: int) -> Marks:
        return self.annotations.marks.get(concept, ())

    def _on_screen(self, concept: int) -> State:
        unticked = State.UNSURE if concept in self.annotations.imported_unsure else State.ABSENT
        return self.annotations.decided.get(concept, State.PRESENT if self.is_ticked(concept) else unticked)

    def _decision(self, concept: int, state: State) -> Decision:
        """Marks that were lost by unticking their concept on this sheet come back with the tick."""
        marks = self.marks(concept) if self.state(concept) is State.PRESENT else self._set_aside.get(concept, ())
        marks = marks if state is State.PRESENT else ()
        return Decision(concept, state, self.scores.get(concept), self.is_suggested(concept), marks)
