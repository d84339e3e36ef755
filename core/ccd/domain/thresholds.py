"""The scores from which a run's concepts are suggested."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ccd.base.text import counted

# Thresholds are whole numbers of thousandths, called levels, so that every curve holds the exact value of each.
LEVELS = 1000
NEVER = LEVELS + 1


def level_of(threshold: float) -> int:
    return min(max(round(threshold * LEVELS), 1), LEVELS)


def levels_reached(scores: np.ndarray) -> np.ndarray:
    """For each float32 score, the highest level at which it is suggested."""
    scores = np.clip(scores, 0, 1)
    nearest = np.rint(scores * np.float32(LEVELS))
    return (nearest - (scores < nearest / np.float32(LEVELS))).astype(np.uint16)


def percent(level: int) -> str:
    return f"{100 * level / LEVELS:.1f}%"


@dataclass(frozen=True, slots=True)
class Rule:
    """With no `level`, the concept follows the global threshold. A locked one always has a level."""

    level: int | None = None
    locked: bool = False
    off: bool = False
    tuned: bool = False
    """The level was found by automatic tuning, not set by a person."""

    def __post_init__(self) -> None:
        if self.level is not None and not 1 <= self.level <= LEVELS:
            raise ValueError(f"{self.level} is not a level")

    @property
    def is_fixed(self) -> bool:
        return self.locked or self.off


FOLLOW = Rule()


@dataclass(frozen=True)
class Thresholds:
    """`overall` is the global threshold's level. `rules` are by concept, and leave out those that simply follow it."""

    overall: int
    rules: Mapping[int, Rule] = field(default_factory=dict)
    overall_is_users: bool = False

    def rule(self, concept: int) -> Rule:
        return self.rules.get(concept, FOLLOW)

    def level(self, concept: int) -> int:
        rule = self.rule(concept)
        return NEVER if rule.off else rule.level or self.overall

    def cutoffs(self, concepts: np.ndarray) -> np.ndarray:
        """As float32, which is how scores are compared."""
        return np.array([self.level(concept) for concept in concepts.tolist()], np.float32) / np.float32(LEVELS)

    def with_rules(self, rules: Mapping[int, Rule]) -> Self:
        merged = {**self.rules, **rules}
        for concept in [concept for concept, rule in rules.items() if rule == FOLLOW]:
            del merged[concept]
        return replace(self, rules=merged)

    def moved(self, concept: int | None, level: int) -> Self:
        """By a person. None stands for the global threshold."""
        if concept is None:
            return replace(self, overall=level, overall_is_users=True)
        return self.with_rules({concept: Rule(level, self.rule(concept).locked)})

    def only_fixed(self, overall: int) -> Self:
        return type(self)(overall, {concept: rule for concept, rule in self.rules.items() if rule.is_fixed})

    def describe(self) -> str:
        off = sum(rule.off for rule in self.rules.values())
        parts = {"own": len(self.rules) - off, "off": off}
        return ", ".join([percent(self.overall), *(f"{count:,} {what}" for what, count in parts.items() if count)])

    def to_stored(self) -> list[Any]:
        return [
            self.overall,
            self.overall_is_users,
            [[at, r.level, r.locked, r.off, r.tuned] for at, r in self.rules.items()],
        ]

    @classmethod
    def from_stored(cls, stored: list[Any]) -> Self:
        overall, overall_is_users, rules = stored
        return cls(overall, {concept: Rule(*rest) for concept, *rest in rules}, overall_is_users)


@dataclass(frozen=True)
class ThresholdEdit:
    """`concept` is the one that it is about, if it is about one."""

    run: str
    before: Thresholds
    after: Thresholds
    concept: int | None = None


def carry_over(earlier: Thresholds, run: str, same_scale: bool, overall: int) -> tuple[Thresholds, str]:
    """A new run's thresholds, and what became of those that people had set on the earlier `run`.

    A number means the same only for the same detector with the same settings. "Off" means the same for any.
    """
    off = {concept: Rule(off=True) for concept, rule in earlier.rules.items() if rule.off}
    own = {concept: r for concept, r in earlier.rules.items() if not r.off and (r.locked or not r.tuned)}
    users, tuned = len(own) + earlier.overall_is_users, len(earlier.rules) - len(off) - len(own)
    words = []
    if users and same_scale:
        words.append(f"Carried over {counted(users, 'threshold')} that you had set on run {run}.")
    elif users:
        words.append(f"Left {counted(users, 'threshold')} of yours with run {run}: this detector scores differently.")
    if off:
        words.append(f"Kept {counted(len(off), 'concept')} switched off.")
    if tuned:
        words.append(f"Left {counted(tuned, 'tuned threshold')} with run {run}; tune again for this one.")
    keeps_overall = same_scale and earlier.overall_is_users
    carried = Thresholds(
        earlier.overall if keeps_overall else overall, off | (own if same_scale else {}), keeps_overall
    )
    return carried, " ".join(words)
