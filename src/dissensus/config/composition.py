"""Compose validated settings from the YAML files and the user's overrides.

The order is Hydra's: pick a file from each config group, merge the overrides over those files,
and only then resolve interpolations.
"""

import os
import re
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, get_args

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dissensus.config import trees
from dissensus.config.arguments import Override, names_data
from dissensus.config.data import DataSettings
from dissensus.config.groups import GROUPS, ConfigFiles, corpus_of_task
from dissensus.config.schema import Settings, needs_trainable_layers
from dissensus.config.trees import KeyPath, Tree, map_leaves, merge, section, validated
from dissensus.errors import DissensusError, unknown

FIELDS = trees.schema_fields(Settings)
ONE_JOB = "_one_job"  # marks the overrides of one of an experiment's jobs
_KNOWN_REFERENCE = re.compile(r"\$\{(oc|now|" + "|".join(Settings.model_fields) + r")[.:}]")
_RESOLVER_CACHE = OmegaConf.create()  # gives every job of a sweep the same ${now:...}


def compose_settings(keys: Mapping[str, Any], config_dir: Path | None = None) -> Settings:
    """Compose the settings of one run. `keys` are dotted, or nested as dictionaries."""
    files = ConfigFiles(config_dir)
    overrides = _overrides(keys, files)
    tree, is_one_job = _compose_files(overrides, files), overrides.pop(ONE_JOB, False)
    if (jobs := tree.pop("jobs", None)) and not is_one_job:
        command = f"dissensus train -m experiment={overrides.get('experiment')}"
        raise DissensusError(f"That experiment is a sweep of {len(jobs)} jobs. Run: {command}")
    tree = _resolve(_without_removed(merge(tree, overrides)))
    tree.pop("experiment", None)
    # A head on a view's votes gets the kind that suits their scale, unless it names one.
    heads, kinds = section(tree, "heads"), {"hard_label": "majority", "soft_label": "distribution"}
    for head in (section(heads, name) for name in heads):
        if str(head.get("view")) in section(tree, "views") and str(head.get("column")) in kinds:
            head.setdefault("kind", kinds[head["column"]])
    settings = validated(Settings, tree)
    is_share_given = "frozen_share" in section(overrides, "encoder")
    if is_share_given and settings.encoder.frozen_share < 1 and settings.encoder.mix_layers:
        raise needs_trainable_layers("encoder.frozen_share")
    for view in settings.views.values():
        files.check("data", view.name)
    return settings


def jobs_of(keys: dict[str, Any], config_dir: Path | None = None) -> list[dict[str, Any]]:
    """Return the keys of each job that the experiment lists, or `[keys]` if it lists none."""
    files = ConfigFiles(config_dir)
    jobs = _compose_files(_overrides(keys, files), files).get("jobs") or []
    # The user's keys override a job's, except that a job may name an experiment of its own.
    overriding = {key: value for key, value in keys.items() if key != "experiment"}
    return [{**keys, **job, **overriding, ONE_JOB: True} for job in jobs] or [keys]


def data_settings(keys: Mapping[str, Any]) -> DataSettings:
    """Compose only the `data` section, for commands that train nothing."""
    overrides = _without_removed(_overrides(keys, ConfigFiles()))
    if overrides.keys() - {"data"}:
        data = compose_settings({"data": "votes", **keys}).data
    else:
        data = validated(DataSettings, _resolve(overrides).get("data", {}), prefix="data.")
        ConfigFiles().check("data", data.name)
    if data.train_share < 1:
        raise DissensusError("This reads every vote, and trains nothing. Drop data.train_share.")
    return data


def nested(keys: Mapping[str, Any]) -> Tree:
    """Turn dotted keys into nested dictionaries. `data=pcl` is short for `data.name=pcl`."""
    short = {"data": "data.name"} if isinstance(keys.get("data"), str) else {}
    paths = (tuple(short.get(key, key).split(".")) for key in keys)
    return trees.tree_of(zip(paths, map(_builtin_types, keys.values()), strict=True))


def _compose_files(overrides: Tree, files: ConfigFiles) -> Tree:
    """Return the merged YAML files that the overrides select, directly or through other files.

    `model: tfidf` in an experiment or a recipe selects a file, just as `model=tfidf` does.
    """
    overrides = _without_removed(overrides)
    # Interpolated choices wait until there are files for them to refer to.
    chosen = _group_choices(map_leaves(lambda _, x: None if "${" in str(x) else x, overrides))
    while True:
        tree, used = files.compose(chosen)
        merged = merge({"task": used["task"], **tree}, overrides)
        named = {key: name for key, name in _group_choices(merged).items() if name != used[key]}
        if _names_own_votes(merged, named | chosen):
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
    choices = {group: _resolved_value(tree, path) for group, path in paths.items()}
    return {group: name for group, name in choices.items() if name is not None}


