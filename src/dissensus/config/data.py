"""The `data.*` keys: where the corpus is, and how to read it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_serializer

from dissensus.config.section import Section
from dissensus.errors import unknown

# Keys whose values are paths, names or labels. The command line takes them as they are typed.
FREE_TEXT = re.compile(
    r"data\.(path|spans|annotators|machines|question|language|labels|missing|(columns|splits)\.\w+)"
)


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]  # one name needs no brackets
Turns = bool | Literal["fields"]  # of a dialogue: the last, all joined, or a field for each


class Columns(Section):
    id: str | list[str] | None = None  # the item's id; several columns form one id
    text: str | list[str] | None = None  # one column, or one for each field
    annotator: str | list[str] | None = None  # who voted; `null` makes the votes anonymous
    label: str | None = None  # the column of votes; `none` for a table without votes
    split: str | None = None  # train, validation (dev) or test; `null` to read none
    group: str | None = None  # items that share its value stay in one split
    gold: str | None = None  # known answers, used only to judge annotators
    votes: Names | None = None  # a column for each annotator or seat, or one that lists votes
    counts: Names | None = None  # a column for each class's number of votes, or one that maps them
    choices: Names | None = None  # a column for each box that can be ticked
    items: Names | None = None  # a column for each item, or the one that lists a record's items
    spans: str | None = None  # the spans that the row's annotator marked, or an export's question
    traits: Names | None = None  # attributes of annotators

    @field_validator("annotator", "split", mode="before")
    @classmethod
    def _null_is_no_column(cls, value: Any) -> Any:
        """Store `null` as "", since None means that the column is found by its usual name."""
        return value or ""

    @model_serializer(mode="wrap")
    def _only_those_given(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """Omit the unset roles from a dump, where they would be read back as `null`."""
        unset = [role for role in ("annotator", "split") if getattr(self, role) is None]
        return {role: names for role, names in dump(self).items() if role not in unset}


class Splits(Section):
    train: Names = Field(default_factory=list)  # your own names for the train split
    validation: Names = Field(default_factory=list)  # your own names for the validation split
    test: Names = Field(default_factory=list)  # your own names for the test split


class DataSettings(Section):
    name: str = "votes"  # `data=NAME` for short: a bundled corpus's reader, or `votes` for your own
    path: str | list[str] | None = None  # files or a folder; without it, a sample or a download
    language: str = "auto"  # such as `en`; it picks the recipe's encoder
    all_turns: Turns = False  # ConvAbuse: `true` joins the four turns, `fields` keeps them apart
    question: str | None = None  # which of an export's questions to read
    columns: Columns = Columns()
    splits: Splits = Splits()
    spans: str | None = None  # a table with a row for each marked span
    annotators: str | None = None  # a table with a row for each annotator
    machines: Names | None = None  # annotators that are models; a name may hold `*`
    labels: Names | None = None  # every label; on an ordinal scale, from low to high
    missing: Names = Field(default_factory=list)  # labels that mean no vote
    # the kind of label; by default it is inferred from the votes
    scale: Literal["nominal", "ordinal", "multilabel"] | None = None
    tolerance: int = Field(default=1, ge=0)  # the steps by which ratings may differ and still agree
    # learn from this share of train; the same items for every model and seed
    train_share: float = Field(default=1.0, gt=0, le=1)

    def with_columns(self, **keys: Any) -> Self:
        """Return a copy with other values for some of the `data.columns` keys."""
        return self.model_copy(update={"columns": self.columns.model_copy(update=keys)})

    def files(self) -> list[Path]:
        """Return the files and folders that these keys name."""
        paths = [self.path] if isinstance(self.path, str) else self.path or []
        beside = self.annotators, self.spans
        return [Path(path).expanduser() for path in filter(None, [*paths, *beside])]

    @field_validator("all_turns", mode="wrap")
    @classmethod
    def _names_every_choice(cls, value: Any, check: Callable[[Any], Turns]) -> Turns:
        try:
            return check(value)
        except ValueError:
            raise unknown("data.all_turns", str(value), ["true", "false", "fields"]) from None
