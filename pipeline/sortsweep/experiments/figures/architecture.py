"""The layers, parameters and FLOPs of a scorer, from one pass through it."""

from typing import Any

import torch
from torch import nn

from sortsweep import data
from sortsweep.data.need import DataNeed
from sortsweep.parts.scorers import make_scorer
from sortsweep.parts.tasks import make_sequences, task_of
from sortsweep.settings.values import Settings
from sortsweep.training.flops import counting, parameters_of
from sortsweep.trial import Result

_LAYERS = (nn.Conv2d, nn.MaxPool2d, nn.ReLU, nn.Linear, nn.TransformerEncoder)


def describe(settings: Settings) -> Result:
    """One of Tables 4-13."""
    arrays = data.blank(DataNeed(task_of(settings).dataset, "items"))
    item_shape = make_sequences(settings["task"], arrays, settings["n"]).item_shape
    scorer = make_scorer(settings, item_shape)

    layers: list[dict[str, Any]] = []

    def note(layer: nn.Module, _inputs: object, _output: object) -> None:
        flops = tally.flops - sum(earlier["flops"] for earlier in layers)
        layers.append({**_facts(layer), "parameters": parameters_of(layer), "flops": flops})

    for layer in _outermost_layers(scorer):
        layer.register_forward_hook(note)
    with counting() as tally:
        scorer.train()(torch.zeros(1, settings["n"], *item_shape))
    metrics: dict[str, float] = {"parameters": parameters_of(scorer), "flops": tally.flops}
    return Result(metrics, details={"item_shape": list(item_shape), "layers": layers})


def _outermost_layers(module: nn.Module) -> list[nn.Module]:
    if isinstance(module, _LAYERS):
        return [module]
    return [layer for child in module.children() for layer in _outermost_layers(child)]


def _facts(layer: nn.Module) -> dict[str, str]:
    match layer:
        case nn.Conv2d():
            return {
                "layer": "Convolutional",
                "size": f"{layer.in_channels} × {layer.out_channels}",
                "kernel": " × ".join(map(str, layer.kernel_size)),
                "details": f"stride {layer.stride[0]}, padding {layer.padding[0]}",
            }
        case nn.MaxPool2d():
            details = f"window {layer.kernel_size}, stride {layer.stride}"
            return {"layer": "Max-pooling", "details": details}
        case nn.Linear():
            return {
                "layer": "Fully connected",
                "size": f"{layer.in_features} × {layer.out_features}",
            }
        case nn.TransformerEncoder():
            first: Any = layer.layers[0]
            return {
                "layer": "Transformer encoder",
                "size": f"{first.linear1.in_features} × {first.linear2.out_features}",
                "details": f"depth {len(layer.layers)}, {first.self_attn.num_heads} heads, "
                f"feed-forward {first.linear1.out_features}",
            }
    return {"layer": type(layer).__name__}
