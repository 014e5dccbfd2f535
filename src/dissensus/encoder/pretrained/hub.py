"""Load a pretrained model from a folder, the download cache or the Hub, and check that it is whole.

transformers fills in whatever it does not find: missing weights become random, and a tokenizer
without its files turns every word into [UNK]. So each part is checked once it is loaded.
"""

import hashlib
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import disable_progress_bars

from dissensus import progress
from dissensus.checksums import DATA_FILES, remembered_digest
from dissensus.environment import environment_defaults, quiet_libraries
from dissensus.errors import DissensusError
from dissensus.files import NO_ROOM

CONFIG, TOKENIZER = "config.json", "tokenizer.json"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
TOKENIZER_FILES = (TOKENIZER, "vocab.txt", "vocab.json", "merges.txt", "spm.model")
MIN_VOCABULARY_SHARE = 0.5  # embeddings are often padded, but only by a few rows
NOT_AVAILABLE = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)

Loaded = TypeVar("Loaded")


class Unloadable(DissensusError):
    """The model's files are there, but are damaged or incomplete."""

    def __init__(self, name: str, reason: str) -> None:
        self.name, self.reason = name, reason
        fix = "Copy or save it again, with its tokenizer, or choose another encoder.name."
        if not Path(name).is_dir() and (config := _cached(name, CONFIG)):
            # Deleting the cached folder is not enough: Xet would link the same damaged blob again.
            source, revision = repository(name)
            files = sorted(path.name for path in config.parent.iterdir() if path.is_file())
            command = ["hf", "download", source, *files, "--revision", revision or "main"]
            fix = f"Choose another encoder.name, or run: {shlex.join(command)} --force-download"
        super().__init__(f'Cannot load "{name}": {reason.rstrip(".")}. {fix}')

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.reason)


class Repository(NamedTuple):
    name: str
    revision: str | None  # a branch, a tag or a commit


def repository(name: str | Path) -> Repository:
    """Parse NAME or NAME@REVISION. An existing folder's name is never split."""
    given, _, revision = (str(name), "", "") if Path(name).is_dir() else str(name).partition("@")
    return Repository(given, revision or None)


def check_available(name: str) -> None:
    """Refuse a missing model at once. transformers would retry its requests for minutes."""
    if not Path(name).is_dir():
        revision(name)
    elif not (Path(name) / CONFIG).is_file():
        raise DissensusError(
            f"{name} has no config.json. Give encoder.name a folder written by "
            "save_pretrained, or a Hugging Face name."
        )


def identity(name: str) -> str:
    """Return a Hub name unchanged or, for a folder, its name with a digest of its files."""
    if not Path(name).is_dir():
        return name
    digest = hashlib.sha256()
    for path in sorted(path for path in Path(name).iterdir() if path.is_file()):
        digest.update(bytes.fromhex(remembered_digest(path)))
    return f"{Path(name).resolve().name}@{digest.hexdigest()[:8]}"


def revision(name: str) -> str | None:
    """Return the Hub commit that would be loaded, or None for a folder."""
    if Path(name).is_dir():
        return None
    if config := _cached(name, CONFIG):
        return config.parent.name
    if commit := _commit_on_hub(name, [CONFIG]):
        return commit
    raise DissensusError(f'"{name}" has no config.json on the Hub. Choose another encoder.name.')


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the logs and progress bars of transformers, and restore the user's settings on exit."""
    import transformers.utils.logging  # noqa: F401 - its first import resets the verbosity

    with quiet_libraries():
        yield


def hub_error(name: str, error: BaseException, key: str = "encoder.name") -> DissensusError:
    """Explain a failed request for the model `name`, which the user gave as `key`."""
    log_in = "run `hf auth login` or set HF_TOKEN"
    status = getattr(getattr(error, "response", None), "status_code", 0)
    if isinstance(error, errors.GatedRepoError):
        page = f"{huggingface_hub.constants.ENDPOINT}/{name}"
        return DissensusError(f'"{name}" is gated. Accept its terms at {page}, then {log_in}.')
    if isinstance(error, errors.HFValidationError) or status in NOT_AVAILABLE:
        return DissensusError(
            f'"{name}" is neither a folder nor a model that the Hugging Face Hub gives you. Check '
            f"the spelling of {key} and of any @REVISION. If it needs a valid token, {log_in}."
        )
    cause = f"HTTP {status}" if status else type(error).__name__
    return DissensusError(
        f'"{name}" is not wholly cached, and the Hugging Face Hub cannot be reached ({cause}). '
        f"Go online once, without HF_HUB_OFFLINE, or give {key} a folder."
    )


def pretrained_config(name: str | Path) -> Any:
    from transformers import AutoConfig

    check_available(str(name))
    return _load(str(name), [CONFIG], AutoConfig.from_pretrained)


def pretrained_model(loader: Any, name: str | Path, new_head: bool = False, **options: Any) -> Any:
    """Load a model, and refuse it if any weight but a pooler's would be left random.

    With `new_head`, the weights outside the base model, such as a classifier's, may be random too.
    """
    # With peft installed, the library asks the Hub for an adapter, even when told to stay offline.
    options["adapter_kwargs"] = {"local_files_only": True}
    options |= {"output_loading_info": True, "ignore_mismatched_sizes": True}
    model, report = _load(str(name), WEIGHT_FILES, partial(loader.from_pretrained, **options))
    unloaded = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
    base = f"{model.base_model_prefix}." if new_head and model.base_model is not model else ""
    required = (key for key in unloaded if key.startswith(base))
    if random := sorted(key for key in required if not key.startswith(f"{base}pooler.")):
        raise Unloadable(
            str(name),
            f"its weights do not fit its config.json, so {progress.counted(len(random), 'tensors')}"
            f" would be random, such as {random[0]}",
        )
    if Path(name).is_dir():  # copy memory-mapped weights, so that Windows can replace their file
        for weights in model.state_dict(keep_vars=True).values():
            weights.data = weights.data.clone()
    return model


