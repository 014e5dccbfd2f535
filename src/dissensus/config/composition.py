"""From the YAML in conf/ and the user's keys to checked settings."""

import os
import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any, cast

from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dissensus.config.arguments import parse_arguments
from dissensus.config.data import DataSettings
from dissensus.config.schema import Settings
from dissensus.config.validation import validated
from dissensus.errors import DissensusError, unknown

_PACKAGED = Path(__file__).parents[1] / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"
ONE_JOB = "_one_job"  # marks the keys of one of an experiment's jobs


def load_settings(arguments: Sequence[str] = ()) -> Settings:
    """The settings of one run, from KEY=VALUE arguments."""
    [keys] = parse_arguments(arguments).jobs
    return compose_settings(keys)


def compose_settings(keys: Mapping[str, Any]) -> Settings:
    """`keys` are dotted, or nested as dictionaries. They win over the files that they pick."""
    given = nested(keys)
    tree = deepcopy(_defaults(_files(given)))
    if recipe := _corpus_recipe(tree, given):
        tree = deepcopy(_defaults(_files({**given, "recipe": recipe})))
    tree.pop("default_recipe", None)
    experiment = given.pop("experiment", None)
    if (jobs := tree.pop("jobs", None)) and not given.pop(ONE_JOB, False):
        raise DissensusError(
            f"That experiment is a sweep of {len(jobs)} jobs. "
            f"Run it with: dissensus train -m experiment={experiment}"
        )
    if "layers" in _encoder_keys(given):  # so that null means all of them
        tree["encoder"]["default_layers"] = None
    _merge(tree, given)
    return validated(Settings, tree)


def jobs_of(keys: dict[str, Any]) -> list[dict[str, Any]]:
    """The keys themselves or, if their experiment lists jobs, those of each job."""
    jobs = _defaults(_files(nested(keys))).get("jobs")
    return [{**job, **keys, ONE_JOB: True} for job in jobs] if jobs else [keys]


def _encoder_keys(given: dict[str, Any]) -> dict[str, Any]:
    return given["encoder"] if isinstance(given.get("encoder"), dict) else {}


def _corpus_recipe(tree: dict[str, Any], given: dict[str, Any]) -> str | None:
    """The recipe that a corpus asks for in place of `fast`. It suits only its own encoder."""
    named = _encoder_keys(given)
    has_encoder = tree["encoder"]["name"] or named.get("name") or named.get("defaults")
    has_recipe = "recipe" in given or tree["recipe"] != "fast"
    if has_encoder or has_recipe or given.get("model", tree["model"]) != "multitask":
        return None
    return tree.get("default_recipe")


def data_settings(keys: Mapping[str, Any]) -> DataSettings:
    """The `data` section alone, for work that trains nothing."""
    given = nested(keys)
    if given.keys() - {"data"}:
        return compose_settings({"data": "votes", **keys}).data
    _check_option("data", given.get("data", {}).get("name", "votes"))
    return validated(DataSettings, given.get("data", {}), prefix="data.")


def nested(keys: Mapping[str, Any]) -> dict[str, Any]:
    """As one tree. `data=pcl` is short for `data.name=pcl`."""
    tree: dict[str, Any] = {}
    for key, value in keys.items():
        branch = {"name": value} if key == "data" and isinstance(value, str) else _plain(value)
        for name in reversed(key.split(".")):
            branch = {name: branch}
        _merge(tree, branch)
    return tree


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


def _files(given: dict[str, Any]) -> tuple[str, ...]:
    """Hydra's overrides for the groups of files in conf/."""
    data = given.get("data")
    chosen = {group: given.get(group) for group in ("recipe", "logger", "experiment")}
    chosen["data"] = data.get("name") if isinstance(data, dict) else None
    files = {group: name for group, name in chosen.items() if name is not None}
    for group, name in files.items():
        _check_option(group, name)
    if "model" in given:  # a registered model has no file, and starts from the plainest
        files["model"] = given["model"] if given["model"] in _options("model") else "multitask"
    if re.fullmatch(r"[A-Za-z_]\w*", str(given.get("task", "")), re.ASCII) and given["task"]:
        files["task"] = given["task"]
    return tuple(f"{group}={name}" for group, name in files.items())


def _options(group: str) -> list[str]:
    return [path.stem for path in (CONF / group).glob("*.yaml")]


def _check_option(group: str, name: object) -> None:
    if name not in _options(group):
        raise unknown(group, name, _options(group))


@cache
def _defaults(files: tuple[str, ...]) -> dict[str, Any]:
    state = GlobalHydra.instance()
    callers_hydra, state.hydra = state.hydra, None  # the caller may be a Hydra app too
    try:
        with initialize_config_dir(str(CONF), version_base="1.3", job_name="dissensus"):
            config = compose("config", list(files), return_hydra_config=True)
        own = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        tree = cast(dict[str, Any], OmegaConf.to_container(own, resolve=True))
    except (HydraException, OmegaConfBaseException) as error:
        raise DissensusError(f"{CONF}: {str(error).strip().splitlines()[0]}") from None
    finally:
        GlobalHydra.instance().hydra = callers_hydra
    return {**tree, "task": config.hydra.runtime.choices.task}
