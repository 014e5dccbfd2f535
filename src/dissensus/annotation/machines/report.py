"""Compare each model's answers, and the best constant answer, with the people's votes."""

from dataclasses import dataclass

import numpy as np

from dissensus.annotation.inference.choices import coded, coded_votes, label_names
from dissensus.annotation.machines.alt_test import AltTest, Votes, alt_test, votes_needed
from dissensus.data.annotations import NO_ANNOTATOR, Annotations
from dissensus.readers.tables import as_number

CONSTANT = "(constant)"
MAX_CONSTANTS = 20  # only this many of the most common answers are tried as constants


@dataclass(frozen=True)
class MachineReport:
    name: str
    answers: int
    test: AltTest | None
    votes_needed: int  # the further votes by people that the test needs
    agreement: float  # with a person's vote
    errors: np.ndarray  # (labels,) the share of people's votes for a label that it does not give


@dataclass(frozen=True)
class MachineReports:
    models: list[MachineReport]
    constant: MachineReport
    constant_answer: str
    people_agreement: float  # of one person with another
    people_errors: np.ndarray  # like a model's, for another person on the same item
    epsilon: float


def judge_machines(annotations: Annotations, epsilon: float) -> MachineReports:
    """Run the alternative annotator test, and count errors, for each model and the constant."""
    items, cast = annotations.items, coded_votes(annotations)
    levels = _levels(annotations)
    kinds, times = np.unique(cast, axis=0, return_counts=True)

    def numbers(answers: np.ndarray) -> np.ndarray:
        """Encode answers as one number each. An answer that no person gives becomes NaN."""
        if levels is not None:
            return np.r_[levels, np.nan][answers[:, 0]]
        place = {tuple(kind): number for number, kind in enumerate(kinds.tolist())}
        return np.array([place.get(tuple(row), np.nan) for row in answers.tolist()], dtype=float)

    is_named = np.array([each.name != NO_ANNOTATOR for each in annotations.annotators], dtype=bool)
    person = np.where(is_named[annotations.annotator], annotations.annotator, -1)
    votes = Votes(annotations.item, person, numbers(cast), levels is not None)

    def report(name: str, given: list[str | None]) -> MachineReport:
        answers, answered = coded(annotations, given), np.array([g is not None for g in given])
        values = numbers(answers)
        if levels is not None and None not in _values(annotations.scale.labels):
            values = np.array(_values(given), dtype=float)  # also a level that nobody has used
        test = alt_test(votes, values, answered, epsilon)
        compared = answered[annotations.item]
        theirs, models = _ticks(annotations, cast), _ticks(annotations, answers)[annotations.item]
        return MachineReport(
            name,
            int(answered.sum()),
            test,
            0 if test else votes_needed(votes, answered),
            float(_ratio((theirs == models).all(axis=1)[compared].sum(), compared.sum())),
            _ratio((theirs & ~models)[compared].sum(axis=0), theirs[compared].sum(axis=0)),
        )

    models = [
        report(name, [item.machine_answers.get(name) for item in items])
        for name in annotations.machines
    ]
    commonest = label_names(annotations, kinds[np.argsort(-times)[:MAX_CONSTANTS]])
    constants = {
        answer: report(CONSTANT, [answer if item.machine_answers else None for item in items])
        for answer in commonest or annotations.scale.labels[:1]
    }
    best = max(constants, key=lambda answer: merit(constants[answer]))
    return MachineReports(models, constants[best], best, *_people(annotations, votes), epsilon)


def merit(report: MachineReport) -> tuple[float, ...]:
    """Return the key that ranks models: by the test's result or, without one, by agreement."""
    test = report.test
    return (test.winning_rate, test.advantage) if test else (-1, np.nan_to_num(report.agreement))


def _people(annotations: Annotations, votes: Votes) -> tuple[float, np.ndarray]:
    """Return people's pairwise agreement, and each label's rate of omission by a second vote."""
    counts, sizes = annotations.counts, annotations.sizes[:, None]
    others = np.maximum(sizes - 1, 1)
    errors = _ratio(
        (counts * (sizes - counts) / others).sum(axis=0), (counts * (sizes > 1)).sum(axis=0)
    )
    ballots, times = np.unique(np.c_[votes.item, votes.answer], axis=0, return_counts=True)
    agreeing = times * (times - 1) / others[ballots[:, 0].astype(int), 0]
    return float(_ratio(agreeing.sum(), sizes[sizes > 1].sum())), errors


def _levels(annotations: Annotations) -> np.ndarray | None:
    """Return an ordinal scale's numeric values, or its ranks. Other scales give None."""
    if annotations.scale.name != "ordinal":
        return None
    values = _values(annotations.scale.labels)
    return np.arange(len(values), dtype=float) if None in values else np.array(values)


def _values(labels: list[str | None] | list[str]) -> list[float | None]:
    known = {label: as_number(label) for label in set(labels)}
    return [known[label] for label in labels]


def _ticks(annotations: Annotations, answers: np.ndarray) -> np.ndarray:
    """Convert class indices to a boolean array, shaped (rows, labels)."""
    if annotations.scale.name == "multilabel":
        return answers > 0
    return answers == np.arange(len(annotations.scale.labels))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)
