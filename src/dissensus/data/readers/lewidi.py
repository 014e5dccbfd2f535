"""The four sets of Learning With Disagreements (SemEval-2023 Task 11)."""

import json
from pathlib import Path
from typing import Any

from dissensus.config.data import DataSettings
from dissensus.data.annotations import Annotations, Item
from dissensus.data.corpus import Corpus
from dissensus.data.tables.text import read_json_file
from dissensus.errors import DissensusError

NAMES = {
    "hs_brexit": "HS-Brexit",
    "armis": "ArMIS",
    "convabuse": "ConvAbuse",
    "md_agreement": "MD-Agreement",
}
PARTS = {"train": "train", "dev": "validation", "test": "evaluation"}
TURNS = ("prev_agent", "prev_user", "agent", "user")
LABELS = {"0": "0", "1": "1"}
ABUSE_LABELS = {"1": "0", "0": "0", "-1": "1", "-2": "1", "-3": "1"}  # below zero is abusive

ADDRESS = (
    "https://raw.githubusercontent.com/Le-Wi-Di/le-wi-di.github.io/"
    "45d7b06e4c36b59472d6bdf9281f7f1e395eb0e0/LeWiDi_2-2023"
)
SHA256 = {
    "ArMIS_dev": "482112222496c64a704ea22f710bf184196beee848f5109406e3ca6196502526",
    "ArMIS_test": "95498bb854fe476ee33a88cfecb3b05f26e0e1baef6c1083072a56b61586c06a",
    "ArMIS_train": "549dcd92484fa916e4b8076476fba451cda09b8dca0ba501e70cf5a72c1397f7",
    "ConvAbuse_dev": "d95f9e740b07076e070ed47a8e010894d7cdbacb3246c89a000c26a17c61a04e",
    "ConvAbuse_test": "4a88c6cf2530eb3610bd1e9e7291916ad7fdaedc01dca4e68bcc3e846310afd9",
    "ConvAbuse_train": "f68d9c1e234afaf7e582103daac4e0f362da6418be3ff38e6cce76cfa3b674fc",
    "HS-Brexit_dev": "77c17f95985cbb6db47ffcda637e717a9074f2660e15b5c0c1f9006f50da60a7",
    "HS-Brexit_test": "24e5e1615818ff6e3b96e50245cfe10636ef8ec0ea51f2c2a60acb68858fd195",
    "HS-Brexit_train": "d204d83c7b1a73f037b3aff36aac61357c08a96f96292a37ac7655eb562d81fb",
    "MD-Agreement_dev": "b42b6b54015589504de259241e14c17ff605baab4eb146effcb17a95fbfd69f5",
    "MD-Agreement_test": "a30f185ece8bc99a45ce50e0311593ee1a6882a816c93f6915cabd368f3fad53",
    "MD-Agreement_train": "0b100595f7d10fd9b4624c647af2888597472b2dea90643dc788278714f57a6d",
}


def read(data: DataSettings) -> Corpus:
    items: list[Item] = []
    table: list[tuple[int, str, str]] = []
    for part, split in PARTS.items():
        path = _locate(data.path, NAMES[data.name], part)
        entries = read_json_file(path)
        if not isinstance(entries, dict):
            raise DissensusError(f"{path} is no LeWiDi file. For your own votes, use data=votes.")
        for id_, entry in entries.items():
            try:
                text, votes = _text(entry["text"], data), _votes(entry, data)
                hard_label = LABELS.get(str(entry.get("hard_label")))
            except (KeyError, ValueError, TypeError, AttributeError) as error:
                problem = f"{error} is missing" if isinstance(error, KeyError) else error
                raise DissensusError(
                    f"{path}, item {id_}: {problem}. Mend it, or get the file again."
                ) from None
            table += [(len(items), *vote) for vote in votes]
            items.append(Item(id_, f"{part}/{id_}", (text,), split, "", _extras(entry), hard_label))
        if not entries:
            raise DissensusError(f"{path} has no items, so the {split} split would be empty.")
    return Corpus.of(data.name, Annotations.of(items, table))


def _locate(location: str | None, name: str, part: str) -> Path:
    file = f"{name}_{part}.json"
    if location is None:
        from dissensus.data.readers.download import fetch

        return fetch(f"{ADDRESS}/{name}_dataset/{file}", SHA256[f"{name}_{part}"], file)
    folder = Path(location).expanduser()
    for path in (folder / f"{name}_dataset" / file, folder / file):
        if path.is_file():
            return path
    raise DissensusError(
        f"{folder} has no {name}_dataset/{file}. Give data.path the folder that holds "
        f"{name}_dataset, or leave it out to download the set."
    )


def _text(text: str, data: DataSettings) -> str:
    if not isinstance(text, str):
        raise TypeError("its text is not a string")
    if data.name != "convabuse":
        return text
    turns = json.loads(text)
    return " ".join(str(turns[turn]) for turn in (TURNS if data.all_turns else TURNS[-1:]))


def _votes(entry: dict[str, Any], data: DataSettings) -> list[tuple[str, str]]:
    valid = ABUSE_LABELS if data.name == "convabuse" else LABELS
    annotators, labels = (
        [one.strip() for one in entry[name].split(",")] for name in ("annotators", "annotations")
    )
    if len(annotators) != len(labels):
        raise ValueError(f"it has {len(labels)} annotations by {len(annotators)} annotators")
    if bad := set(labels) - set(valid):
        raise ValueError(f'the vote "{bad.pop()}" is none of {", ".join(valid)}')
    return [(annotator, valid[label]) for annotator, label in zip(annotators, labels, strict=True)]


def _extras(entry: dict[str, Any]) -> dict[str, str]:
    other = entry.get("other_info") or {}
    return {name: other[name] for name in ("domain", "bot") if name in other}
