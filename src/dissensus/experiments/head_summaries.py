"""Summarise whether each head of a run learns, and how its gradient compares with the main one."""

import math
from collections.abc import Sequence
from statistics import fmean, geometric_mean

import pandas as pd

from dissensus.experiments.record import HeadRecord, RunRecord
from dissensus.rendering.tables import number
from dissensus.tasks.scoring.intervals import seed_margin

# Rules of thumb for a head's gradient norm relative to the main head's, and for their cosine.
TOO_WEAK, TOO_STRONG, OPPOSED = 0.1, 2.0, -0.2
MIN_STEPS = 10  # sampled steps; single batches vary too much for advice from fewer


class HeadSummary:
    """A head's scores and gradient statistics, with a `sentence` that interprets them.

    `weight` is its λ, or None for the main head. For each sampled step, `ratios` has its gradient
    norm over the main head's, and `cosines` has the cosine between the two gradients.
    """

    def __init__(
        self,
        name: str,
        record: HeadRecord,
        weight: float | None,
        ratios: Sequence[float] = (),
        cosines: Sequence[float] = (),
    ) -> None:
        self.name, self.record, self.weight = name, record, weight
        self.relative_norm = geometric_mean(ratios) if ratios else None
        self.cosine = fmean(cosines) if cosines else None
        self.sentence = f"{name} {self._verdict()}"
        if weight is not None and min(len(ratios), len(cosines)) >= MIN_STEPS:
            self.sentence += _advice_on_weight(f"heads.{name}.weight", ratios, cosines)

    def _verdict(self) -> str:
        """Say whether it beats a constant, and random shuffles of its own predictions."""
        head, sign = self.record, 1 if self.record.higher_is_better else -1
        if head.value is None:
            return "cannot be judged, since validation has too few labels for it."
        if head.trivial is None:  # a self-supervised head has no constant to compare with
            return f"has a {head.metric} of {number(head.value)} on validation."
        figures = f"{head.metric} {number(head.value)} on validation, "
        figures += f"against {number(head.trivial)} for a constant"
        if head.evaluation is not None:
            figures += f"; {number(head.evaluation)} on evaluation"
        if sign * head.value <= sign * head.trivial:
            advice = " Train for longer, or on more items." if self.weight is None else ""
            return f"does no better than guessing ({figures}).{advice}"
        if head.shuffled is not None and sign * head.value <= sign * head.shuffled:
            best = f"The best shuffle of its own predictions scores {number(head.shuffled)}"
            return f"may only be guessing ({figures}). {best} on validation."
        return f"learns ({figures})."


def head_summaries(record: RunRecord, history: pd.DataFrame) -> list[HeadSummary]:
    """Summarise each head in the last stage that trained it."""
    summaries = []
    for name, head in record.heads.items():
        stage = record.settings["stages"][head.stage - 1]
        rows = history[history["stage"] == head.stage].set_index(["fold", "step"])
        logged = (f"{name}/norm", f"{stage['main']}/norm", f"{name}/cosine")
        own, main, cosines = (rows.loc[rows["name"] == f"gradient/{n}", "value"] for n in logged)
        ratios = [ratio for ratio in own / main if 0 < ratio < math.inf]
        weight = stage["aux"].get(name)
        summaries.append(HeadSummary(name, head, weight, ratios, cosines.dropna().tolist()))
    return summaries


def _advice_on_weight(key: str, ratios: Sequence[float], cosines: Sequence[float]) -> str:
    """Advise a change of λ only if a whole 95% interval over the steps is past a limit."""
    ratio, factor = geometric_mean(ratios), math.exp(seed_margin([[*map(math.log, ratios)]]))
    if ratio * factor < TOO_WEAK or ratio / factor > TOO_STRONG:
        direction = "higher" if ratio < 1 else "lower"
        return f" Its gradient norm is {ratio:.2g} times the main head's: try a {direction} {key}."
    if fmean(cosines) + seed_margin([cosines]) < OPPOSED:
        return f" Its gradient opposes the main head's: try a lower {key}."
    return ""
