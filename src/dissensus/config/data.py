"""The `data.*` keys: where the corpus is, and how to read it."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from dissensus.config.section import Section
from dissensus.errors import unknown

# Keys whose values are paths, names or labels. The command line takes them as they are typed.
FREE_TEXT = re.compile(r"data\.(path|annotators|question|language|labels|missing|columns\.\w+)")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


Names = Annotated[list[str], BeforeValidator(_as_list)]  # one name needs no brackets
Turns = bool | Literal["fields"]  # of a dialogue: the last, all joined, or a field for each


class Columns(Section):
    id: str | list[str] | None = None
    text: str | list[str] | None = None
    annotator: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | None = None
    gold: str | None = None
    votes: Names | None = None
    counts: Names | None = None
    choices: Names | None = None
    traits: Names | None = None


class DataSettings(Section):
    name: str = "votes"
    path: str | list[str] | None = None
    language: str = "auto"
    all_turns: Turns = False
    question: str | None = None
    columns: Columns = Columns()
    annotators: str | None = None
    labels: Names | None = None
    missing: Names = Field(default_factory=list)
    scale: Literal["nominal", "ordinal", "multilabel"] | None = None
    tolerance: int = Field(default=1, ge=0)
    train_share: float = Field(default=1.0, gt=0, le=1)

    def files(self) -> list[Path]:
        """The files and folders that these keys name."""
        paths = [self.path] if isinstance(self.path, str) else self.path or []
        return [Path(path).expanduser() for path in filter(None, [*paths, self.annotators])]

    @field_validator("all_turns", mode="wrap")
    @classmethod
    def _names_every_choice(cls, value: Any, check: Callable[[Any], Turns]) -> Turns:
        try:
            return check(value)
        except ValueError:
            raise unknown("data.all_turns", str(value), ["true", "false", "fields"]) from None
