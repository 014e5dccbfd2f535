"""`spans`: labelled spans of a text, predicted by token classification and scored by F1."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from statistics import fmean, median_low, mode
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import regex
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit

from dissensus.data.annotations import Annotations
from dissensus.data.corpus import Subset
from dissensus.data.inputs import Text, joined
from dissensus.data.spans import MARKED, UNLABELLED, LabelledSpan, judgements, runs
from dissensus.data.words import word_spans
from dissensus.errors import DissensusError
from dissensus.tasks.prediction import Explanation, MarkedSpan, Prediction, ScoredPrediction, Word
from dissensus.tasks.scoring.calibration import Calibration
from dissensus.tasks.scoring.metrics import Metric, Weighted, ratio
from dissensus.tasks.task import Task

THRESHOLDS = np.arange(1, 19) / 20
# Pairs of `relative` and `smoothing`. On validation, the second suits Toxic Spans' single words,
# and the third PCL's clauses. Nearby values do as well.
RULES = [(0.0, 0.0), (0.6, 0.0), (0.0, 4.0)]
F1_TOLERANCE = 0.002  # differences below this count as ties: about one text in five hundred
MIN_ADJACENT = 0.02  # begin tags are learnt if more than this share of spans follow a neighbour
_BETWEEN_WORDS = regex.compile(r"\w+|[^\w\s]+")

Marks = Sequence[Sequence[Any]]  # one item's spans, each as [start, end, label]


def character_counts(first: Marks, second: Marks, with_labels: bool = True) -> tuple[int, int]:
    """Return the F1's numerator and denominator: twice the shared characters, and all of both."""
    masks: dict[Any, list[int]] = defaultdict(lambda: [0, 0])  # by label: each side's bit mask
    for side, spans in enumerate((first, second)):
        for start, end, label in spans:
            masks[label if with_labels else None][side] |= (1 << int(end)) - (1 << int(start))
    shared = sum((a & b).bit_count() for a, b in masks.values())
    return 2 * shared, sum(a.bit_count() + b.bit_count() for a, b in masks.values())


def exact_counts(first: Marks, second: Marks) -> tuple[int, int]:
    """Return the numerator and denominator of the F1 over spans that match exactly."""
    a, b = set(map(tuple, first)), set(map(tuple, second))
    return 2 * len(a & b), len(a) + len(b)


def character_f1(first: Marks, second: Marks, with_labels: bool = False) -> float:
    """Return the character-level F1 of two sets of spans, which is 1 if both are empty."""
    above, below = character_counts(first, second, with_labels)
    return above / below if below else 1.0


def span_agreement(annotations: Annotations) -> float | None:
    """Return the F1 between two annotators' spans, averaged over all items and pairs."""
    pairs = [pair for marked in judgements(annotations) for pair in combinations(marked, 2)]
    return fmean(character_f1(*pair, with_labels=True) for pair in pairs) if pairs else None


def _micro_f1(label: str, counts: Callable[[Marks, Marks], tuple[int, int]]) -> Metric:
    def weighted(lines: Sequence[ScoredPrediction]) -> Weighted:
        above, below = np.reshape([counts(x.gold, x.predicted) for x in lines], (-1, 2)).T
        return lambda weights: ratio(weights @ above, weights @ below)

    return Metric(label, weighted, is_proportion=True)


SPAN_F1 = _micro_f1("span F1", character_counts)
EXACT_SPAN_F1 = _micro_f1("exact-match span F1", exact_counts)
# The metric of SemEval-2021 Task 5: each text's character F1, ignoring labels, averaged.
CHARACTER_F1 = Metric.mean("character F1", lambda line: character_f1(line.gold, line.predicted))


class WordScores(NamedTuple):
    """A tagger's probabilities for each word of one text."""

    words: list[tuple[int, int]]
    probabilities: np.ndarray  # (words, labels)
    begins: np.ndarray | None = None  # (words, labels): the probability that a span begins there


