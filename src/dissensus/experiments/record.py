"""run.json."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task

FORMAT = 2  # since 2, lines hold the items' columns, and the trivial baseline suits the metric
TRAIN_SHARE = "data.train_share"  # in a run's settings, if it is below 1
TRAINED_ON = "trained_on"  # in the settings of a run that `evaluate` wrote


class FoldSpread(BaseModel):
    each: list[float]
    mean: float
    sd: float


class HeadRecord(BaseModel):
    """A head on validation, at the epoch that was kept. With folds, each figure is their mean."""

    metric: str  # its own headline
    value: float | None = None  # of that metric; null where validation has no label for the head
    evaluation: float | None = None  # the same on evaluation; null if that has no label for it
    trivial: float | None = None  # that of answers which ignore the text
    shuffled: float | None = None  # the best of 19 shuffles of its own answers
    higher_is_better: bool = True  # of the metric
    loss: float | None = None  # without λ
    stage: int = 1  # the last one that trained it


class RunRecord(BaseModel):
    """A field that is added gets a default, so that older records stay valid."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT  # of this file
    status: Literal["running", "finished", "failed"] = "running"  # a killed run stays `running`
    error: str | None = None  # why it failed

    name: str | None = None  # from `name=`
    task: str = ""  # the head that is scored
    model: str = ""  # such as `multitask`
    data: str = ""  # the corpus
    source: str = ""  # the name of your file
    recipe: str = ""  # such as `base`
    metric: str = ""  # the headline's name
    published: float | None = None  # a paper's figure for the headline metric, from `published=`
    sample: bool = False  # whether the data is a bundled sample
    fingerprint: str = ""  # a digest of the data's content
    settings: dict[str, Any] = Field(default_factory=dict)  # all that decides the result

    metrics: dict[str, float] = Field(default_factory=dict)  # on evaluation
    validation: dict[str, float] = Field(default_factory=dict)  # the same on validation
    trivial: dict[str, float] = Field(default_factory=dict)  # the trivial baseline's `metrics`
    heads: dict[str, HeadRecord] = Field(default_factory=dict)  # each head on validation
    folds: FoldSpread | None = None  # the headline in `each` fold, its `mean` and `sd`
    warnings: list[str] = Field(default_factory=list)  # what makes the figures less safe
    guesses: list[str] = Field(default_factory=list)  # what reading the data had to assume
    classes: list[str] = Field(default_factory=list)  # the task's
    task_state: dict[str, Any] = Field(default_factory=dict)  # the task, as in model.json
    integer_ids: bool = False  # whether the ids were whole numbers in the source
    probabilities: bool = False  # whether the scores read as probabilities
    counts: dict[str, int] = Field(default_factory=dict)  # of items and votes, and of each split
    details: dict[str, Any] = Field(default_factory=dict)  # what the fit chose, such as thresholds
    words: dict[str, list[dict[str, Any]]] | None = None  # a scorer's most leaning words

    started: float | None = None  # as a Unix time
    seconds: float = 0.0  # of training and evaluating
    peak_memory_mb: int = 0  # of the process
    versions: dict[str, str] = Field(default_factory=dict)  # of the libraries

    def stored(self) -> dict[str, Any]:
        """What is absent is left out, but for a head's figures, which are null."""
        return self.model_dump(exclude_none=True) | self.model_dump(include={"heads"})

    def scored_task(self) -> Task:
        head = self.settings["heads"][self.task]
        return task_from_json(
            self.task_state
            | {**head, "name": self.task, "metric": self.metric, "classes": self.classes}
        )
