"""Compose validated settings from the YAML files and the user's overrides.

The order is Hydra's: pick a file from each config group, merge the overrides over those files,
and only then resolve interpolations.
"""

import os
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, get_args

from dissensus.config.arguments import Override, parse_arguments
from dissensus.config.data import DataSettings
from dissensus.config.groups import GROUPS, ConfigFiles, corpus_of_task
from dissensus.config.interpolation import escape_literals, resolve, resolved_value
from dissensus.config.schema import Settings
from dissensus.config.trees import KeyPath, Tree, leaves, merge, schema_fields, section, with_value
from dissensus.config.validation import validated
from dissensus.errors import DissensusError, unknown

ONE_JOB = "_one_job"  # marks the overrides of one of an experiment's jobs


def load_settings(arguments: Sequence[str] = ()) -> Settings:
    """Compose the settings of one run from KEY=VALUE arguments."""
    [keys] = parse_arguments(arguments).jobs
    return compose_settings(keys)


def compose_settings(keys: Mapping[str, Any], config_dir: Path | None = None) -> Settings:
    """Compose the settings of one run. `keys` are dotted, or nested as dictionaries."""
    files = ConfigFiles(config_dir)
    overrides, removed = _split_removals(keys, files)
    tree = _compose_files(overrides, files)
    is_one_job = overrides.pop(ONE_JOB, False)
    if (jobs := tree.pop("jobs", None)) and not is_one_job:
        raise DissensusError(
            f"That experiment is a sweep of {len(jobs)} jobs. "
            f"Run it with: dissensus train -m experiment={overrides.get('experiment')}"
        )
    tree = merge(tree, overrides)
    for path in removed:
        _remove(tree, path)
    tree = resolve(tree)
    tree.pop("experiment", None)
    _set_kinds_of_view_heads(section(tree, "heads"), section(tree, "views"))
    settings = validated(Settings, tree)
    for view in settings.views.values():
        files.check("data", view.name)
    return settings


def jobs_of(keys: dict[str, Any], config_dir: Path | None = None) -> list[dict[str, Any]]:
    """Return the keys of each job that the experiment lists, or `[keys]` if it lists none."""
    files = ConfigFiles(config_dir)
    overrides, _ = _split_removals(keys, files)
    jobs = _compose_files(overrides, files).get("jobs")
    if not jobs:
        return [keys]
    # The user's keys override a job's, except that a job may name an experiment of its own.
    overriding = {key: value for key, value in keys.items() if key != "experiment"}
    return [{**keys, **job, **overriding, ONE_JOB: True} for job in jobs]


def data_settings(keys: Mapping[str, Any]) -> DataSettings:
    """Compose only the `data` section, for commands that train nothing."""
    overrides, _ = _split_removals(keys, ConfigFiles())
    if overrides.keys() - {"data"}:
        data = compose_settings({"data": "votes", **keys}).data
    else:
        data = validated(DataSettings, resolve(overrides).get("data", {}), prefix="data.")
        ConfigFiles().check("data", data.name)
    if data.train_share < 1:
        raise DissensusError("This reads every vote, and trains nothing. Drop data.train_share.")
    return data


def nested(keys: Mapping[str, Any]) -> Tree:
    """Turn dotted keys into nested dictionaries. `data=pcl` is short for `data.name=pcl`."""
    tree: Tree = {}
    for key, value in keys.items():
        is_corpus_name = key == "data" and isinstance(value, str)
        path = ("data", "name") if is_corpus_name else tuple(key.split("."))
        tree = with_value(tree, path, _builtin_types(value))
    return tree


