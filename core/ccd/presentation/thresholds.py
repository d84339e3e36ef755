"""Thresholds, tuning and its consequences, in words."""

from collections.abc import Sequence
from typing import Any

from ccd.analysis.evaluation import Evaluation
from ccd.analysis.tuning.evidence import Evidence, SetSummary
from ccd.analysis.tuning.methods import Method, Requirement
from ccd.analysis.tuning.operating_points import FEWEST_POSITIVES_TO_TUNE
from ccd.base.text import counted
from ccd.domain.aim import Aim
from ccd.domain.concepts import Concept
from ccd.domain.threshold_evaluator import Change, ThresholdEvaluator
from ccd.domain.thresholds import LEVELS, Thresholds
from ccd.presentation.evaluation import (
    concept_json,
    confusion_sentences,
    images_text,
    score_sentence,
    score_text,
    share_text,
    summary_json,
    summary_lines,
)
from ccd.presentation.runs import figure_cells, figure_headings, score_name
from ccd.services.thresholds import Proposal

AIM_TITLES = {Aim.FINDINGS: "Findings", Aim.CHALLENGE: "Challenge"}
AIM_HELP = {
    Aim.FINDINGS: "Each concept gets the threshold that balances its own sensitivity and precision.",
    Aim.CHALLENGE: "Thresholds serve the mean F1 over images, ImageCLEF's score. Rare concepts are seldom suggested.",
}
METHOD_TITLES = {
    Method.OPERATING_POINTS: "A threshold for each concept, balancing its sensitivity and precision",
    Method.GLOBAL: "One global threshold: the best for the mean F1 over images",
    Method.MEDIAN: "One global threshold: the median of the best in five folds",
    Method.PER_CONCEPT: "A threshold for each concept, where that helps the mean F1 on images held out",
}
UNTUNED_FOR_FINDINGS = "This run's threshold was not tuned for findings, so it may miss rare ones."
_SET_FIGURES = 6


def percent(level: int) -> str:
    return f"{100 * level / LEVELS:.1f}%"


def describe_thresholds(thresholds: Thresholds) -> str:
    """As `35.0%, 4 own, 1 off`."""
    off = sum(rule.off for rule in thresholds.rules.values())
    parts = {"own": len(thresholds.rules) - off, "off": off}
    return ", ".join([percent(thresholds.overall), *(f"{count:,} {what}" for what, count in parts.items() if count)])


def thresholds_phrase(thresholds: Thresholds) -> str:
    """As `threshold 35.0%`, or `own thresholds for 4 concepts, else 35.0%`."""
    off = sum(rule.off for rule in thresholds.rules.values())
    own, overall = len(thresholds.rules) - off, percent(thresholds.overall)
    text = f"own thresholds for {counted(own, 'concept')}, else {overall}" if own else f"threshold {overall}"
    return text + f"; {off:,} switched off" * bool(off)


def change_sentence(change: Change) -> str:
    def told(count: int, one: str, several: str) -> str:
        noun = one if abs(count) == 1 else several
        return f"{abs(count):,} {'more' if count > 0 else 'fewer'} {noun}" if count else f"no more {several}"

    if not len(change.flipped):
        return "No image changes."
    both = f"{told(change.false_alarms, 'false alarm', 'false alarms')}, {told(change.misses, 'miss', 'misses')}"
    return f"{both[0].upper()}{both[1:]}, in {counted(len(change.flipped), 'image')}."


def basis_sentence(evidence: Evidence) -> str:
    count, training = len(evidence.images), evidence.training
    text = f"Counted on {counted(count, 'fully labelled image')}: {count - training:,} validation"
    text += f" and {training:,} training, scored out-of-fold." if training else "."
    return text + (f" Not on {evidence.accepted:,} labelled from suggestions." if evidence.accepted else "")


def set_headings(aim: Aim) -> list[str]:
    return ["Set", "Thresholds", *figure_headings(aim)[:_SET_FIGURES], "Against those in use"]


def set_cells(summary: SetSummary) -> list[str]:
    names = [summary.name or "(in use)", describe_thresholds(summary.thresholds)]
    change = change_sentence(summary.change) if summary.name else ""
    return [*names, *figure_cells(summary.evaluation)[:_SET_FIGURES], change]


def set_json(summary: SetSummary) -> dict[str, Any]:
    """The cells by their headings. `F1`, `Precision` and `Recall` are means over images, whatever the aim."""
    evaluation = summary.evaluation
    means = {"F1": evaluation.f1, "Precision": evaluation.precision, "Recall": evaluation.recall}
    cells = dict(zip(set_headings(evaluation.aim), set_cells(summary), strict=True))
    return cells | {name: f"{value:.4f}" for name, value in means.items()}


