"""What each head of a run learnt and did, in a sentence that says what to try next."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dissensus.experiments.record import HeadRecord, RunRecord

if TYPE_CHECKING:
    import pandas as pd

# Rules of thumb, on a head's gradient over the main head's, and on their cosine.
TOO_WEAK, TOO_STRONG, ALIGNED = 0.1, 2.0, 0.2
OVERFITTING = 1.15  # the last validation loss, over the least


@dataclass(frozen=True)
class HeadSummary:
    name: str
    record: HeadRecord
    weight: float | None  # its λ; None for the main head
    pull: float | None  # the size of its gradient, over the main head's
    cosine: float | None
    overfits: bool
    samples: int

    @property
    def learns(self) -> bool:
        """Better than ignoring the text, and than its own answers given to other texts."""
        return self._beats(self.record.trivial) and self._beats(self.record.shuffled)

    def _beats(self, floor: float | None) -> bool:
        value, sign = self.record.value, 1 if self.record.higher_is_better else -1
        return value is not None and (floor is None or sign * value > sign * floor)

    @property
    def sentence(self) -> str:
        return " ".join(filter(None, [self._learning, self._effect]))

    @property
    def _learning(self) -> str:
        head = self.record
        if head.value is None or head.trivial is None:
            return f"{self.name} cannot be judged, since validation has too few labels for it."
        figures = f"{head.metric} {head.value:.3f} on validation, against {head.trivial:.3f}"
        figures += " for a constant"
        if self.learns:
            late = " Its validation loss rises at the end, so fewer epochs may do."
            return f"{self.name} learns ({figures}).{late if self.overfits else ''}"
        if self._beats(head.trivial):
            return (
                f"{self.name} may only be guessing ({figures}, but {head.shuffled:.3f} for the "
                "luckiest shuffle of its own answers). More items would tell."
            )
        if self.weight is None:
            advice = "Train for longer, or on more items."
        else:
            advice = f"Raise heads.{self.name}.weight, or leave it out of aux."
        if head.value == head.trivial:
            return f"{self.name} learns nothing beyond its commonest class ({figures}). {advice}"
        return f"{self.name} does no better than guessing ({figures}). {advice}"

    @property
    def _effect(self) -> str:
        if self.weight is None or self.pull is None or self.cosine is None or not self.learns:
            return ""
        key = f"heads.{self.name}.weight"
        if self.pull < TOO_WEAK:
            return f"It hardly moves the encoder, at {self.pull:.0%} of the main head: raise {key}."
        if self.pull > TOO_STRONG:
            return f"It pulls {self.pull:.1f} times as hard as the main head: try a lower {key}."
        if self.cosine < -ALIGNED:
            return f"It pulls the encoder against the main head: try a lower {key}."
        way = "the same way as" if self.cosine > ALIGNED else "in a direction of its own, beside"
        return f"It pulls the encoder {way} the main head."


def head_summaries(record: RunRecord, history: "pd.DataFrame") -> list[HeadSummary]:
    """Each head in the last stage that trained it, the final main head first."""
    summaries = []
    for name, head in record.heads.items():
        stage = record.settings["stages"][head.stage - 1]
        rows = history[history["stage"] == head.stage]
        logged = dict(list(rows.groupby("name")["value"]))
        own, main = (logged.get(f"gradient/{each}/norm") for each in (name, stage["main"]))
        cosines = logged.get(f"gradient/{name}/cosine")
        losses = rows[rows["name"] == f"validation/{name}/loss"].groupby("fold")["value"]
        pull = None if own is None or main is None or not main.any() else own.mean() / main.mean()
        summaries.append(
            HeadSummary(
                name,
                head,
                weight=stage["aux"].get(name),
                pull=pull,
                cosine=None if cosines is None else cosines.mean(),
                overfits=losses.last().sum() > OVERFITTING * (losses.min().sum() or math.inf),
                samples=0 if own is None else len(own),
            )
        )
    return summaries
