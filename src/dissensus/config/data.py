"""The `data.*` keys: where the corpus is, and how to read it."""

import re

from dissensus.config.section import Section

# Keys whose values are paths, names or labels. The command line takes them as they are typed.
FREE_TEXT = re.compile(r"data\.(path|question|language|columns\.\w+)")


class Columns(Section):
    id: str | None = None
    text: str | None = None
    annotator: str | None = None
    label: str | None = None
    split: str | None = None
    group: str | None = None
    votes: list[str] | None = None


class DataSettings(Section):
    name: str = "votes"
    path: str | None = None
    language: str = "auto"
    all_turns: bool = False
    question: str | None = None
    columns: Columns = Columns()
