"""Choosing the fastest device and precision, and releasing the memory held on a device."""

import ctypes
import platform
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

import numpy as np
import psutil
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from dissensus import progress
from dissensus.config.schema import TrainerSettings
from dissensus.environment import chosen_device, environment_defaults
from dissensus.errors import DissensusError

GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
BATCHES_BETWEEN_RELEASES = 12
LEAST_SECONDS_ON_CPU = 3  # between releases, since a fast step would spend its time on page faults

_batches = count(1)
_last_release = [0.0]
PRECISIONS = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
NAMES = {torch.float32: "float32", torch.bfloat16: "bf16", torch.float16: "float16"}
CORE_TOKENS, GPU_TOKENS = 512, 8192  # in a pass without gradients
# Every attention kernel but cuDNN's, which builds a plan for each new batch shape.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# In bf16, oneDNN caches a kernel and its scratch memory for each matrix shape. Batches seldom
# repeat a shape, so its two caches of 1,024 would hold gigabytes. It reads these on first use.
SMALL_KERNEL_CACHES = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "64", "LRU_CACHE_CAPACITY": "64"}


@dataclass(frozen=True)
class Hardware:
    """A device, and the precision of the matrix products on it."""

    device: torch.device
    dtype: torch.dtype = torch.float32  # of the matrix products
    pass_tokens: int | None = None  # the user's limit on the tokens in one forward pass

    @classmethod
    def pick(
        cls, accelerator: str = "auto", precision: str = "auto", key: str = "trainer.accelerator"
    ) -> "Hardware":
        """Choose the best working device, or `accelerator`, which the user gave as `key`."""
        return cls.on(_first_working(accelerator, key), precision)

    @classmethod
    def on(cls, device: torch.device, precision: str, pass_tokens: int | None = None) -> "Hardware":
        dtype = quickest_dtype(device) if precision == "auto" else PRECISIONS[precision]
        return cls(device, dtype, pass_tokens)

    @classmethod
    def of(cls, trainer: TrainerSettings) -> "Hardware":
        """Choose the first of `trainer.devices`."""
        if isinstance(trainer.devices, list):
            gpu = f"{trainer.accelerator.replace('auto', 'gpu')}:{trainer.devices[0]}"
            device = _first_working(gpu, "trainer.devices")
        else:
            device = _first_working(trainer.accelerator, "trainer.accelerator")
        return cls.on(device, trainer.precision, trainer.pass_tokens)

    @classmethod
    def for_saved(cls, state: Mapping[str, Any]) -> "Hardware":
        """Choose for a saved model: 16 bits if it was trained so, but never float16 for bf16."""
        best = cls.pick(chosen_device.get(), key="device")
        fits = state.get("float16") or (state.get("bf16") and best.dtype == torch.bfloat16)
        return best if fits else cls(best.device)

    @property
    def stored(self) -> dict[str, bool]:
        """The precision, as a saved model records it."""
        return {"bf16": self.dtype == torch.bfloat16, "float16": self.dtype == torch.float16}

    @property
    def precision(self) -> str:
        """Lightning's name for the precision."""
        return next(name for name, dtype in PRECISIONS.items() if dtype == self.dtype)

    @property
    def is_half(self) -> bool:
        return self.dtype != torch.float32

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def batch_tokens(self) -> int:
        """The number of tokens in a batch that needs no gradients."""
        on_cpu = CORE_TOKENS * max(torch.get_num_threads(), 2)
        return self.pass_tokens or (min(on_cpu, GPU_TOKENS) if self.is_cpu else GPU_TOKENS)

    @property
    def settings(self) -> TrainerSettings:
        """The trainer settings that select this hardware."""
        return TrainerSettings.model_construct(
            accelerator=self.device.type,
            devices=[self.device.index] if self.device.index else 1,
            precision=self.precision,
            pass_tokens=self.pass_tokens,
        )

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Apply the precision and the choice of kernels to a forward pass."""
        with (
            torch.autocast(self.device.type, self.dtype if self.is_half else None, self.is_half),
            attention_kernels(self.device),
            environment_defaults(**SMALL_KERNEL_CACHES if self.is_half and self.is_cpu else {}),
        ):
            yield

    def finite(self, states: np.ndarray) -> np.ndarray:
        """Return `states`, or raise if they have overflowed float16."""
        if self.dtype == torch.float16 and not np.isfinite(states).all():
            raise DissensusError("This encoder overflows float16. Use trainer.precision=32.")
        return states

    def diverged(self, rates: str) -> DissensusError:
        """Return the error for a non-finite loss. `rates` names the keys to lower."""
        wider = ", or use trainer.precision=32" if self.dtype == torch.float16 else ""
        return DissensusError(f"Training diverged. Lower {rates}{wider}.")

    def __str__(self) -> str:
        return f"{self.device if self.device.index else self.device.type}, {NAMES[self.dtype]}"


def attention_kernels(device: torch.device) -> AbstractContextManager[Any]:
    return sdpa_kernel(ATTENTION) if device.type == "cuda" else nullcontext()


def quickest_dtype(device: torch.device) -> torch.dtype:
    """Return bf16 where it is native (emulation is slow), else float16 on CUDA, else float32."""
    if device.type == "cuda":
        with torch.cuda.device(device) if device.index else nullcontext():
            has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bf16 else torch.float16
    capabilities = torch.cpu.get_capabilities()
    has_bf16 = any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if device.type == "cpu" and has_bf16 else torch.float32


def free_bytes(device: torch.device) -> int:
    if device.type == "cpu":
        return psutil.virtual_memory().available
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + reusable


def _first_working(accelerator: str, key: str) -> torch.device:
    name, colon, index = accelerator.partition(":")
    kinds = {"auto": ["cuda", "mps", "cpu"], "gpu": ["cuda", "mps"]}.get(name, [name])
    problem = f'This machine has no accelerator "{accelerator}" that its torch was built for'
    # A bare "cuda" would follow whichever GPU an earlier job left as the current one.
    named = (kind + (colon + index or (":0" if kind == "cuda" else "")) for kind in kinds)
    for device in filter(_is_present, map(torch.device, named)):
        if not (fault := _fault(device)):
            return device
        problem = f'This torch cannot run on "{device}" ({fault})'
    raise DissensusError(f"{problem}. Leave out {key}, or install another build of torch.")


def _is_present(device: torch.device) -> bool:
    with warnings.catch_warnings(action="ignore"):  # of a driver that is too old
        if device.type == "cuda":
            return torch.cuda.is_available() and (
                not device.index or device.index < torch.cuda.device_count()
            )
    return not device.index and (device.type == "cpu" or torch.backends.mps.is_available())


@cache
def _fault(device: torch.device) -> str | None:
    """Return why a device fails. torch calls a GPU available even with no kernels for it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device=device).sum().item()
    except Exception as error:  # each backend has its own
        fault = str(error).strip().partition("\n")[0] or type(error).__name__
        progress.say(f'Skipping "{device}", on which torch {torch.__version__} fails: {fault}')
        return fault
    return None


def release_memory(device: torch.device) -> None:
    """Return unused memory to the system: the heap's gaps, or MPS's graph for each batch shape."""
    if device.type == "mps":
        torch.mps.empty_cache()
    elif GLIBC and device.type == "cpu":
        GLIBC.malloc_trim(0)


def release_periodically(device: torch.device) -> None:
    """Release memory every few batches. Batches of many shapes would otherwise hold gigabytes."""
    is_early = device.type == "cpu" and time.monotonic() - _last_release[0] < LEAST_SECONDS_ON_CPU
    if next(_batches) % BATCHES_BETWEEN_RELEASES == 0 and not is_early:
        _last_release[0] = time.monotonic()
        release_memory(device)
