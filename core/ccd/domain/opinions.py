"""What a log of several readers' decisions on one image comes to. The order of merging makes no difference.

Each reader's latest event on a concept is their opinion. An opinion replaces those that its reader could see. If those
that remain differ, the concept is disputed, and counts as unsure until someone who sees them decides. An imported
label that a confirming reader could not see is disputed in the same way.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from ccd.domain.labels import State
from ccd.domain.marks import Marks

WHOLE_IMAGE = -1
LABEL_FILE = "label file"
# Where two concepts become one, a reader who found either has found it.
_STRENGTH = {State.PRESENT: 3, State.UNSURE: 2, State.ABSENT: 1, State.UNDECIDED: 0}

# For each merged concept: the one that it is now part of, and the logical time of the merge.
Merges = Mapping[int, tuple[int, int]]


class DecisionEvent(NamedTuple):
    """One row of the log. An event on WHOLE_IMAGE confirms it (present) or reopens it (undecided).

    `saw` has, for each other reader, the logical time of their latest event that was on screen.
    """

    logical_time: int
    reader: str
    concept: int
    state: State
    saw: Mapping[str, int]
    kind: str
    edit: int
    score: float | None
    suggested: bool
    blind: bool = False
    marks: Marks = ()


def merged(concept: int, merges: Merges) -> int:
    return merges.get(concept, (concept,))[0]


def opinions_by_reader(
    events: Iterable[DecisionEvent], merges: Merges, labelled: Set[int] = frozenset()
) -> dict[str, dict[int, DecisionEvent]]:
    """`events` are in the order of their times. `labelled` are the image's imported concepts, as its file gave them."""
    latest: dict[str, dict[int, DecisionEvent]] = {}
    for event in events:
        latest.setdefault(event.reader, {})[event.concept] = event
    for own in latest.values():
        unanswered = [concept for concept in labelled if merges and not _has_decided(own, concept)]
        for concept in sorted(own.keys() & merges.keys()):
            event, (target, merged_at) = own.pop(concept), merges[concept]
            rival = own.get(target)
            is_overruled = rival and rival.concept == target and rival.logical_time > max(merged_at, event.logical_time)
            if not is_overruled and (rival is None or _STRENGTH[event.state] > _STRENGTH[rival.state]):
                own[target] = event
            elif rival and not is_overruled and rival.state == event.state:
                own[target] = rival._replace(marks=rival.marks + event.marks)
        for concept in unanswered:
            # Doubting one concept says nothing against the label of another that it was later merged with.
            doubt = own.get(target := merged(concept, merges))
            if doubt and doubt.state != State.PRESENT and _were_apart(doubt, concept, merges):
                del own[target]
    return latest


def _has_decided(own: Mapping[int, DecisionEvent], concept: int) -> bool:
    return (event := opinion_on(own, concept)) is not None and event.state != State.UNDECIDED


def _were_apart(event: DecisionEvent, concept: int, merges: Merges) -> bool:
    """A concept that is merged here can have been decided later only in a copy where it still stood apart."""
    if event.concept == concept:
        return False
    return event.concept in merges or (concept in merges and event.logical_time < merges[concept][1])


def opinion_on(own: Mapping[int, DecisionEvent], concept: int) -> DecisionEvent | None:
    """A confirmation says absent of whatever its reader has not decided."""
    event, whole = own.get(concept), own.get(WHOLE_IMAGE)
    if (
        concept != WHOLE_IMAGE
        and whole
        and whole.state == State.PRESENT
        and not (event and event.state != State.UNDECIDED)
    ):
        return whole._replace(state=State.ABSENT)
    return event


def current_decisions(
    events: Sequence[DecisionEvent], merges: Merges, labelled: Set[int]
) -> dict[int, list[DecisionEvent]]:
    """For each concept that stands decided, the opinions that remain, the latest last."""
    readers, decided = opinions_by_reader(events, merges, labelled).values(), {}
    for concept in dict.fromkeys(concept for own in readers for concept in own):
        held = [event for own in readers if (event := opinion_on(own, concept))]
        held = [event for event in held if event.kind != "unseen"] or held
        unseen = (event for event in held if all(event.logical_time > other.saw.get(event.reader, 0) for other in held))
        remaining = sorted((event for event in unseen if event.state != State.UNDECIDED), key=lambda event: event[:2])
        if any(concept == WHOLE_IMAGE or event.concept != WHOLE_IMAGE for event in remaining):
            decided[concept] = remaining
    confirming = {event.edit for event in events if event.concept == WHOLE_IMAGE and event.state == State.PRESENT}
    implied = [event._replace(state=State.ABSENT) for event in decided.get(WHOLE_IMAGE, ())]
    for concept in {merged(concept, merges) for concept in labelled}:
        held = decided.get(concept, implied)
        if held and all(_passes_over_label(event, confirming) for event in held):
            decided[concept] = [held[-1]._replace(reader=LABEL_FILE, state=State.PRESENT), *held]
    return decided


def _passes_over_label(event: DecisionEvent, confirming: Set[int]) -> bool:
    """Whether it calls a concept absent only by confirming an image, without the imported label being on screen.

    A label that is on screen gets a row, and so an event of its own.
    """
    return event.state == State.ABSENT and (event.concept == WHOLE_IMAGE or (event.blind and event.edit in confirming))


def is_disputed(remaining: list[DecisionEvent]) -> bool:
    return len({event.state for event in remaining}) > 1


def outcome(remaining: list[DecisionEvent]) -> State:
    return State.UNSURE if is_disputed(remaining) else State(remaining[-1].state)


def marks_of(remaining: list[DecisionEvent]) -> Marks:
    """Those of all the readers whose opinions remain."""
    return tuple(dict.fromkeys(mark for event in remaining for mark in event.marks))
