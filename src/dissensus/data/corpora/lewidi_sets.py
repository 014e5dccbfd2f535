"""The sets of Learning With Disagreements, 2023 and 2025, and where their files are."""

import re
from dataclasses import dataclass
from pathlib import Path

from dissensus.data.annotations import ScaleName
from dissensus.errors import DissensusError

ADDRESS = (
    "https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/"
    "45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0"
)
SUMS = Path(__file__).with_name("lewidi_sums.txt")  # a file's name and its sum on each line
PARTS = {"train": "train", "dev": "validation", "test": "evaluation"}
TRAITS = "annotators_meta"
SARCASM, LIKENESS = tuple(map(str, range(1, 7))), tuple(map(str, range(-5, 6)))  # rating scales
NLI = ("contradiction", "entailment", "neutral")


@dataclass(frozen=True)
class LewidiSet:
    """One dataset of the shared task."""

    name: str  # as the organisers spell it
    year: int
    task: str  # the "annotation task" of its items
    fields: tuple[str, ...] = ("text",)
    labels: tuple[str, ...] = ("0", "1")
    scale: ScaleName = "nominal"

    @property
    def folder(self) -> str:
        return f"{self.name}_dataset" if self.year == 2023 else self.name

    def find(self, location: str | Path | None, part: str) -> Path | None:
        """Return one of the set's files from the user's folder or, with no folder, download it."""
        file = f"{self.name}_{part}.json"
        if location is None:
            from dissensus.data.corpora.download import fetch

            edition = {2023: "LeWiDi_2-2023", 2025: "LeWiDi_3-2025"}[self.year]
            sums = dict(line.split() for line in SUMS.read_text(encoding="utf-8").splitlines())
            return fetch(f"{ADDRESS}/{edition}/{self.folder}/{file}", sums[file], file)
        folder = Path(location).expanduser()
        return next((p for p in (folder / self.folder / file, folder / file) if p.is_file()), None)

    def require(self, location: str | Path | None, part: str) -> Path:
        if path := self.find(location, part):
            return path
        raise DissensusError(
            f"{location} has no {self.folder}/{self.name}_{part}.json. Give data.path the folder "
            f"that holds {self.folder}, or leave it out to download the set."
        )


SETS = {
    "hs_brexit": LewidiSet("HS-Brexit", 2023, "hate speech detection"),
    "armis": LewidiSet("ArMIS", 2023, "misogyny and sexism detection in Arabic tweets"),
    "convabuse": LewidiSet("ConvAbuse", 2023, "abusivness detection"),
    "md_agreement": LewidiSet("MD-Agreement", 2023, "offensiveness detection"),
    "csc": LewidiSet("CSC", 2025, "sarcasm detection", ("context", "response"), SARCASM, "ordinal"),
    "mp": LewidiSet("MP", 2025, "irony detection", ("post", "reply")),
    "paraphrase": LewidiSet(
        "Paraphrase", 2025, "paraphrase detection", ("Question1", "Question2"), LIKENESS, "ordinal"
    ),
    "varierr_nli": LewidiSet(
        "VariErrNLI",
        2025,
        "natural language inference",
        ("context", "statement"),
        NLI,
        "multilabel",
    ),
}


def set_of(source: object) -> LewidiSet | None:
    """Return the set that a file belongs to, by the task that its first item names."""
    if not (isinstance(source, Path) and source.suffix.lower() == ".json" and source.is_file()):
        return None
    with source.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(2**16)
    task = re.search(r'"annotation task":\s*"([^"]*)"', start)
    if not (task and re.match(r'\s*\{\s*"[^"]*":\s*\{', start)):
        return None
    return next((each for each in SETS.values() if each.task == task[1]), None)
