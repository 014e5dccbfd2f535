"""run.json."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from dissensus.kinds.registry import task_from_json
from dissensus.kinds.task import Task

FORMAT = 1


class FoldSpread(BaseModel):
    each: list[float]
    mean: float
    sd: float


class RunRecord(BaseModel):
    """A field that is added gets a default, so that older records stay valid."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    status: Literal["running", "finished", "failed"] = "running"
    error: str | None = None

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
    folds: FoldSpread | None = None
    warnings: list[str] = Field(default_factory=list)
    guesses: list[str] = Field(default_factory=list)  # what reading the data had to assume
    classes: list[str] = Field(default_factory=list)
    probabilities: bool = False
    counts: dict[str, int] = Field(default_factory=dict)
    details: dict[str, Any] = Field(default_factory=dict)
    words: dict[str, list[dict[str, Any]]] | None = None

    started: float | None = None
    seconds: float = 0.0
    peak_memory_mb: int = 0
    versions: dict[str, str] = Field(default_factory=dict)

    def scored_task(self) -> Task:
        head = self.settings["heads"][self.task]
        return task_from_json(
            {**head, "name": self.task, "metric": self.metric, "classes": self.classes}
        )
