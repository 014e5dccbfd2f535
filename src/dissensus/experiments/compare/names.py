"""Name each configuration by the settings that distinguish it from the others."""

from collections import Counter
from collections.abc import Sequence

from dissensus.experiments.compare.configurations import Configuration
from dissensus.experiments.record import TRAIN_SHARE

MAX_SHOWN = 3  # settings in a name
DEFAULT_HEADS = {"blend": "votes", "probe": "annotators"}  # by model; left out of names


def give_names(everyone: Sequence[Configuration]) -> None:
    """Give each configuration a description and a unique name, which is its `name=` if possible."""
    given = [next(filter(None, (run.record.name for run in each.runs)), "") for each in everyone]
    for each, own in zip(everyone, given, strict=True):
        each.description = _model_and_heads(each) | _varied_settings(each, everyone)
        each.name = described(each)
        if own:  # a sweep gives one name to all its jobs
            each.name = own if given.count(own) == 1 else f"{own}: {each.name}"
    repeats = Counter(each.name for each in everyone)
    for each in everyone:
        if repeats[each.name] > 1:
            each.name += f" ({each.runs[0].folder.name[-8:]})"


def described(configuration: Configuration, *omitted: str) -> str:
    """Return a configuration's description without some parts, such as `heads` or `weights`."""
    parts = configuration.description.items()
    return " ".join(text for part, text in parts if text and part not in omitted)


def _model_and_heads(configuration: Configuration) -> dict[str, str]:
    """Return the parts of a name such as "span λ=0.5" that describe the model and its heads."""
    model, stages = configuration.record.model, configuration.stages
    parts = {"stages": "sequential" * (len(stages) > 1), "model": model * (model != "multitask")}
    if configuration.is_single_task:
        return parts | {"heads": "single-task" * (model == "multitask")}
    if len(stages) == 1 and stages[0]["main"] != DEFAULT_HEADS.get(model, configuration.task.name):
        parts["main"] = f"learn_from={stages[0]['main']}"
    if aux := stages and stages[-1]["aux"]:
        weights = [f"{weight:g}" for weight in aux.values()]
        parts["heads"] = "+".join(aux)
        parts["weights"] = f"λ={'/'.join(weights) if len(set(weights)) > 1 else weights[0]}"
    return parts


def _varied_settings(own: Configuration, everyone: Sequence[Configuration]) -> dict[str, str]:
    """Return `key=value` for each setting that varies among the configurations of its model.

    Where recipes differ, a recipe's name replaces the settings that it contains.
    """
    record, settings = own.record, own.settings
    same_model = [other for other in everyone if other.record.model == record.model]
    alike = [c for c in same_model if not c.stages or c.record.recipe == record.recipe]
    parts = {"recipe": f"recipe={record.recipe}" * (len(alike) < len(same_model))}
    varied = [k for k in settings if k not in ("data", TRAIN_SHARE) and _varies(k, own, alike)]
    if {"encoder.name", "probe.encoders"} & {*varied} and "encoder.revision" in varied:
        varied.remove("encoder.revision")
    for key in varied:  # of many that vary together, show only those that tell the runs apart
        if len(varied) <= MAX_SHOWN or _varies(key, own, alike):
            parts[key] = f"{key}={'auto' if settings[key] is None else settings[key]}"
        alike = [other for other in alike if other.settings.get(key) == settings[key]]
    if hidden := len({*varied} - parts.keys()):
        parts["hidden"] = f"(+{hidden} more)"
    if _varies(TRAIN_SHARE, own, everyone):
        parts["share"] = f"{TRAIN_SHARE}={own.train_share:g}"
    if _varies("data", own, everyone):
        namesakes = [other for other in everyone if other.record.source == record.source]
        is_unique = record.source and not _varies("data", own, namesakes)
        parts["data"] = f"data={record.source if is_unique else record.fingerprint[:8]}"
    return parts


def _varies(key: str, own: Configuration, among: Sequence[Configuration]) -> bool:
    """Return whether a setting differs in another configuration, or is unset in a similar one."""
    peers = (c for c in among if key in c.settings or c.head_names == own.head_names)
    return any(key not in c.settings or c.settings[key] != own.settings[key] for c in peers)
