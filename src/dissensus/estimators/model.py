"""The trained model that users predict with, and the checks of what they give it."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from dissensus import progress
from dissensus.boundary import public
from dissensus.data.annotations import Scale
from dissensus.data.inputs import MAX_TEXT_LENGTH, Text, composed, joined
from dissensus.data.words import encodable, places_before_composing
from dissensus.errors import DissensusError, unknown
from dissensus.estimators.base import Estimator
from dissensus.estimators.decoder import Decoder
from dissensus.output import model_output
from dissensus.readers.columns.roles import named
from dissensus.readers.tables import listed, trimmed
from dissensus.tasks.labels.yes_no import YesNo
from dissensus.tasks.prediction import Explanation, MarkedSpan, Prediction, Word
from dissensus.tasks.readout import Readout
from dissensus.tasks.task import Panel, Task
from dissensus.tasks.vote_models.annotators import UnseenAnnotator
from dissensus.tasks.vote_models.base import MAX_ANNOTATORS, VoteModel

Piece = TypeVar("Piece", Word, MarkedSpan)
TRUNCATED = "Texts longer than the model reads, judged by their start"
Person = str | Mapping[str, Any]  # an id, or traits
GivenAnnotators = int | Person | Iterable[Person]


@dataclass(eq=False, repr=False)
class Model:
    """A trained model, as `dissensus.load` returns it."""

    name: str
    estimator: Estimator
    decoder: Decoder
    fields: tuple[str, ...] = ("text",)  # the names of the fields of text that it reads
    note: str = ""  # what a user of its predictions should know
    composes: bool = True  # whether it was trained on NFC-normalised text; format 1 was not
    truncated: int = 0  # the number of texts so far that were longer than it reads
    # These are for `evaluate`. Models stored in older formats lack some of them.
    scale: Scale | None = None  # the scale of its training votes
    learnt: frozenset[str] | None = None  # digests of its training and validation texts
    reading_keys: dict[str, Any] | None = None  # the `data.*` keys that read its training data
    constants: Mapping[str, Prediction] = field(default_factory=dict)  # each metric's baseline

    def __repr__(self) -> str:
        return f"<dissensus.Model: {self.name}, for {self.task.name}>"

    @property
    def task(self) -> Task:
        return self.decoder.task

    @property
    def probabilities(self) -> bool:
        """Whether its scores are probabilities."""
        return self.decoder.gives_probabilities

    @property
    def thresholds(self) -> list[float]:
        tagger = self.estimator.span_tagger
        return [tagger.threshold] if tagger and tagger.tags_all else self.decoder.thresholds

    def predict(
        self,
        texts: Iterable[Any],
        annotators: GivenAnnotators | None = None,
        *,
        threshold: float | None = None,
    ) -> list[Prediction]:
        """Return a prediction for each text, or for each row of a DataFrame or a Dataset.

        A model that was trained on several fields takes a tuple for each text. A vote model
        also takes the number of `annotators` who will vote or, if it models each annotator, one
        id or several. For someone new, give their traits: `{"gender": "female"}`.

        `threshold` replaces the one chosen on validation: a score above it is a positive.
        """
        if threshold is not None:
            return self.with_threshold(threshold).predict(texts, annotators)
        checked, panel = self.checked(texts), checked_panel(annotators, self.decoder.readout)
        before = self.truncated
        predictions = self.predict_checked(checked, [panel] * len(checked))
        if cut := self.truncated - before:
            progress.warn(f"{TRUNCATED}: {cut:,}")
        return predictions

    def with_threshold(self, threshold: float) -> "Model":
        """Return a copy that predicts a label, or marks a word, if it scores above `threshold`."""
        tagger = self.estimator.span_tagger if self.task.tags_tokens else None
        if not (tagger or isinstance(self.task, YesNo)):
            raise DissensusError(
                "A threshold applies to binary, multi-label and span tasks, and "
                f"{self.task.name} is of the kind {self.task.kind}. Leave the threshold out."
            )
        low, high = (-math.inf, math.inf) if self.decoder.has_raw_scores else (0, 1)
        if not (isinstance(threshold, Real) and low <= float(threshold) <= high):
            raise DissensusError(f"The threshold must be from {low} to {high}, not {threshold!r}.")
        if tagger is None:
            return replace(self, decoder=replace(self.decoder, threshold=threshold))
        estimator = copy(self.estimator)
        estimator.span_tagger = replace(tagger, threshold=threshold, relative=0.0)
        return replace(self, estimator=estimator)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model to a folder of its own, which `dissensus.load` opens."""
        from dissensus.estimators import store  # which imports this module

        path = Path(folder).expanduser()
        with public():
            output = model_output(path, (path / "model.json").exists(), [])
            with output.replacing_all() as scratch:
                store.save(self, scratch)

    def predict_checked(self, texts: Sequence[Text], panels: Sequence[Panel]) -> list[Prediction]:
        """Predict texts that `checked` returned, each for its own panel of annotators."""
        if not texts:
            return []
        outputs = self.estimator.outputs([self._normalised(text) for text in texts])
        self.truncated += outputs.truncated
        predictions = self.decoder.for_panels(outputs.values, panels)
        for row, text in enumerate(texts):
            words = self._located(outputs.words[row], text) if outputs.words else ()
            own = replace(predictions[row], words=words, text=text[0] if len(text) == 1 else text)
            if tagger := self.estimator.span_tagger:
                own = tagger.marking(own, self._located(outputs.spans[row], text))
            predictions[row] = own
        return predictions

    def explain(self, text: Text, prediction: Prediction, label: int) -> Explanation:
        """Return each word's attribution towards class number `label`, for one checked text."""
        words, examples = self.estimator.explain(self._normalised(text), prediction, label)
        # A word scorer explains by the prediction's words, whose offsets refer to `text` already.
        return Explanation(words if prediction.words else self._located(words, text), examples)

    def _normalised(self, text: Text) -> Text:
        return composed(text) if self.composes else text

    def _located(self, pieces: Sequence[Piece], text: Text) -> Sequence[Piece]:
        """Map offsets in the Unicode-normalised text back to offsets in `text`."""
        if not pieces or self._normalised(text) == text:
            return pieces
        places = places_before_composing(joined(text))
        return [p._replace(start=places[p.start], end=places[p.end]) for p in pieces]

    def checked(self, texts: Any) -> list[Text]:
        """Validate `predict`'s input, and return a tuple of fields for each text."""
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
            raise DissensusError('predict takes a list of texts, or a table: predict(["a text"]).')
        if (columns := getattr(texts, "column_names", getattr(texts, "columns", None))) is not None:
            texts = self._rows_of(texts, [str(name) for name in columns])
        return [self._fields_of(text, number) for number, text in enumerate(texts, start=1)]

    def _rows_of(self, table: Any, columns: list[str]) -> Iterable[Any]:
        """Return a table's texts, from the columns used in training or else from `text`."""
        chosen = [named(name, columns) for name in self.fields]
        if chosen == [None]:
            chosen = [named("text", columns)]
        if None in chosen:
            raise DissensusError(
                f"This model reads {listed(self.fields)}, and the table's columns are: "
                f"{listed(columns)}. Rename them, or give predict the texts themselves."
            )
        return zip(*(table[name] for name in chosen), strict=True)

    def _fields_of(self, text: Any, number: int) -> Text:
        is_several = isinstance(text, Iterable) and not isinstance(text, str | bytes | Mapping)
        fields = tuple(text) if is_several else (text,)
        if not all(isinstance(part, str) for part in fields):
            raise DissensusError(f"Text {number} is {text!r}, not a string.")
        if len(fields) != len(self.fields):
            example = ("…",) * len(self.fields) if len(self.fields) > 1 else "…"
            raise DissensusError(
                f"Text {number} has {progress.counted(len(fields), 'fields')}, and this model "
                f"reads {len(self.fields)}: {', '.join(self.fields)}. Use predict([{example!r}])."
            )
        if max(map(len, fields)) > MAX_TEXT_LENGTH:
            raise DissensusError(f"Text {number} is over {MAX_TEXT_LENGTH:,} characters. Split it.")
        return tuple(map(encodable, fields))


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
