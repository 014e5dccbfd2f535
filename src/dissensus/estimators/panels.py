"""Validate the annotators that a user asks a model to predict for: a number, ids, or traits."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from dissensus import progress
from dissensus.errors import DissensusError, unknown
from dissensus.readers.columns.roles import named
from dissensus.readers.tables import trimmed
from dissensus.tasks.readout import Readout
from dissensus.tasks.task import Panel
from dissensus.tasks.vote_models.annotators import UnseenAnnotator
from dissensus.tasks.vote_models.base import MAX_ANNOTATORS, VoteModel

Person = str | Mapping[str, Any]  # an id, or traits
GivenAnnotators = int | Person | Iterable[Person]


def checked_panel(annotators: GivenAnnotators | None, readout: Readout) -> Panel:
    """Return the annotators as a panel, or raise if the model cannot predict for them."""
    if annotators is None:
        return None
    if (model := readout.vote_model) is None:
        raise DissensusError(
            "This model does not predict for given annotators. "
            "Train one that does with model=multitask learn_from=votes."
        )
    known = model.known_annotators
    if isinstance(annotators, Integral) and 1 <= int(annotators) <= MAX_ANNOTATORS:
        if str(annotators) in known:
            progress.warn(
                f"{annotators} was read as a number of annotators. For the one whose id that is, "
                f'write "{annotators}," on the command line, or "{annotators}" in Python.'
            )
        return int(annotators)
    given: Any = [annotators] if isinstance(annotators, str | Mapping) else annotators
    people = given if isinstance(given, Iterable) else ()
    names = tuple(_from_traits(p, model) if isinstance(p, Mapping) else str(p) for p in people)
    if not 1 <= len(set(names)) == len(names) <= MAX_ANNOTATORS:
        raise DissensusError(f"Give 1 to {MAX_ANNOTATORS} annotators: a number, or different ids.")
    for name in sorted(set(names) - set(known)) if known else ():
        if not isinstance(name, UnseenAnnotator):
            progress.warn(f"{unknown('annotator', name, known)} They are treated as someone new.")
    return names


def _from_traits(given: Mapping[str, Any], model: VoteModel) -> UnseenAnnotator:
    """Return a new annotator with the given traits, checked against those seen in training."""
    if not (groups := getattr(model, "known_groups", ())):
        raise DissensusError(
            "This model knows no traits of annotators. Train one that does with "
            "learn_from=annotators, and data.columns.traits or data.annotators."
        )
    known, traits = list(dict.fromkeys(group.trait for group in groups)), {}
    for spelling, value in given.items():
        if (trait := named(str(spelling), known)) is None:
            raise unknown("trait", str(spelling), known)
        traits[trait] = trimmed(value)
        of_trait = [group for group in groups if group.trait == trait]
        if not any(group.holds(traits) for group in of_trait):
            values = [group.name for group in of_trait]
            progress.warn(f"{unknown(trait, traits[trait], values)} It is treated as missing.")
    return UnseenAnnotator.having(traits)
