"""What a log of several readers' decisions on one image comes to. The order of merging makes no difference.

Each reader's latest word on a concept is their opinion. An opinion replaces those that its reader could see. If those
that remain differ, the concept is disputed, and counts as unsure until someone who sees them decides.
"""

from collections.abc import Iterable, Mapping, Set
from typing import NamedTuple

from ccd.domain.labels import State

WHOLE_IMAGE = -1
# Where two concepts become one, a reader who found either has found it.
_STRENGTH = {State.PRESENT: 3, State.UNSURE: 2, State.ABSENT: 1, State.UNDECIDED: 0}

# For each merged concept: the one that it is now part of, and the tick of the merge.
Merges = Mapping[int, tuple[int, int]]


class Word(NamedTuple):
    """One row of the log. A word on WHOLE_IMAGE confirms it (present) or reopens it (undecided).

    `saw` has, for each other reader, the tick of their latest word that was on screen.
    """

    tick: int
    reader: str
    concept: int
    state: State
    saw: Mapping[str, int]
    kind: str
    edit: int
    score: float | None
    suggested: bool


def merged(concept: int, merges: Merges) -> int:
    return merges.get(concept, (concept,))[0]


def opinions_by_reader(
    words: Iterable[Word], merges: Merges, labelled: Set[int] = frozenset()
) -> dict[str, dict[int, Word]]:
    """`words` are in the order of their ticks. `labelled` are the image's imported concepts, as its file gave them."""
    latest: dict[str, dict[int, Word]] = {}
    for word in words:
        latest.setdefault(word.reader, {})[word.concept] = word
    for own in latest.values():
        unanswered = [concept for concept in labelled if merges and not _has_decided(own, concept)]
        for concept in sorted(own.keys() & merges.keys()):
            word, (target, merged_at) = own.pop(concept), merges[concept]
            rival = own.get(target)
            is_overruled = rival and rival.concept == target and rival.tick > max(merged_at, word.tick)
            if not is_overruled and (rival is None or _STRENGTH[word.state] > _STRENGTH[rival.state]):
                own[target] = word
        for concept in unanswered:
            # Doubting one concept says nothing against the label of another that it was later merged with.
            doubt = own.get(target := merged(concept, merges))
            if doubt and doubt.state != State.PRESENT and _were_apart(doubt, concept, merges):
                del own[target]
    return latest


def _has_decided(own: Mapping[int, Word], concept: int) -> bool:
    return (word := opinion_on(own, concept)) is not None and word.state != State.UNDECIDED


def _were_apart(word: Word, concept: int, merges: Merges) -> bool:
    return word.concept != concept and any(word.tick < merges[at][1] for at in (word.concept, concept) if at in merges)


def opinion_on(own: Mapping[int, Word], concept: int) -> Word | None:
    """A confirmation says absent of whatever its reader has not decided."""
    word, whole = own.get(concept), own.get(WHOLE_IMAGE)
    if (
        concept != WHOLE_IMAGE
        and whole
        and whole.state == State.PRESENT
        and not (word and word.state != State.UNDECIDED)
    ):
        return whole._replace(state=State.ABSENT)
    return word


def standing(words: Iterable[Word], merges: Merges, labelled: Set[int]) -> dict[int, list[Word]]:
    """For each concept that stands decided, the opinions that remain, the latest last."""
    readers, decided = opinions_by_reader(words, merges, labelled).values(), {}
    for concept in dict.fromkeys(concept for own in readers for concept in own):
        held = [word for own in readers if (word := opinion_on(own, concept))]
        held = [word for word in held if word.kind != "unseen"] or held
        unseen = (word for word in held if all(word.tick > other.saw.get(word.reader, 0) for other in held))
        remaining = sorted((word for word in unseen if word.state != State.UNDECIDED), key=lambda word: word[:2])
        if any(concept == WHOLE_IMAGE or word.concept != WHOLE_IMAGE for word in remaining):
            decided[concept] = remaining
    return decided


def is_disputed(remaining: list[Word]) -> bool:
    return len({word.state for word in remaining}) > 1


def outcome(remaining: list[Word]) -> State:
    return State.UNSURE if is_disputed(remaining) else State(remaining[-1].state)