def pretrained_tokenizer(name: str | Path, of_a_run: bool = False) -> Any:
    """Load a tokenizer, and refuse it if it does not match the model's embeddings.

    With `of_a_run` a mismatch only warns, since a stored run must always open.
    """
    from transformers import AutoTokenizer

    rows = getattr(pretrained_config(name).get_text_config(), "vocab_size", None)

    def load(source: str, **how: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(source, **how)
        _check_files(str(name), tokenizer)
        if rows and (mismatch := _mismatch(tokenizer, rows)):
            if not of_a_run:
                raise ValueError(mismatch)
            progress.warn(f"{name}: {mismatch}. Its scores may mean nothing: train it again.")
        return tokenizer

    return _load(str(name), TOKENIZER_FILES, load)


def _load(name: str, files: Sequence[str], load: Callable[..., Loaded]) -> Loaded:
    """Call `load` offline or, if that fails, online. It needs one of `files`.

    The model's own code is never run. Damaged files make the libraries raise errors of any type.
    """
    source, revision = repository(name)
    load = partial(load, source, revision=revision or "main", trust_remote_code=False)
    # Without the variable, transformers asks the Hub to convert a model that has no safetensors.
    with quiet(), environment_defaults(DISABLE_SAFETENSORS_CONVERSION="1"):
        try:
            return load(local_files_only=True)
        except Exception as error:
            if Path(name).is_dir():
                raise _unloadable(name, error) from None
        return _download(name, files, load)


def _download(name: str, files: Sequence[str], load: Callable[[], Loaded]) -> Loaded:
    _commit_on_hub(name, files)
    if files != [CONFIG]:
        progress.say(f"Downloading {name}")
    try:
        with nullcontext() if progress.listener().shows_steps else disable_progress_bars():
            return load()
    except Exception as error:
        if getattr(error.__cause__ or error, "errno", None) in NO_ROOM:
            raise DissensusError(
                f'There is no room for "{name}" in {huggingface_hub.constants.HF_HUB_CACHE}. '
                "Make room on that disk, or set HF_HOME to another."
            ) from None
        if isinstance(error.__cause__, errors.HfHubHTTPError):
            raise hub_error(name, error.__cause__) from None
        _commit_on_hub(name, files)  # transformers reports a lost connection as a missing file
        raise _unloadable(name, error) from None


def _commit_on_hub(name: str, files: Sequence[str]) -> str | None:
    """Return the commit of the first of `files` that the Hub has. No request is retried."""
    source, revision = repository(name)
    for file in files:
        try:
            address = huggingface_hub.hf_hub_url(source, file, revision=revision)
            with quiet_libraries():
                return huggingface_hub.get_hf_file_metadata(address, timeout=10).commit_hash
        except errors.EntryNotFoundError:
            continue
        except Exception as error:  # each HTTP client has its own family of network errors
            raise hub_error(name, error) from None
    return None


def _unloadable(name: str, error: Exception) -> DissensusError:
    reason = next(iter(str(error).strip().splitlines()), type(error).__name__)
    if "trust_remote_code" in str(error):
        return DissensusError(
            f'"{name}" needs code of its own, which is never run. Choose another encoder.name.'
        )
    if "weights_only" in reason.lower().replace(" ", "_"):  # torch would advise running the file
        reason = "its pytorch_model.bin is damaged, or holds more than weights"
    return Unloadable(name, reason.partition(". ")[0])


def _check_files(name: str, tokenizer: Any) -> None:
    """Check that the tokenizer had tokenizer.json, or else all of its legacy vocabulary files."""
    older = [file for file in tokenizer.vocab_files_names.values() if file != TOKENIZER]
    absent = [file for file in older if not has_file(name, file)]
    if tokenizer.is_fast and not has_file(name, TOKENIZER) and (absent or not older):
        raise ValueError(f"its tokenizer's {' and '.join(absent) or TOKENIZER} cannot be found")


def _mismatch(tokenizer: Any, rows: int) -> str:
    """Describe how the vocabulary fails to fit `rows` embeddings, or return "" if it fits."""
    # Special tokens are often added beyond the embeddings, and ordinary text never produces them.
    ids = set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)
    if len(tokenizer) < MIN_VOCABULARY_SHARE * rows or max(ids, default=rows) >= rows:
        return (
            f"its tokenizer has {len(tokenizer):,} entries and its model {rows:,}, "
            "so they do not belong together"
        )
    return ""


def has_file(name: str, file: str) -> bool:
    """Return whether the model's folder, or the download cache, has that file."""
    return (Path(name) / file).is_file() if Path(name).is_dir() else bool(_cached(name, file))


def _cached(name: str, file: str) -> Path | None:
    source, revision = repository(name)
    try:
        path = huggingface_hub.try_to_load_from_cache(source, file, revision=revision)
    except errors.HFValidationError:
        return None
    return Path(path) if isinstance(path, str) else None


def snapshot(name: str, revision: str | None, files: list[str] = DATA_FILES) -> Path:
    """Return the folder of a snapshot. A cached one is used if it is current, or when offline."""
    try:
        with quiet_libraries(), disable_progress_bars(), progress.steps(f"Fetching {name}", 1):
            return Path(
                huggingface_hub.snapshot_download(name, revision=revision, allow_patterns=files)
            )
    except Exception as error:  # each HTTP client has its own family of network errors
        is_wrapped = isinstance(error, LocalEntryNotFoundError)
        cause = error.__cause__ if is_wrapped and isinstance(error.__cause__, Exception) else error
        raise hub_error(name, cause, "the model") from None
