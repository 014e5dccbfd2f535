"""Hydra's config groups: the YAML files in conf/, and the user's own under --config-dir."""

import json
from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from hydra import compose, initialize_config_dir
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dissensus.errors import DissensusError, unknown

_PACKAGED = Path(__file__).parents[1] / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3] / "conf"
GROUPS = ("recipe", "model", "data", "logger", "task", "experiment")
USERS_GROUPS = ("experiment", "recipe")
# Any head can be the task, and a registered model has no file. These files are composed for them.
WITHOUT_A_FILE = {"task": "pcl_subtask1", "model": "multitask"}


class ConfigFiles:
    """The bundled config groups, together with the user's own files in `config_dir`."""

    def __init__(self, config_dir: Path | None = None) -> None:
        self.config_dir = config_dir
        if config_dir and not any(map(self._users_files, USERS_GROUPS)):
            raise DissensusError(f"{config_dir} holds no experiment/NAME.yaml or recipe/NAME.yaml.")

    def options(self, group: str) -> list[str]:
        return [path.stem for path in (*(CONF / group).glob("*.yaml"), *self._users_files(group))]

    def check(self, group: str, name: object) -> None:
        """Refuse an option that the group lacks, or whose file Hydra would misread."""
        if name not in self.options(group):
            raise unknown(group, name, self.options(group))
        for path in (path for path in self._users_files(group) if path.stem == name):
            _check_users_file(path)

    def compose(self, chosen: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the merged files, with interpolations unresolved, and each group's option."""
        overrides = []
        for group, name in chosen.items():
            if group in WITHOUT_A_FILE and name not in self.options(group):
                name = WITHOUT_A_FILE[group]
            self.check(group, name)
            overrides.append(f"{group}={hydra_string(name)}")
        if self.config_dir is None:
            return deepcopy(_composed_once(*sorted(overrides)))
        folder = hydra_string(f"file://{self.config_dir.resolve()}")
        return _composed(f"hydra.searchpath=[{folder}]", *overrides, where=self.config_dir)

    def _users_files(self, group: str) -> list[Path]:
        folder = self.config_dir if group in USERS_GROUPS else None
        return list((folder / group).glob("*.yaml")) if folder else []


def corpus_of_task(task: object) -> str | None:
    """Return the corpus that a bundled task selects, or None for a task of the user's own."""
    files = ConfigFiles()
    return files.compose({"task": task})[1]["data"] if task in files.options("task") else None


def hydra_string(text: str) -> str:
    """Quote a string so that Hydra's override grammar reads it literally."""
    return json.dumps(text, ensure_ascii=False).replace("${", "\\${")


def _check_users_file(path: Path) -> None:
    """Refuse a user's file if Hydra would silently ignore all or part of it."""
    if (CONF / path.parent.name / path.name).exists():
        raise DissensusError(f"{path} has the name of a bundled file, which hides it. Rename it.")
    try:
        keys = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise DissensusError(f"Cannot read {path}: {' '.join(str(error).split())}") from None
    if b"@package _global_" not in path.read_bytes() or not isinstance(keys, dict):
        raise DissensusError(f'{path} must start with "# @package _global_", and then set keys.')
    jobs, defaults = keys.get("jobs") or [], keys.get("defaults") or []
    is_listed = isinstance(jobs, list) and isinstance(defaults, list)
    if not is_listed or not all(isinstance(job, dict) for job in jobs):
        raise DissensusError(f"In {path}, defaults must be a list, and jobs a list of maps.")
    if "hydra" in keys or "hydra/" in str(defaults):
        raise DissensusError(f"Hydra's own settings have no effect in {path}. Remove them.")


def _composed(*overrides: str, where: Path = CONF) -> tuple[dict[str, Any], dict[str, Any]]:
    state = GlobalHydra.instance()
    callers_hydra, state.hydra = state.hydra, None  # the caller may be a Hydra app too
    try:
        with initialize_config_dir(str(CONF), version_base="1.3", job_name="dissensus"):
            config = compose("config", list(overrides), return_hydra_config=True)
        tree: Any = OmegaConf.to_container(config, resolve=False)
    except (HydraException, OmegaConfBaseException) as error:
        raise DissensusError(f"{where}: {str(error).strip().splitlines()[0]}") from None
    finally:
        GlobalHydra.instance().hydra = callers_hydra
    return tree, dict.fromkeys(GROUPS) | tree.pop("hydra")["runtime"]["choices"]


_composed_once = cache(_composed)
