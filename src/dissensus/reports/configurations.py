"""Grouping seeds into configurations, each named by what sets it apart."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dissensus.reports.results import Result
from dissensus.scoring.intervals import Interval, bootstrap, most_seeds

MOST_SHOWN = 3  # settings in a name


@dataclass(eq=False)
class Configuration:
    runs: list[Result]  # by seed
    resampled: np.ndarray  # the seeds' mean metric on each resample of the items
    name: str = ""

    @property
    def info(self) -> dict[str, Any]:
        return self.runs[0].info

    @property
    def stages(self) -> list[dict[str, Any]]:
        return self.info["settings"].get("stages", [])

    @property
    def is_baseline(self) -> bool:
        return not self.stages

    @property
    def is_single_task(self) -> bool:
        return self.stages == [{"main": self.info["task"], "aux": {}}]

    def adds_heads_to(self, other: "Configuration") -> bool:
        """Whether `other` is this configuration without its auxiliary heads."""
        bare = [{**stage, "aux": {}} for stage in self.stages]
        return self.rest == other.rest and self.stages != other.stages == bare

    @cached_property
    def rest(self) -> dict[str, Any]:
        """The settings other than the heads and their weights, by dotted key."""
        settings = self.runs[0].settings
        return _dotted({key: settings[key] for key in settings if key not in ("stages", "heads")})

    @cached_property
    def score(self) -> Interval:
        return Interval.of(float(np.mean([run.value for run in self.runs])), self.resampled)

    @property
    def seed_sd(self) -> float | None:
        return float(np.std([r.value for r in self.runs], ddof=1)) if len(self.runs) > 1 else None

    @property
    def fold_sd(self) -> float | None:
        return self.mean("folds", "sd")

    @property
    def validation(self) -> float:
        return float(np.mean([run.info["validation"][run.info["metric"]] for run in self.runs]))

    @property
    def seconds(self) -> float:
        return float(np.mean([run.info["seconds"] for run in self.runs]))

    @cached_property
    def right(self) -> np.ndarray:
        return most_seeds([run.right for run in self.runs])

    def mean(self, section: str, name: str) -> float | None:
        """Over the seeds, of a figure in run.json; None if they do not all have it."""
        found = [run.info.get(section, {}).get(name) for run in self.runs]
        return None if None in found else float(np.mean(found))


def configurations(results: Sequence[Result]) -> list[Configuration]:
    """From runs on the same items."""
    resampled = bootstrap(results[0].info["metric"], [result.tallies for result in results])
    rows: dict[str, list[int]] = {}
    for row in sorted(range(len(results)), key=lambda row: results[row].seed):
        rows.setdefault(json.dumps(results[row].settings, sort_keys=True), []).append(row)
    found = [
        Configuration([results[row] for row in own], resampled[own].mean(axis=0))
        for _, own in sorted(rows.items())
    ]
    names = [" ".join([_what_it_is(one), *distinctions(one, found)]) for one in found]
    repeats = Counter(names)
    for one, name in zip(found, names, strict=True):
        one.name = name if repeats[name] == 1 else f"{name} ({one.runs[0].folder.name[-8:]})"
    return found


def distinctions(one: Configuration, everyone: Sequence[Configuration]) -> list[str]:
    """The settings that vary among its model's runs. A recipe's name stands for its settings."""
    kin = [other for other in everyone if other.info["model"] == one.info["model"]]
    recipe = one.info["recipe"] if "training.epochs" in one.rest else None
    alike = [other for other in kin if recipe in (None, other.info["recipe"])]
    varied = [key for key in one.rest if _variety(alike, [key]) > 1]
    # Where many vary together, as in a named experiment, show those that tell the runs apart.
    shown = [
        key
        for place, key in enumerate(varied)
        if len(varied) <= MOST_SHOWN
        or _variety(alike, varied[: place + 1]) > _variety(alike, varied[:place])
    ]
    parts = [f"{key}={'auto' if one.rest[key] is None else one.rest[key]}" for key in shown]
    parts += [f"(+{len(varied) - len(shown)} more)"] * (shown != varied)
    return [f"recipe={recipe}"] * (len(alike) < len(kin)) + parts


def _variety(among: Sequence[Configuration], keys: Sequence[str]) -> int:
    """How many different values those settings take, together."""
    return len({json.dumps([one.rest.get(key) for key in keys]) for one in among})


def _what_it_is(one: Configuration) -> str:
    if one.is_baseline:
        return one.info["model"]
    if one.is_single_task:
        return "single-task"
    *earlier, last = one.stages
    parts = ["sequential"] if earlier else []
    blend = one.info["model"] == "blend"
    parts += ["blend"] * blend
    if not earlier and last["main"] != ("votes" if blend else one.info["task"]):
        parts.append(f"learn_from={last['main']}")
    if aux := last["aux"]:
        weights = [f"{weight:g}" for weight in aux.values()]
        parts += ["+".join(aux), f"λ={'/'.join(weights) if len(set(weights)) > 1 else weights[0]}"]
    return " ".join(parts)


def _dotted(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        flat.update(
            _dotted(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat
