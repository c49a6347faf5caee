"""The weights and the configuration of a model in transformers' file format."""

import json
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from redraft.tools.hub_files import find_model_file
from redraft.tools.quantization import Int8Linear

WEIGHTS_FILES = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


class Weights(torch.nn.Module):
    """Float32 tensors by their names in the checkpoint. On the CPU they stay memory-mapped."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self._indices = {name: index for index, name in enumerate(tensors)}
        self._tensors = torch.nn.ParameterList(
            torch.nn.Parameter(tensor.float(), requires_grad=False) for tensor in tensors.values()
        )
        self._int8_layers: dict[str, Int8Linear] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._indices

    def __getitem__(self, name: str) -> Tensor:
        if name not in self:
            raise ValueError(f"the checkpoint has no tensor {name}")
        tensor: Tensor = self._tensors[self._indices[name]]
        return tensor

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def apply_int8_linear(self, layer: str, inputs: Tensor) -> Tensor:
        if layer not in self._int8_layers:
            self._int8_layers[layer] = Int8Linear(self[f"{layer}.weight"], self[f"{layer}.bias"])
        return self._int8_layers[layer].forward(inputs)

    def apply_linear(self, layer: str, inputs: Tensor) -> Tensor:
        bias = self[f"{layer}.bias"] if f"{layer}.bias" in self else None
        return functional.linear(inputs, self[f"{layer}.weight"], bias)


def load_weights(name: str) -> Weights:
    path = find_model_file(name, *WEIGHTS_FILES)
    try:
        if path.suffix == ".bin":
            return Weights(torch.load(path, map_location="cpu", weights_only=True))
        paths = [path]
        if path.suffix == ".json":
            shard_names = set(json.loads(path.read_bytes())["weight_map"].values())
            paths = [find_model_file(name, shard_name) for shard_name in shard_names]
        return Weights({key: tensor for shard in paths for key, tensor in load_file(shard).items()})
    except (SafetensorError, UnpicklingError) as error:
        raise ValueError(f"{path.name} is corrupt ({error})") from error
