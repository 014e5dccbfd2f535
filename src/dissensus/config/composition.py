"""From the YAML files and the user's keys to checked settings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dissensus.config.arguments import parse_arguments
from dissensus.config.data import DataSettings
from dissensus.config.groups import GROUPS, ConfigFiles, corpus_of_task
from dissensus.config.schema import Settings
from dissensus.config.validation import validated
from dissensus.errors import DissensusError

ONE_JOB = "_one_job"  # marks the keys of one of an experiment's jobs


def load_settings(arguments: Sequence[str] = ()) -> Settings:
    """The settings of one run, from KEY=VALUE arguments."""
    [keys] = parse_arguments(arguments).jobs
    return compose_settings(keys)


def compose_settings(keys: Mapping[str, Any], config_dir: Path | None = None) -> Settings:
    """`keys` are dotted, or nested as dictionaries. They win over the files that they pick."""
    given = nested(keys)
    tree = _defaults(given, ConfigFiles(config_dir))
    experiment = given.pop("experiment", None)
    if (jobs := tree.pop("jobs", None)) and not given.pop(ONE_JOB, False):
        raise DissensusError(
            f"That experiment is a sweep of {len(jobs)} jobs. "
            f"Run it with: dissensus train -m experiment={experiment}"
        )
    if "layers" in _section(given, "encoder"):  # so that null means all of them
        tree["encoder"]["default_layers"] = None
    _merge(tree, given)
    _untie_redefined(_section(tree, "heads"))
    _suit_the_votes(_section(tree, "heads"), _section(tree, "views"))
    settings = validated(Settings, tree)
    for view in settings.views.values():
        ConfigFiles().check("data", view.name)
    return settings


def jobs_of(keys: dict[str, Any], config_dir: Path | None = None) -> list[dict[str, Any]]:
    """The keys themselves or, if their experiment lists jobs, those of each job."""
    jobs = _defaults(nested(keys), ConfigFiles(config_dir)).get("jobs")
    return [{**job, **keys, ONE_JOB: True} for job in jobs] if jobs else [keys]


def data_settings(keys: Mapping[str, Any]) -> DataSettings:
    """The `data` section alone, for work that trains nothing."""
    given = nested(keys)
    if given.keys() - {"data"}:
        data = compose_settings({"data": "votes", **keys}).data
    else:
        ConfigFiles().check("data", given.get("data", {}).get("name", "votes"))
        data = validated(DataSettings, given.get("data", {}), prefix="data.")
    if data.train_share < 1:
        raise DissensusError("This reads every vote, and trains nothing. Drop data.train_share.")
    return data


def nested(keys: Mapping[str, Any]) -> dict[str, Any]:
    """As one tree. `data=pcl` is short for `data.name=pcl`."""
    tree: dict[str, Any] = {}
    for key, value in keys.items():
        branch = {"name": value} if key == "data" and isinstance(value, str) else _plain(value)
        for name in reversed(key.split(".")):
            branch = {name: branch}
        _merge(tree, branch)
    return tree


def _defaults(given: dict[str, Any], files: ConfigFiles) -> dict[str, Any]:
    """What the files say. An experiment's `model: tfidf` picks a file, as `model=tfidf` does."""
    chosen = _choices(given)
    if "data" not in chosen and _names_a_file(given) and not _has_a_corpus(chosen):
        chosen["data"] = "votes"
    while True:
        tree, used = files.compose(chosen)
        named = {group: name for group, name in _choices(tree).items() if name != used[group]}
        if not named.keys() - chosen.keys():
            break
        chosen = named | chosen
    if used["recipe"] is None:
        tree, used = files.compose({**chosen, "recipe": _default_recipe(tree, given)})
    del tree["default_recipe"]
    return {"task": used["task"], **tree, "recipe": used["recipe"]}


def _names_a_file(given: dict[str, Any]) -> bool:
    """PCL, which is the default corpus, is a folder."""
    path = _section(given, "data").get("path")
    return isinstance(path, list) or (isinstance(path, str) and Path(path).expanduser().is_file())


def _has_a_corpus(chosen: dict[str, Any]) -> bool:
    return "experiment" in chosen or "task" not in chosen or bool(corpus_of_task(chosen["task"]))


def _untie_redefined(heads: dict[str, Any]) -> None:
    """A bundled head that the user has changed, in anything but its λ, is trained as told."""
    for name, bundled in ConfigFiles().compose({})[0]["heads"].items():
        own = _section(heads, name)
        if own.get("tied") == bundled.get("tied") and own | {"weight": 0} != bundled | {
            "weight": 0
        }:
            own["tied"] = None


def _suit_the_votes(heads: dict[str, Any], views: dict[str, Any]) -> None:
    """A head on another file's votes takes the kind that suits their scale, unless it names one."""
    kinds = {"hard_label": "majority", "soft_label": "distribution"}
    for head in (_section(heads, name) for name in heads):
        if str(head.get("view")) in views and str(head.get("column")) in kinds:
            head.setdefault("kind", kinds[head["column"]])


def _choices(tree: dict[str, Any]) -> dict[str, Any]:
    data = tree.get("data")
    names = {**tree, "data": data.get("name") if isinstance(data, dict) else None}
    return {group: names[group] for group in GROUPS if names.get(group) is not None}


def _default_recipe(tree: dict[str, Any], given: dict[str, Any]) -> str:
    """A corpus's recipe suits only `model=multitask` with that recipe's encoder."""
    recipes, encoders = tree["default_recipe"], (tree["encoder"], _section(given, "encoder"))
    has_encoder = any(keys.get("name") or keys.get("defaults") for keys in encoders)
    chosen = _choices(tree) | _choices(given)
    if has_encoder or chosen["model"] != "multitask":
        return recipes["other"]
    cases = [f"{chosen['data']}/{chosen.get('task')}", chosen["data"]]
    return next((recipes[case] for case in cases if case in recipes), recipes["other"])


def _section(given: dict[str, Any], name: str) -> dict[str, Any]:
    return given[name] if isinstance(given.get(name), dict) else {}


def _plain(value: Any) -> Any:
    """Paths as strings, tuples as lists, and numpy's numbers as Python's."""
    if isinstance(value, Mapping):
        return {key: _plain(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(child) for child in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _merge(tree: dict[str, Any], more: Mapping[str, Any]) -> None:
    for key, value in more.items():
        if isinstance(value, dict) and isinstance(tree.get(key), dict):
            _merge(tree[key], value)
        else:
            tree[key] = value
