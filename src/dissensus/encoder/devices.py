"""Choosing the device and precision that the machine is quickest in."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from dissensus import progress
from dissensus.config.schema import TrainerSettings
from dissensus.encoder import allocator
from dissensus.encoder.device_choice import chosen_device
from dissensus.errors import DissensusError

allocator.tune()

PRECISIONS = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
NAMES = {torch.float32: "float32", torch.bfloat16: "bf16", torch.float16: "float16"}
CORE_TOKENS, GPU_TOKENS = 512, 8192  # in a pass without gradients
# All but cuDNN's, which builds a plan for each new shape. Batches seldom repeat one.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype = torch.float32  # of the matrix products
    pass_tokens: int | None = None  # the user's limit, where memory is short

    @classmethod
    def pick(
        cls, accelerator: str = "auto", precision: str = "auto", key: str = "trainer.accelerator"
    ) -> "Hardware":
        """The best that works, unless `accelerator`, given as `key`, or `precision` says which."""
        device = _first_working(accelerator, key)
        return cls(device, quickest_dtype(device) if precision == "auto" else PRECISIONS[precision])

    @classmethod
    def of(cls, trainer: TrainerSettings) -> "Hardware":
        """On the first of `trainer.devices`."""
        if isinstance(trainer.devices, list):
            gpu = f"{trainer.accelerator.replace('auto', 'gpu')}:{trainer.devices[0]}"
            hardware = cls.pick(gpu, trainer.precision, "trainer.devices")
        else:
            hardware = cls.pick(trainer.accelerator, trainer.precision)
        return replace(hardware, pass_tokens=trainer.pass_tokens)

    @classmethod
    def for_saved(cls, state: Mapping[str, Any]) -> "Hardware":
        """In 16 bits if its run was, and the machine has them, but never from bf16 to float16."""
        best = cls.pick(chosen_device(), key="device")
        fits = state.get("float16") or (state.get("bf16") and best.dtype == torch.bfloat16)
        return best if fits else cls(best.device)

    @property
    def stored(self) -> dict[str, bool]:
        """For a saved model's state."""
        return {"bf16": self.dtype == torch.bfloat16, "float16": self.dtype == torch.float16}

    @property
    def is_half(self) -> bool:
        return self.dtype != torch.float32

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def batch_tokens(self) -> int:
        """How many a pass without gradients takes."""
        on_cpu = CORE_TOKENS * max(torch.get_num_threads(), 2)
        return self.pass_tokens or (min(on_cpu, GPU_TOKENS) if self.is_cpu else GPU_TOKENS)

    @property
    def settings(self) -> TrainerSettings:
        """Those that choose it."""
        return TrainerSettings.model_construct(
            accelerator=self.device.type,
            devices=[self.device.index] if self.device.index else 1,
            precision=next(name for name, dtype in PRECISIONS.items() if dtype == self.dtype),
            pass_tokens=self.pass_tokens,
        )

    @contextmanager
    def computing(self) -> Iterator[None]:
        """Every pass through a pretrained model runs inside this."""
        with (
            torch.autocast(self.device.type, self.dtype if self.is_half else None, self.is_half),
            sdpa_kernel(ATTENTION) if self.device.type == "cuda" else nullcontext(),
        ):
            yield

    def finite(self, states: np.ndarray) -> np.ndarray:
        """Frozen states, checked before they are cached."""
        if self.dtype == torch.float16 and not np.isfinite(states).all():
            raise DissensusError("This encoder overflows float16. Use trainer.precision=32.")
        return states

    def diverged(self, rates: str) -> DissensusError:
        """Some models have states too large for float16."""
        wider = ", or use trainer.precision=32" if self.dtype == torch.float16 else ""
        return DissensusError(f"Training diverged. Lower {rates}{wider}.")

    def __str__(self) -> str:
        return f"{self.device if self.device.index else self.device.type}, {NAMES[self.dtype]}"


def quickest_dtype(device: torch.device) -> torch.dtype:
    """bf16 where it is in the silicon: emulated, it is slower than float32. A T4 has float16."""
    if device.type == "cuda":
        with torch.cuda.device(device) if device.index else nullcontext():
            has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if has_bf16 else torch.float16
    capabilities = torch.cpu.get_capabilities()
    has_bf16 = any(capabilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if device.type == "cpu" and has_bf16 else torch.float32


def free_bytes(gpu: torch.device) -> int:
    if gpu.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    reusable = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return torch.cuda.mem_get_info(gpu)[0] + reusable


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
    """Why a sum fails there. torch calls a GPU available even if it has no kernels for it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(2, device=device).sum().item()
    except Exception as error:  # each backend has its own
        fault = str(error).strip().partition("\n")[0] or type(error).__name__
        progress.say(f'Passing over "{device}", on which torch {torch.__version__} fails: {fault}')
        return fault
    return None