def proposal_lines(proposal: Proposal, concepts: Sequence[Concept]) -> list[str]:
    """What `tune` prints."""
    remark, held_out = _remark_with_costs(proposal, concepts), proposal.held_out
    if held_out is None:
        return [remark]
    if isinstance(proposal.goal, Requirement):
        return [remark, f"Held out: {score_sentence(held_out, '')}"]
    *table, score = summary_lines(held_out, "")
    return [remark, *table, f"Held out: {score}"]


def proposal_json(proposal: Proposal, valid: Evaluation | None, concepts: Sequence[Concept]) -> dict[str, Any]:
    """Intervals, baselines and the concepts' figures are those of `held_out_f1`."""
    goal, held_out = proposal.goal, proposal.held_out
    values = summary_json(held_out) | {
        "aim": proposal.aim,
        "f1": proposal.f1,
        "held_out_f1": held_out and held_out.f1,
        "valid_f1": valid and valid.f1,
        "images": proposal.images,
        "held_out_images": held_out.images if held_out else 0,
        "valid_images": valid.images if valid else 0,
        "valid_interval": valid and valid.interval,
        "threshold": proposal.thresholds.overall / LEVELS,
        "rules": len(proposal.thresholds.rules),
        "remark": _remark_with_costs(proposal, concepts),
    }
    if isinstance(goal, Requirement) and held_out and (code := concepts[goal.concept].code) in held_out.per_concept:
        values.setdefault("per_concept", {code: concept_json(held_out.per_concept[code])})
    return values


def held_out_line(evaluation: Evaluation, concept: Concept | None) -> str:
    """One line for the editor. None stands for the global threshold."""
    if concept is None or (result := evaluation.per_concept.get(concept.code)) is None:
        constant = "" if evaluation.baseline is None else f"; the best constant answer scores {evaluation.baseline:.3f}"
        return f"Held out: {score_name(evaluation.aim)} {score_text(evaluation.headline)}{constant}"
    table = result.confusion
    shares = {"sensitivity": table.sensitivity, "specificity": table.specificity, "PPV": table.ppv, "NPV": table.npv}
    return "Held out: " + ", ".join(f"{name} {share_text(share)}" for name, share in shares.items())


def global_hint(evaluator: ThresholdEvaluator) -> str:
    followers = len(evaluator.evaluation_set.rows.keys() - evaluator.thresholds.rules.keys())
    if not followers:
        return "No concept follows the global threshold. Pick a concept to see and move its own."
    return f"It holds for {counted(followers, 'concept')} without an own threshold. Drag a line to see what changes."


def _remark_with_costs(proposal: Proposal, concepts: Sequence[Concept]) -> str:
    """For a requirement, also its concept's whole 2×2 table."""
    text, goal, held_out = proposal_remark(proposal, concepts), proposal.goal, proposal.held_out
    if isinstance(goal, Requirement) and held_out and (result := held_out.per_concept.get(concepts[goal.concept].code)):
        text += f" These figures are held out, on {images_text(held_out, '')}. {confusion_sentences(result.confusion)}"
    return text


def proposal_remark(proposal: Proposal, concepts: Sequence[Concept]) -> str:
    """What the tuning chose."""
    goal, thresholds = proposal.goal, proposal.thresholds
    overall, own = percent(thresholds.overall), sum(not rule.is_users for rule in thresholds.rules.values())
    if isinstance(goal, Requirement):
        concept = concepts[goal.concept]
        text = (
            f"{concept.title} is locked at {percent(thresholds.level(goal.concept))}, where its {goal.measure} is at"
            f" least {100 * goal.least:g}% with 95% confidence."
        )
    elif goal is Method.OPERATING_POINTS:
        text = (
            f"{counted(own, 'concept')} {'has a threshold of its' if own == 1 else 'have thresholds of their'} own."
            f" Any with under {FEWEST_POSITIVES_TO_TUNE} positives follows the global one, {overall}."
        )
    elif goal is Method.PER_CONCEPT and own:
        text = f"Own thresholds help {counted(own, 'concept')}. The global one is {overall}."
    else:
        text = "Thresholds of their own did not help the concepts held out. " * (goal is Method.PER_CONCEPT)
        text += f"The global threshold is {overall}."
    if proposal.accepted:
        text += (
            f" Few labels are independent, so the tuning also used {counted(proposal.accepted, 'image')} labelled from"
            " suggestions. No figure counts those."
        )
    return text