def _names_own_votes(tree: Tree, chosen: Tree) -> bool:
    """Return whether the user names their own task and a data file, which implies `data=votes`."""
    if "experiment" in chosen or "task" not in chosen or corpus_of_task(chosen["task"]):
        return False
    path = _resolved_value(tree, ("data", "path"))
    return isinstance(path, list) or (isinstance(path, str) and Path(path).expanduser().is_file())


def _default_recipe(tree: Tree) -> str:
    """Return the default recipe: the corpus's own, unless a model or an encoder is named."""
    recipes, encoder = tree["default_recipe"], section(tree, "encoder")
    model, corpus, task = map(_group_choices(tree).get, ("model", "data", "task"))
    if encoder.get("mix_layers") is not None:
        return "large"
    if encoder.get("name") or encoder.get("defaults") or model not in ("multitask", "blend"):
        return recipes["other"]
    return recipes.get(f"{corpus}/{task}") or recipes.get(corpus, recipes["other"])


def _overrides(keys: Mapping[str, Any], files: ConfigFiles) -> Tree:
    """Return the user's overrides as a tree, with each removal (`~key`) checked.

    A required key cannot be removed, so it becomes null, or else the default that it would have
    without the experiment's file.
    """
    given = map_leaves(_escaped, nested(keys))

    def replacement(path: KeyPath, value: Any) -> Any:
        if value is not Override.REMOVE or path == ("experiment",):
            return value
        field = FIELDS.get(path)
        if not field and _resolved_value(_compose_files(given, files), path) is None:
            raise unknown("key to remove", ".".join(path), map(".".join, FIELDS))
        if not (field and field.is_required()):
            return value
        defaults = _compose_files({**given, "experiment": None}, files)
        return None if type(None) in get_args(field.annotation) else reduce(getitem, path, defaults)

    return map_leaves(replacement, given)


def _without_removed(tree: Tree) -> Tree:
    kept = ((name, value) for name, value in tree.items() if value is not Override.REMOVE)
    return {name: _without_removed(x) if isinstance(x, dict) else x for name, x in kept}


def _escaped(path: KeyPath, value: Any) -> Any:
    """Escape `${` where it is literal: in an existing path, or in a column's or label's name."""
    if isinstance(value, list):
        return [_escaped(path, item) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    parts = Path(value), *Path(value).parents
    is_path = any("${" in part.name and os.path.lexists(part) for part in parts)
    is_name = names_data(".".join(path)) and not _KNOWN_REFERENCE.search(value)
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if is_path or is_name else value


def _builtin_types(value: Any) -> Any:
    """Convert paths to strings, tuples to lists, and numpy's numbers to Python's."""
    if isinstance(value, Mapping):
        return {key: _builtin_types(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_builtin_types(child) for child in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _resolved_value(tree: Tree, path: KeyPath) -> Any:
    """Return one key's value, or None. An interpolation may also name a default of the schema."""
    value = reduce(section, path[:-1], tree).get(path[-1])
    if "${" not in str(value):
        return value
    defaults = ((key, field.default) for key, field in FIELDS.items())
    scalars = trees.tree_of(x for x in defaults if isinstance(x[1], str | int | float | None))
    try:
        config = OmegaConf.create(merge(scalars, tree), flags={"allow_objects": True})
        OmegaConf.copy_cache(_RESOLVER_CACHE, config)
        value = reduce(getitem, path, config)
        value = OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
        OmegaConf.copy_cache(config, _RESOLVER_CACHE)
    except OmegaConfBaseException as error:
        reason = f"Cannot resolve {error.full_key}: {str(error).splitlines()[0].rstrip('.')}."
        raise DissensusError(reason + r" For a literal ${, write \${.") from None
    return value


def _resolve(tree: Tree) -> Tree:
    """Return the tree with every interpolation resolved. A mandatory value (???) is an error."""

    def resolved(path: KeyPath, value: Any) -> Any:
        if isinstance(value, str) and value == "???" and not {"missing", "columns"} & {*path}:
            raise DissensusError(f"{'.'.join(path)} is mandatory (???). Give it a value.")
        return _resolved_value(tree, path)

    return map_leaves(resolved, tree)
