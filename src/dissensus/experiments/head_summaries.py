"""Summarise whether each head of a run learns, and how its gradient compares with the main one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING

from dissensus.experiments.record import HeadRecord, RunRecord
from dissensus.rendering.tables import number
from dissensus.tasks.scoring.intervals import seed_margin

if TYPE_CHECKING:
    import pandas as pd

# Rules of thumb for a head's gradient norm relative to the main head's, and for their cosine.
TOO_WEAK, TOO_STRONG, OPPOSED = 0.1, 2.0, -0.2
MIN_STEPS = 10  # sampled steps; single batches vary too much for advice from fewer
OVERFITTING = 1.15  # the ratio of the last validation loss to the lowest


@dataclass(frozen=True)
class HeadSummary:
    name: str
    record: HeadRecord
    weight: float | None  # its λ, or None for the main head
    norm_ratios: Sequence[float] = ()  # its gradient norm over the main head's, by sampled step
    cosines: Sequence[float] = ()  # between its gradient and the main head's, by sampled step
    overfits: bool = False

    @property
    def relative_norm(self) -> float | None:
        """The geometric mean of `norm_ratios`."""
        return math.exp(fmean(map(math.log, self.norm_ratios))) if self.norm_ratios else None

    @property
    def cosine(self) -> float | None:
        return fmean(self.cosines) if self.cosines else None

    @property
    def learns(self) -> bool:
        """Whether it beats both a constant and random shuffles of its own predictions."""
        return self._beats(self.record.trivial) and self._beats(self.record.shuffled)

    @property
    def sentence(self) -> str:
        return " ".join(filter(None, [self._learning, self._advice_on_weight]))

    def _beats(self, baseline: float | None) -> bool:
        value, sign = self.record.value, 1 if self.record.higher_is_better else -1
        return value is not None and (baseline is None or sign * value > sign * baseline)

    @property
    def _learning(self) -> str:
        head = self.record
        if head.value is None:
            return f"{self.name} cannot be judged, since validation has too few labels for it."
        if head.trivial is None:  # a self-supervised head has no constant to compare with
            return f"{self.name} has a {head.metric} of {number(head.value)} on validation."
        figures = f"{head.metric} {number(head.value)} on validation, "
        figures += f"against {number(head.trivial)} for a constant"
        if head.evaluation is not None:
            figures += f"; {number(head.evaluation)} on evaluation"
        if self.learns:
            late = " Its validation loss rises at the end, so fewer epochs may be enough."
            return f"{self.name} learns ({figures}).{late if self.overfits else ''}"
        if self._beats(head.trivial):
            return (
                f"{self.name} may only be guessing ({figures}). The best shuffle of its own "
                f"predictions scores {number(head.shuffled)} on validation."
            )
        advice = " Train for longer, or on more items." if self.weight is None else ""
        return f"{self.name} does no better than guessing ({figures}).{advice}"

    @property
    def _advice_on_weight(self) -> str:
        """Advise a change of λ only if a whole 95% interval over the steps is past a limit."""
        if self.weight is None or min(len(self.norm_ratios), len(self.cosines)) < MIN_STEPS:
            return ""
        key, ratio, cosine = f"heads.{self.name}.weight", self.relative_norm or 1, self.cosine or 0
        factor = math.exp(seed_margin([[*map(math.log, self.norm_ratios)]]))
        size = f"Its gradient norm is {ratio:.2g} times the main head's"
        if ratio * factor < TOO_WEAK:
            return f"{size}: try a higher {key}."
        if ratio / factor > TOO_STRONG:
            return f"{size}: try a lower {key}."
        if cosine + seed_margin([self.cosines]) < OPPOSED:
            return f"Its gradient opposes the main head's: try a lower {key}."
        return ""


def head_summaries(record: RunRecord, history: "pd.DataFrame") -> list[HeadSummary]:
    """Summarise each head in the last stage that trained it."""
    summaries = []
    for name, head in record.heads.items():
        stage = record.settings["stages"][head.stage - 1]
        rows = history[history["stage"] == head.stage].set_index(["fold", "step"])
        own, main, cosines, losses = (
            rows.loc[rows["name"] == logged, "value"]
            for logged in (
                *(f"gradient/{name}/norm", f"gradient/{stage['main']}/norm"),
                *(f"gradient/{name}/cosine", f"validation/{name}/loss"),
            )
        )
        ratios = [ratio for ratio in own / main if 0 < ratio < math.inf]
        by_fold = losses.groupby("fold")
        overfits = by_fold.last().sum() > OVERFITTING * (by_fold.min().sum() or math.inf)
        weight = stage["aux"].get(name)
        summaries.append(HeadSummary(name, head, weight, ratios, [*cosines.dropna()], overfits))
    return summaries
