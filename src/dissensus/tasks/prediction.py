"""Predictions and explanations, as models return them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Word(NamedTuple):
    """The word `text[start:end]`, with its attribution: above 0 towards yes, below 0 towards no."""

    start: int
    end: int
    lean: Any  # a number, or one for each category


class MarkedSpan(NamedTuple):
    """A predicted span `text[start:end]`, with its label and probability."""

    start: int
    end: int
    label: str
    score: float


@dataclass(frozen=True)
class Prediction:
    """A decision and its score.

    | task             | predicted             | score                           |
    |------------------|-----------------------|---------------------------------|
    | yes or no        | 0 or 1                | a number; higher favours 1      |
    | several labels   | a list of 0 and 1     | a list of numbers               |
    | one of N classes | the class's name      | each class's probability (dict) |
    | multi-label soft | a list of names       | each label's share (dict)       |
    | perspectives     | a dict, by annotator  | a dict, by annotator            |
    | regression       | a number              | the same number                 |

    `also` holds the model's other answers by name, `words` the word scores of `constituents` or
    `g_minimum`, `spans` a span tagger's spans, and `text` the input.
    """

    predicted: Any
    score: Any
    also: Mapping[str, "Prediction"] = field(default_factory=dict, repr=False)
    words: Sequence[Word] = field(default=(), repr=False)
    spans: Sequence[MarkedSpan] = field(default=(), repr=False)
    text: str | tuple[str, ...] | None = field(default=None, repr=False, compare=False)


class Example(NamedTuple):
    """A training text that uses a word similar to the one being explained."""

    text: str
    start: int
    end: int
    cosine: float
    label: int
    votes: Mapping[str, int]


class Explanation(NamedTuple):
    """Each word's attribution for one binary decision, with training examples if available."""

    words: Sequence[Word]
    examples: Sequence[Sequence[Example]] = ()