def _compose_files(overrides: Tree, files: ConfigFiles) -> Tree:
    """Return the merged YAML files that the overrides select, directly or through other files.

    `model: tfidf` in an experiment or a recipe selects a file, just as `model=tfidf` does.
    """
    literal: Tree = {}
    for path, value in leaves(overrides):
        if "${" not in str(value):  # the others are resolved once there are files to refer to
            literal = with_value(literal, path, value)
    chosen = _group_choices(literal)
    while True:
        tree, used = files.compose(chosen)
        merged = merge({"task": used["task"], **tree}, overrides)
        named = {key: name for key, name in _group_choices(merged).items() if name != used[key]}
        if not _implies_a_corpus(named | chosen) and _path_is_a_file(merged):
            named.setdefault("data", "votes")
        if not named.keys() - chosen.keys():
            break
        chosen = named | chosen
    if used["recipe"] is None:
        tree, used = files.compose({**chosen, "recipe": _default_recipe(merged)})
    del tree["default_recipe"]
    return {"task": used["task"], **tree, "recipe": used["recipe"]}


def _group_choices(tree: Tree) -> Tree:
    """Return the option that the tree names for each config group, where it names one."""
    paths = {group: (group,) for group in GROUPS} | {"data": ("data", "name")}
    choices = {group: resolved_value(tree, path) for group, path in paths.items()}
    return {group: name for group, name in choices.items() if name is not None}


def _path_is_a_file(tree: Tree) -> bool:
    """Tell a user's files of votes from PCL, the default corpus, which is a folder."""
    path = resolved_value(tree, ("data", "path"))
    return isinstance(path, list) or (isinstance(path, str) and Path(path).expanduser().is_file())


def _implies_a_corpus(chosen: Tree) -> bool:
    return "experiment" in chosen or "task" not in chosen or bool(corpus_of_task(chosen["task"]))


def _default_recipe(tree: Tree) -> str:
    """Return the corpus's own recipe, which suits only `model=multitask` with no encoder named."""
    recipes, encoder = tree["default_recipe"], section(tree, "encoder")
    chosen = _group_choices(tree)
    if encoder.get("mix_layers") is not None:
        return "large"
    if encoder.get("name") or encoder.get("defaults") or chosen.get("model") != "multitask":
        return recipes["other"]
    return recipes.get(chosen.get("data"), recipes["other"])


def _split_removals(keys: Mapping[str, Any], files: ConfigFiles) -> tuple[Tree, list[KeyPath]]:
    """Return the overrides as a tree, and the paths that `~key` removes from the merged result.

    A key that can be neither absent nor null is not removed. It is overridden with the value
    that it would have without the experiment.
    """
    overrides, removed = escape_literals(nested(keys)), []
    paths = [path for path, value in leaves(overrides) if value is Override.REMOVE]
    for path in paths:
        del reduce(section, path[:-1], overrides)[path[-1]]
    for path in paths:
        field = schema_fields(Settings).get(path)
        if field and field.is_required() and type(None) not in get_args(field.annotation):
            defaults = _compose_files({**overrides, "experiment": None}, files)
            overrides = with_value(overrides, path, reduce(section, path[:-1], defaults)[path[-1]])
        elif path != ("experiment",):
            removed.append(path)
    return overrides, removed


def _remove(tree: Tree, path: KeyPath) -> None:
    parent, field = reduce(section, path[:-1], tree), schema_fields(Settings).get(path)
    if not field and path[-1] not in parent:
        raise unknown("key to remove", ".".join(path), (".".join(own) for own, _ in leaves(tree)))
    parent.pop(path[-1], None)
    if field and field.is_required():
        parent[path[-1]] = None


def _set_kinds_of_view_heads(heads: Tree, views: Tree) -> None:
    """Give a head on another file's votes the kind that suits their scale, unless it has one."""
    kinds = {"hard_label": "majority", "soft_label": "distribution"}
    for head in (section(heads, name) for name in heads):
        if str(head.get("view")) in views and str(head.get("column")) in kinds:
            head.setdefault("kind", kinds[head["column"]])


def _builtin_types(value: Any) -> Any:
    """Convert paths to strings, tuples to lists, and numpy's numbers to Python's."""
    if isinstance(value, Mapping):
        return {key: _builtin_types(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin_types(child) for child in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value
