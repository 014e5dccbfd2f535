"""The schema of run.json. The comments on its fields are copied into the reference docs."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from dissensus.tasks.registry import task_from_json
from dissensus.tasks.task import Task

FORMAT = 2  # 2 added the items' columns to predictions, and a trivial baseline for each metric
TRAIN_SHARE = "data.train_share"  # a key of `settings`, present only if the share is below 1
TRAINED_ON = "trained_on"  # a key of `settings`, present only in a run written by `evaluate`
UNSEEN = "unseen_texts"  # the prefix of the score on texts that the model was not trained on


class HeadRecord(BaseModel):
    """A head's scores at the best epoch. With folds, each is pooled or averaged over them."""

    metric: str  # the name of the head's own metric
    value: float | None = None  # that metric on validation; null if there are no labels for it
    evaluation: float | None = None  # that metric on evaluation; null if there are no labels
    trivial: float | None = None  # the best constant prediction's score on validation
    shuffled: float | None = None  # the best validation score of 19 shuffles of its predictions
    higher_is_better: bool = True  # the metric's direction
    loss: float | None = None  # the validation loss, without λ
    stage: int = 1  # the last training stage that included the head


class RunRecord(BaseModel):
    """A run's settings, status and scores. Every field has a default, so older files stay valid."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT  # the version of this file's format
    status: Literal["running", "finished", "failed"] = "running"  # a killed run stays `running`
    error: str | None = None  # why the run failed

    name: str | None = None  # what reports call the run, from `name=`
    task: str = ""  # the head that is scored
    model: str = ""  # the model, such as `multitask`
    data: str = ""  # the corpus's name
    source: str = ""  # the name of your file
    recipe: str = ""  # the recipe, such as `large`
    metric: str = ""  # the name of the headline metric
    published: float | None = None  # a paper's figure for the headline metric, from `published=`
    sample: bool = False  # whether the data is a bundled sample
    fingerprint: str = ""  # a digest of the data's content
    settings: dict[str, Any] = Field(default_factory=dict)  # the settings that affect the result

    metrics: dict[str, float] = Field(default_factory=dict)  # the scores on evaluation
    validation: dict[str, float] = Field(default_factory=dict)  # the scores on validation
    trivial: dict[str, float] = Field(default_factory=dict)  # the trivial baseline's scores
    heads: dict[str, HeadRecord] = Field(default_factory=dict)  # each head's scores
    folds: dict[str, Any] | None = None  # the headline metric in `each` fold, its `mean` and `sd`
    warnings: list[str] = Field(default_factory=list)  # reasons to doubt the scores
    guesses: list[str] = Field(default_factory=list)  # assumptions made in reading the data
    classes: list[str] = Field(default_factory=list)  # the task's labels
    task_state: dict[str, Any] = Field(default_factory=dict)  # the task, as in model.json
    integer_ids: bool = False  # whether the ids were whole numbers in the source
    probabilities: bool = False  # whether the predicted scores are probabilities
    counts: dict[str, int] = Field(default_factory=dict)  # items and votes, and split sizes
    details: dict[str, Any] = Field(default_factory=dict)  # fitted values, such as thresholds
    words: dict[str, list[dict[str, Any]]] | None = None  # a scorer's most indicative words

    started: float | None = None  # when training began, as a Unix time
    seconds: float = 0.0  # the time spent training and evaluating
    peak_memory_mb: int = 0  # the process's peak resident memory
    versions: dict[str, str] = Field(default_factory=dict)  # the main libraries' versions

    def stored(self) -> dict[str, Any]:
        """Return the JSON to write. Fields that are None are omitted, except within `heads`."""
        return self.model_dump(exclude_none=True) | self.model_dump(include={"heads"})

    def item_id(self, stored: str) -> int | str:
        """Return an id with the type that it had in the source. A span's id is always text."""
        return int(stored) if self.integer_ids and stored.removeprefix("-").isdigit() else stored

    def scored_task(self) -> Task:
        """Rebuild the task that the run was evaluated on."""
        head = self.settings["heads"][self.task]
        return task_from_json(
            self.task_state
            | {**head, "name": self.task, "metric": self.metric, "classes": self.classes}
        )
