"""The scores from which a run's concepts are suggested."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ccd.domain.aim import Aim
from ccd.domain.cross_fit import CHALLENGE, GLOBAL, CrossFit

# Thresholds are whole numbers of thousandths, called levels, so that every curve holds the exact value of each.
LEVELS = 1000
NEVER = LEVELS + 1
UNTUNED_LEVEL = LEVELS // 2


def level_of(threshold: float) -> int:
    return min(max(round(threshold * LEVELS), 1), LEVELS)


def levels_reached(scores: np.ndarray) -> np.ndarray:
    """For each float32 score, the highest level at which it is suggested."""
    scores = np.clip(scores, 0, 1)
    nearest = np.rint(scores * np.float32(LEVELS))
    return (nearest - (scores < nearest / np.float32(LEVELS))).astype(np.uint16)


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

    @property
    def is_users(self) -> bool:
        return self.is_fixed or not self.tuned


FOLLOW = Rule()


@dataclass(frozen=True)
class Thresholds:
    """`overall` is the global threshold's level. `rules` are by concept, and leave out those that simply follow it.

    The other fields say where the levels came from, which decides how they are judged. Equality ignores them.
    """

    overall: int
    rules: Mapping[int, Rule] = field(default_factory=dict)
    overall_is_users: bool = False
    challenge_level: int | None = field(default=None, compare=False)
    """Where the levels were tuned for findings: the global level that is best for the challenge's score."""
    fits: tuple[CrossFit, ...] = field(default=(), compare=False, repr=False)
    """An entry of a fit applies only while its threshold still has the level that the fit found."""
    by_eye: frozenset[int] = field(default=frozenset(), compare=False)
    """The concepts, and GLOBAL, whose levels were picked with the labels in view, by no method that is recorded."""
    is_unrecorded: bool = field(default=False, compare=False)
    """They were stored in format 1, which kept no record of tuning."""

    def rule(self, concept: int) -> Rule:
        return self.rules.get(concept, FOLLOW)

    def level(self, concept: int) -> int:
        rule = self.rule(concept)
        return NEVER if rule.off else rule.level or self.overall

    def own_level(self, key: int) -> int:
        """The level of a concept, of GLOBAL or of CHALLENGE; 0 if it has none of its own."""
        return (
            self.overall if key == GLOBAL else self.challenge_level if key == CHALLENGE else self.rule(key).level
        ) or 0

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
            return replace(self, overall=level, overall_is_users=True, by_eye=self.by_eye | {GLOBAL})
        moved = self.with_rules({concept: Rule(level, self.rule(concept).locked)})
        return replace(moved, by_eye=self.by_eye | {concept})

    def switched(self, concept: int, off: bool) -> Self:
        """By a person: off, or on with a level of its own. An own level outlasts being switched off."""
        rule = self.rule(concept)
        return self.with_rules({concept: replace(rule, level=rule.level or (None if off else self.overall), off=off)})

    def locked(self, concept: int, locked: bool) -> Self:
        """By a person, at the level that it has."""
        return self.with_rules({concept: Rule(self.rule(concept).level or self.overall, locked)})

    def only_fixed(self) -> Self:
        """What tuning leaves alone: the rules that are locked or off."""
        return self._keeping({concept: rule for concept, rule in self.rules.items() if rule.is_fixed}, False)

    def only_users(self) -> Self:
        """Without the levels that tuning found, unless they are locked."""
        rules = {concept: rule for concept, rule in self.rules.items() if rule.is_users}
        return self._keeping(rules, self.overall_is_users)

    def _keeping(self, rules: Mapping[int, Rule], keeps_overall: bool) -> Self:
        keys = {key: key for key in [*rules, *[GLOBAL] * keeps_overall]}
        fits = tuple(kept for fit in self.fits if (kept := fit.renumbered(keys)).levels)
        return type(self)(self.overall, rules, keeps_overall, None, fits, self.by_eye.intersection(keys))

    def for_challenge(self) -> Self:
        """What a submission uses: what people set, and the challenge's level in place of those tuned for findings."""
        if self.challenge_level is None:
            return self
        return replace(self.only_users(), overall=self.overall if self.overall_is_users else self.challenge_level)

    def with_levels(self, levels: Mapping[int, int]) -> Self:
        """With these own levels, by concept or key. A concept that gains one counts as tuned."""
        rules = {}
        for concept in [key for key in levels if key >= 0]:
            rule = self.rules.get(concept, Rule(tuned=True))
            rules[concept] = Rule(levels[concept] or None, rule.locked, rule.off, rule.tuned)
        following = {concept: FOLLOW for concept, rule in rules.items() if not rule.level and not rule.off}
        return replace(
            self.with_rules(rules | following),
            overall=levels.get(GLOBAL, self.overall),
            challenge_level=levels.get(CHALLENGE, self.challenge_level),
        )

    def with_fit(self, fit: CrossFit) -> Self:
        """With the levels that it found on all its images."""
        rest = (each.renumbered({key: key for key in each.levels.keys() - fit.levels.keys()}) for each in self.fits)
        return replace(
            self.with_levels({key: levels[0] for key, levels in fit.levels.items()}),
            fits=(*(each for each in rest if each.levels), fit),
            by_eye=self.by_eye - fit.levels.keys(),
        )

    def standing_levels(self, fit: CrossFit) -> dict[int, tuple[int, ...]]:
        """Those entries of the fit that nothing has replaced since."""
        return {key: levels for key, levels in fit.levels.items() if self.own_level(key) == levels[0]}

    def held_out(self, choices: Sequence[int]) -> Self:
        """As they would be without one fold of each fit. `choices` has an entry of `CrossFit.choices` for each."""
        levels: dict[int, int] = {}
        for fit, choice in zip(self.fits, choices, strict=True):
            levels |= {key: each[choice] for key, each in self.standing_levels(fit).items() if each[choice] != each[0]}
        return self.with_levels(levels)

    def tuned_images(self) -> np.ndarray:
        """The ids of the images that any recorded tuning used."""
        return np.unique(np.concatenate([np.array([], np.int64), *(fit.images_and_folds()[0] for fit in self.fits)]))

    def with_history_of(self, other: "Thresholds") -> Self:
        """For levels read from a file. One that equals the other's is judged as that one is."""
        keys = [GLOBAL, *self.rules]
        same = {key for key in keys if self.own_level(key) == other.own_level(key)}
        tuned_elsewhere = {concept for concept, rule in self.rules.items() if rule.tuned} - same
        by_eye = (other.by_eye & same) | tuned_elsewhere
        return replace(self, fits=other.fits, by_eye=by_eye, is_unrecorded=other.is_unrecorded and self == other)

    def renumbered(self, concepts: Mapping[int, int], images: np.ndarray | None = None) -> Self:
        """For other ids. Concepts that are not mapped are dropped. `images` gives each old image's new id, or -1."""
        keys = {**concepts, GLOBAL: GLOBAL, CHALLENGE: CHALLENGE}
        return replace(
            self,
            rules={concepts[concept]: rule for concept, rule in self.rules.items() if concept in concepts},
            fits=tuple(fit.renumbered(keys, images) for fit in self.fits),
            by_eye=frozenset(keys[key] for key in self.by_eye if key in keys),
        )

    def to_stored(self) -> list[Any]:
        rules = [[at, rule.level, rule.locked, rule.off, rule.tuned] for at, rule in self.rules.items()]
        fits = [[fit.method, [[key, *each] for key, each in fit.levels.items()], fit.packed_folds] for fit in self.fits]
        history = {"challenge_level": self.challenge_level, "fits": fits, "by_eye": sorted(self.by_eye)}
        return [self.overall, self.overall_is_users, rules, history | {"is_unrecorded": self.is_unrecorded}]

    @classmethod
    def from_stored(cls, stored: list[Any]) -> Self:
        """Format 1 has no fourth element."""
        overall, overall_is_users, rows, *more = stored
        rules = {concept: Rule(*rest) for concept, *rest in rows}
        if not more:
            return cls(overall, rules, overall_is_users, by_eye=frozenset([GLOBAL, *rules]), is_unrecorded=True)
        (history,) = more
        fits = tuple(
            CrossFit(method, {key: tuple(each) for key, *each in levels}, folds)
            for method, levels, folds in history["fits"]
        )
        by_eye = frozenset(history["by_eye"])
        return cls(overall, rules, overall_is_users, history["challenge_level"], fits, by_eye, history["is_unrecorded"])


@dataclass(frozen=True)
class ThresholdEdit:
    """`concept` is the one that it is about, if it is about one. `aims` are the project's aim before and after."""

    run: str
    before: Thresholds
    after: Thresholds
    concept: int | None = None
    aims: tuple[Aim, Aim] | None = None

    @property
    def changes_anything(self) -> bool:
        return self.aims is not None or self.before != self.after or self.before.fits != self.after.fits

    def reversed(self) -> Self:
        return replace(self, before=self.after, after=self.before, aims=self.aims and (self.aims[1], self.aims[0]))


def carry_over(earlier: Thresholds, same_scale: bool) -> Thresholds:
    """What a new run keeps of the thresholds that people set on an earlier one.

    A number means the same only for the same detector with the same settings. "Off" means the same for any.
    """
    off = {concept: Rule(off=True) for concept, rule in earlier.rules.items() if rule.off}
    if not same_scale:
        return Thresholds(UNTUNED_LEVEL, off)
    kept = earlier.only_users().with_rules(off)
    # Their folds belong to the earlier run's scores, but the labels that they were fitted on are the same.
    return replace(kept, fits=(), by_eye=kept.by_eye.union(*(kept.standing_levels(fit) for fit in kept.fits)))
