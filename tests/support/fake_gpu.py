"""An Apple GPU, played by the CPU: real values, with the rules that a real one enforces.

Memory that was put on "mps" is marked, and every torch call is checked against the marks. A
tensor in the wrong place fails as it does on CUDA too.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

GPU = torch.device("mps", 0)
# These may take tensors from both places, or take no notice of where one is.
ANYWHERE = {"copy_", "to", "__set__", "_has_compatible_shallow_copy_type", "__setitem__"}
WAITING = {"item", "tolist", "cpu", "numpy", "nonzero", "__bool__", "__float__", "__int__"}
ON_HOST_ONLY = {"numpy", "__array__"}


def is_on_gpu(value):
    is_plain = isinstance(value, torch.Tensor) and not value.is_mkldnn
    return is_plain and hasattr(value.untyped_storage(), "on_gpu")


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value) in ("mps", "mps:0")


class FakeGpu(TorchFunctionMode):
    calls = 0  # that ran on the GPU
    waits = 0  # of those, the ones that make the host wait for it

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        leaves = tree_leaves((args, kwargs))
        there = [leaf for leaf in leaves if is_on_gpu(leaf)]
        sent = any(map(names_gpu, leaves))
        if not (there or sent) or name in ("_parse_to", "device"):
            return function(*args, **kwargs)
        if name == "__get__":
            places = {"device": GPU, "is_cpu": False, "is_mps": True}
            if function.__self__.__name__ in places:
                return places[function.__self__.__name__]
        self.calls += 1
        self.waits += name in WAITING
        check(name, args, kwargs, leaves)
        if sent:
            args, kwargs = tree_map(lambda v: "cpu" if names_gpu(v) else v, (args, kwargs))
        result = function(*args, **kwargs)
        if name in ("copy_", "__setitem__"):
            return result
        named = [str(leaf) for leaf in leaves if isinstance(leaf, str | torch.device)]
        leaving = name in ("cpu", "numpy") or "cpu" in named
        if name == "to" and isinstance(args[-1], torch.Tensor) and len(args) == 2:
            leaving = not is_on_gpu(args[1])
        if name in ("to", "cpu", "as_tensor") and is_on_gpu(result) == leaving:
            result = result.clone()
        for tensor in () if leaving else tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                if tensor.dtype == torch.float64:
                    raise TypeError(f"{name}: MPS has no float64")
                tensor.untyped_storage().on_gpu = True
        return result


def check(name, args, kwargs, leaves):
    if name in ON_HOST_ONLY and not kwargs.get("force"):
        raise TypeError("A tensor on the GPU cannot become a numpy array")
    if name == "scaled_dot_product_attention":
        rate = kwargs.get("dropout_p", args[4] if len(args) > 4 else 0)
        if rate and not (torch.is_grad_enabled() and args[0].requires_grad):
            raise NotImplementedError("On MPS, fused attention has no dropout without gradients")
    if name == "__getitem__" and is_on_gpu(args[0]):  # indices may come from the CPU
        return
    placed = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor) and leaf.dim()]
    is_mixed = any(map(is_on_gpu, leaves)) and not all(map(is_on_gpu, placed))
    if is_mixed and name not in ANYWHERE:
        raise RuntimeError(f"{name}: expected all tensors to be on the same device")