@dataclass(frozen=True)
class Spans(Task):
    kind = "spans"
    metrics: ClassVar = {
        "span_f1": SPAN_F1,
        "character_f1": CHARACTER_F1,
        "exact_span_f1": EXACT_SPAN_F1,
    }
    tags_tokens = True

    threshold: float = 0.5
    relative: float = 0.0  # a word also needs this share of the highest probability in its text
    smoothing: float = 0.0  # the SD, in words, of a Gaussian filter over the probabilities
    # The main task also tags numbers, punctuation, and text beyond the encoder's maximum length.
    tags_all: bool = False
    tags_begins: bool = False  # whether it also predicts where spans begin, as BIO tagging does

    def read(self, value: Any) -> Marks:
        if not (isinstance(value, list) and all(isinstance(span, Mapping) for span in value)):
            raise DissensusError(
                f'The head {self.name} needs marked spans, and "{self.column}" has none. '
                f"Use heads.{self.name}.column={MARKED}, with data.columns.spans or data.spans."
            )
        return [[span["start"], span["end"], span["label"]] for span in value]

    def renamed(self, value: Any, rename: Callable[[Any], str]) -> list[dict[str, Any]]:
        """Rename the spans' labels. A tagger with a single label gives that to every span."""
        label_of = rename if self.width > 1 else lambda _: self.classes[0]
        marks = self.read(value)
        return [LabelledSpan(start, end, label_of(label))._asdict() for start, end, label in marks]

    def prepared(self, train: Subset, whole: Subset) -> Self:
        """Take the labels from the whole corpus, so that every fold has the same ones."""
        labels = {label for marks in self.gold(whole) for _, _, label in marks or ()}
        classes = self.classes or sorted(labels) or [UNLABELLED]
        marked = list(zip(self.gold(train), self.texts(train), strict=True))
        adjacent = sum(_count_adjacent(marks, joined(text)) for marks, text in marked if marks)
        total = sum(len(marks) for marks, _ in marked if marks)
        tags_begins = self.module is None and adjacent > MIN_ADJACENT * total
        return replace(self, classes=classes, tags_begins=tags_begins)

    def classes_of(self, label: Marks) -> set[str]:
        return {name for _, _, name in label}

    @property
    def token_width(self) -> int:
        """The number of logits for a token: one for each label, doubled with begin tags."""
        return self.width * (1 + self.tags_begins)

    def as_main(self) -> Self:
        return replace(self, tags_all=True)

    def targets(self, labels: Sequence[Marks | None]) -> np.ndarray:
        """Return (items, most spans, 3): each span's start, end and class, padded with zeros."""
        rows = np.zeros((len(labels), max((len(marks or ()) for marks in labels), default=0), 3))
        for row, marks in zip(rows, labels, strict=True):
            for place, (start, end, label) in enumerate(marks or ()):
                row[place] = start, end, self.classes.index(label)
        return rows

    def word_scores(self, text: Text, windows: Sequence[np.ndarray]) -> WordScores:
        """Average token probabilities by word. A token's row holds its logits, start and end."""
        whole, split = joined(text), _words_and_symbols if self.tags_all else word_spans
        words = np.array(split(whole), int).reshape(-1, 2)
        words = words[words[:, 0] < max(rows[:, -1].max() for rows in windows)]  # not truncated
        totals, tokens = np.zeros((2, 2, len(words), self.token_width))
        for rows in windows:
            starts, ends = rows[:, -2], rows[:, -1]
            first = starts[ends > 0].min(initial=len(whole))
            near = np.flatnonzero((words[:, 1] > first) & (words[:, 0] < ends.max()))
            overlaps = (words[near, :1] < ends) & (starts < words[near, 1:])
            # Both are shaped (words, tokens): all of a word's tokens, and only its first.
            pooled = np.stack([overlaps, overlaps & (starts <= words[near, :1])])
            totals[:, near] += pooled @ expit(rows[:, :-2])
            tokens[:, near] += pooled.sum(axis=2, keepdims=True)
        of_all, of_first = ratio(totals, tokens)
        begins = of_first[:, self.width :] if self.tags_begins else None
        return WordScores([*map(tuple, words.tolist())], of_all[:, : self.width], begins)

    def _smoothed(self, scored: WordScores) -> WordScores:
        if not (self.smoothing and scored.words):
            return scored
        smooth = gaussian_filter1d(scored.probabilities, self.smoothing, axis=0, mode="nearest")
        return scored._replace(probabilities=smooth)

    def spans(self, scored: WordScores) -> list[MarkedSpan]:
        """Return each run of words above the threshold, for each label, in order of position."""
        scored = self._smoothed(scored)
        threshold = max(self.threshold, self.relative * scored.probabilities.max(initial=0))
        found, is_marked = [], scored.probabilities > threshold
        for number in np.flatnonzero(is_marked.any(axis=0)):
            begins = None if scored.begins is None else scored.begins[:, number] > 0.5
            for first, after in runs(is_marked[:, number], begins):
                start, end = scored.words[first][0], scored.words[after - 1][1]
                score = float(scored.probabilities[first:after, number].mean())
                found.append(MarkedSpan(start, end, self.classes[number], score))
        return sorted(found)

    def predictions(self, outputs: np.ndarray, calibration: Calibration) -> list[Prediction]:
        """Return empty predictions, since text-level outputs have no spans. See `marking`."""
        return [Prediction([], [])] * len(outputs)

    def marking(self, prediction: Prediction, spans: Sequence[MarkedSpan]) -> Prediction:
        """Add spans to a prediction: as its answer for the main task, otherwise under `also`."""
        own = Prediction([list(span[:3]) for span in spans], [span.score for span in spans])
        if self.tags_all:
            return replace(prediction, predicted=own.predicted, score=own.score, spans=spans)
        return replace(prediction, also={**prediction.also, self.name: own}, spans=spans)

    def line(self, gold: Marks | None, spans: Sequence[MarkedSpan]) -> ScoredPrediction:
        return ScoredPrediction(gold, [list(s[:3]) for s in spans], [s.score for s in spans])

    def tuned(self, scored: Sequence[WordScores], gold: Sequence[Marks | None]) -> Self:
        """Return a copy with the threshold and decoding rule that score best on these items."""
        labelled = [pair for pair in zip(gold, scored, strict=True) if pair[0] is not None]
        if not any(marks for marks, _ in labelled):
            return self
        values = {}
        for relative, smoothing in RULES if self.tags_all else RULES[:1]:
            smoother = replace(self, smoothing=smoothing)
            smooth = [(marks, smoother._smoothed(words)) for marks, words in labelled]
            for threshold in THRESHOLDS.tolist():
                task = replace(self, threshold=threshold, relative=relative, smoothing=0)
                lines = [task.line(marks, task.spans(words)) for marks, words in smooth]
                values[threshold, relative, smoothing] = task.headline(lines)
        threshold, relative, smoothing = best = max(values, key=values.__getitem__)
        if relative:  # low thresholds then tie, but would mark a word in every text
            tied = (rule for rule in values if values[rule] >= values[best] - F1_TOLERANCE)
            threshold = max(rule[0] for rule in tied if rule[1:] == best[1:])
        return replace(self, threshold=threshold, relative=relative, smoothing=smoothing)

    def constant(self, train: Sequence[Marks]) -> Prediction:
        """Return the better of two constants: no span, or one up to the median end of a span."""
        answers = [Prediction([], [])]
        if marked := [span for marks in train for span in marks]:
            _, ends, labels = zip(*marked, strict=True)
            answers.insert(0, Prediction([[0, median_low(ends), mode(labels)]], [1.0]))

        def on_train(answer: Prediction) -> float:
            return self.headline([ScoredPrediction(g, answer.predicted, None) for g in train])

        return max(answers, key=on_train)

    def rank(self, prediction: Prediction) -> float:
        return max(prediction.score, default=0.0)

    def evaluate(self, lines: Sequence[ScoredPrediction]) -> dict[str, float]:
        """Return the metrics, without those that compare labels if the gold labels are unknown."""
        figures = super().evaluate(lines)
        labels = {label for line in lines for _, _, label in line.gold or ()}
        if self.classes and labels.difference(self.classes):
            return {name: figures[name] for name in (self.metric, "character_f1")}
        return figures

    def gold_key(self, label: Marks) -> set[tuple[int, int]]:
        """Return the spans' positions alone, since a tagger with one label renames gold spans."""
        return {(start, end) for start, end, _ in label}

    def is_right(self, line: ScoredPrediction) -> bool:
        """Return whether the character F1 is at least 0.5. Exact matches are rare."""
        return CHARACTER_F1([line]) >= 0.5

    def decisions(self, prediction: Prediction) -> list[tuple[int, float]]:
        scores = [[s.score for s in prediction.spans if s.label == name] for name in self.classes]
        return [(bool(own), max(own, default=0.0)) for own in scores]

    def explanation(self, prediction: Prediction, label: int | None) -> Explanation:
        """Return the predicted spans as attributions. Overlapping spans take the higher score."""
        spans = [s for s in prediction.spans if label is None or s.label == self.classes[label]]
        scores = np.zeros(max((span.end for span in spans), default=0))
        for span in sorted(spans, key=lambda span: span.score):
            scores[span.start : span.end] = span.score
        edges = pairwise(np.flatnonzero(np.diff(scores, prepend=0, append=0)).tolist())
        return Explanation([Word(a, b, float(scores[a])) for a, b in edges if scores[a]])

    def sides(self, label: int | None) -> tuple[str, str]:
        return ("not marked", "marked") if label is None else super().sides(label)


def _count_adjacent(marks: Marks, text: str) -> int:
    """Count the spans that follow another of the same label with only whitespace between them."""
    ordered = sorted({(label, start, end) for start, end, label in marks})
    return sum(
        label == next_label and end <= start and not text[end:start].strip()
        for (label, _, end), (next_label, start, _) in pairwise(ordered)
    )


def _words_and_symbols(text: str) -> list[tuple[int, int]]:
    """Return the spans of a text's words, and of the numbers and punctuation between them."""
    words = word_spans(text)
    gaps = zip([0, *(end for _, end in words)], [*(s for s, _ in words), len(text)], strict=True)
    others = [piece.span() for gap in gaps for piece in _BETWEEN_WORDS.finditer(text, *gap)]
    return sorted(words + others)
