"""run.json."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from dissensus.kinds.registry import task_from_json
from dissensus.kinds.task import Task

FORMAT = 1
TRAIN_SHARE = "data.train_share"  # in a run's settings, if it is below 1


class FoldSpread(BaseModel):
    each: list[float]
    mean: float
    sd: float


class HeadRecord(BaseModel):
    """A head on validation, at the epoch that was kept. With folds, each figure is their mean."""

    metric: str
    value: float | None = None  # None where validation has no label for it
    trivial: float | None = None  # of answers that ignore the text
    shuffled: float | None = None  # the best that its own answers score in a random order
    higher_is_better: bool = True
    loss: float | None = None
    stage: int = 1  # the last one that trained it


class RunRecord(BaseModel):
    """A field that is added gets a default, so that older records stay valid."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    status: Literal["running", "finished", "failed"] = "running"
    error: str | None = None

    name: str | None = None  # what reports call it
    task: str = ""
    model: str = ""
    data: str = ""
    source: str = ""  # the name of the user's file
    recipe: str = ""
    metric: str = ""
    sample: bool = False
    fingerprint: str = ""
    settings: dict[str, Any] = Field(default_factory=dict)  # all that decides the result

    metrics: dict[str, float] = Field(default_factory=dict)
    validation: dict[str, float] = Field(default_factory=dict)
    trivial: dict[str, float] = Field(default_factory=dict)  # the baseline's `metrics`
    heads: dict[str, HeadRecord] = Field(default_factory=dict)
    folds: FoldSpread | None = None
    warnings: list[str] = Field(default_factory=list)
    guesses: list[str] = Field(default_factory=list)  # what reading the data had to assume
    classes: list[str] = Field(default_factory=list)
    integer_ids: bool = False  # whether the ids were whole numbers in the source
    probabilities: bool = False
    counts: dict[str, int] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict)
    words: dict[str, list[dict[str, Any]]] | None = None

    started: float | None = None
    seconds: float = 0.0
    peak_memory_mb: int = 0
    versions: dict[str, str] = Field(default_factory=dict)

    def stored(self) -> dict[str, Any]:
        """What is absent is left out, but for a head's figures, which are null."""
        return self.model_dump(exclude_none=True) | self.model_dump(include={"heads"})

    def scored_task(self) -> Task:
        head = self.settings["heads"][self.task]
        return task_from_json(
            {**head, "name": self.task, "metric": self.metric, "classes": self.classes}
        )
