"""Name each configuration by the settings that distinguish it from the others."""

import json
from collections import Counter
from collections.abc import Sequence

from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.record import TRAIN_SHARE

MAX_SHOWN = 3  # settings in a name
DEFAULT_HEADS = {"blend": "votes", "probe": "annotators"}  # by model; left out of names


def give_names(everyone: Sequence[Configuration]) -> None:
    """Give each configuration a unique name, which is its `name=` if it has one."""
    names = [" ".join([_base_name(each), *varied_settings(each, everyone)]) for each in everyone]
    given = Counter(each.first_given("name") for each in everyone)
    for place, each in enumerate(everyone):
        if own := each.first_given("name"):  # a sweep gives one name to all its jobs
            names[place] = own if given[own] == 1 else f"{own}: {names[place]}"
    repeats = Counter(names)
    for each, name in zip(everyone, names, strict=True):
        each.name = name if repeats[name] == 1 else f"{name} ({each.runs[0].folder.name[-8:]})"


def varied_settings(configuration: Configuration, everyone: Sequence[Configuration]) -> list[str]:
    """Return `key=value` for each setting that varies among its model's configurations.

    Where recipes differ, a recipe's name replaces the settings that it contains.
    """
    record, rest = configuration.record, configuration.flat_settings
    same_model = [other for other in everyone if other.record.model == record.model]
    alike = [
        other for other in same_model if not other.stages or other.record.recipe == record.recipe
    ]
    varied = [key for key in rest if key not in ("data", TRAIN_SHARE) and _varies(alike, key)]
    if {"encoder.name", "probe.encoders"} & {*varied} and "encoder.revision" in varied:
        varied.remove("encoder.revision")
    # Where many vary together, as in a named experiment, show those that tell the runs apart.
    shown = [
        key
        for place, key in enumerate(varied)
        if len(varied) <= MAX_SHOWN
        or _variety(alike, varied[: place + 1]) > _variety(alike, varied[:place])
    ]
    parts = [f"recipe={record.recipe}"] if len(alike) < len(same_model) else []
    parts += [f"{key}={'auto' if rest[key] is None else rest[key]}" for key in shown]
    if shown != varied:
        parts.append(f"(+{len(varied) - len(shown)} more)")
    if _varies(everyone, TRAIN_SHARE):
        parts.append(f"{TRAIN_SHARE}={configuration.train_share:g}")
    if _varies(everyone, "data"):
        parts.append(f"data={_data_name(configuration, everyone)}")
    return parts


def _varies(among: Sequence[Configuration], key: str) -> bool:
    return (
        len({json.dumps(each.flat_settings[key]) for each in among if key in each.flat_settings})
        > 1
    )


def _variety(among: Sequence[Configuration], keys: Sequence[str]) -> int:
    """Count the distinct combinations of values that the settings `keys` take."""
    return len({json.dumps([each.flat_settings.get(key) for key in keys]) for each in among})


def _data_name(configuration: Configuration, everyone: Sequence[Configuration]) -> str:
    """Return its data file's name, or its fingerprint if other data has the same file name."""
    source, fingerprint = configuration.record.source, configuration.record.fingerprint
    namesakes = {other.record.fingerprint for other in everyone if other.record.source == source}
    return source if source and len(namesakes) == 1 else fingerprint[:8]


def _base_name(configuration: Configuration) -> str:
    """Describe its model and heads, such as "uncertainty+span λ=0.5"."""
    record = configuration.record
    if not configuration.stages:
        return record.model
    parts = [] if record.model == "multitask" else [record.model]
    if configuration.is_single_task:
        return " ".join(parts) or "single-task"
    *earlier, last = configuration.stages
    if earlier:
        parts.insert(0, "sequential")
    elif last["main"] != DEFAULT_HEADS.get(record.model, record.task):
        parts.append(f"learn_from={last['main']}")
    if aux := last["aux"]:
        weights = [f"{weight:g}" for weight in aux.values()]
        parts += ["+".join(aux), f"λ={'/'.join(weights) if len(set(weights)) > 1 else weights[0]}"]
    return " ".join(parts)
