"""The root cause, in a sentence."""

from podplan.analysis.fixes.situation import Situation


def cause_of(situation: Situation, obstacle: str = "") -> str:
    row = int(situation.distance.argmin())
    return "; ".join(rule.explain(row) for rule, mask in situation.refusals if mask[row])
