"""The slower analyses of a comparison, each computed when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from dissensus.experiments.compare.comparison import Comparison
from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.compare.errors import error_rows
from dissensus.experiments.compare.slices import SliceResult, annotator_groups, slices
from dissensus.rendering.tables import Row


@dataclass(frozen=True)
class Analysis:
    comparison: Comparison
    by: Sequence[str] = ()  # the columns to slice by

    @cached_property
    def slices(self) -> list[SliceResult]:
        return slices(self.comparison, self.by)

    @cached_property
    def groups(self) -> list[tuple[Row, list[Configuration]]]:
        return list(annotator_groups(self.comparison))

    @cached_property
    def errors(self) -> dict[Configuration, dict[int, Row]]:
        return error_rows(self.comparison)

    @property
    def error_summary(self) -> str:
        """Sentences on how many items the pick gets wrong, and how many it fixes and breaks."""
        pick, items = self.comparison.pick, self.comparison.items
        seeds = " with at least half of its seeds" * (len(pick.runs) > 1)
        summary = f"{pick.name} gets {len(self.errors[pick]):,} of {items:,} items wrong{seeds}."
        if pair := self.comparison.main_difference(pick):
            changes = f"fixes {pair.fixed.sum():,} and breaks {pair.broken.sum():,}"
            summary += f" Compared with {pair.baseline.name}, it {changes}."
        return summary
