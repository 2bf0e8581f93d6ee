"""torchvision's models as backbones. Planning imports this, so torch is imported late."""

from __future__ import annotations

import hashlib
import io
import os
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sortsweep.data.stamps import file_digest
from sortsweep.errors import Invalid, UserError, quoted
from sortsweep.parts.scorers.scorer import Scorer
from sortsweep.parts.tasks.task import Task
from sortsweep.settings import setting, values
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import nn

_FAMILIES = {
    "convnext_": "tiny small base large",
    "densenet": "121 161 169 201",
    "efficientnet_": "b0 b1 b2 b3 b4 b5 b6 b7 v2_s v2_m v2_l",
    "mnasnet": "0_5 0_75 1_0 1_3",
    "mobilenet_": "v2 v3_small v3_large",
    "regnet_y_": "400mf 800mf 1_6gf 3_2gf 8gf 16gf 32gf",
    "resnet": "18 34 50 101 152",
    "resnext": "50_32x4d 101_32x8d 101_64x4d",
    "shufflenet_v2_x": "0_5 1_0 1_5 2_0",
    "swin_": "t s b v2_t v2_s v2_b",
    "vgg": "11 13 16 19 11_bn 13_bn 16_bn 19_bn",
    "vit_": "b_16 b_32 l_16 l_32",
    "wide_resnet": "50_2 101_2",
}
NAMES = [family + size for family, sizes in _FAMILIES.items() for size in sizes.split()]
_SMALLEST_SIDE = 32  # these networks halve an image five times

# A run's settings hold the digest of a weights file, never its path. This leads back.
_files: dict[str, Path] = {}


def parse_weights(value: object) -> str:
    """`download`, `none`, or a file in the project, which becomes "sha256:" and its digest."""
    written = values.text(value)
    if written.lower() in ("download", "none"):
        return written.lower()
    if written in _files:
        return written
    path = Path(os.path.expanduser(written)).absolute()
    try:
        name = f"sha256:{file_digest(path)}"
    except (OSError, ValueError) as error:
        raise Invalid(
            f"must be download, none or a file, but {quoted(value)} cannot be read: "
            f"{getattr(error, 'strerror', error)}."
        ) from None
    _files[name] = path
    return name


@dataclass(frozen=True)
class Backbone(Scorer):
    title = "backbone"
    lr = 1e-4

    backbone: str = setting(values.choice("a backbone", NAMES), "resnet18")
    # No default: a download has to be asked for, and random weights are seldom what is meant.
    backbone_weights: str = setting(parse_weights)
    frozen: bool = setting(values.flag, True)

    def attachment(self) -> Path | None:
        return _files.get(self.backbone_weights)

    def check_data(self, task: Task, facts: Mapping[str, Any]) -> None:
        if len(facts["item_shape"]) != 3:
            raise Invalid(f"needs images, but {task.task} has feature vectors.", "scorer")

    def build(self, task: Task, item_shape: Sequence[int], arrays: Arrays | None) -> nn.Module:
        """The model without its last layer, under a new head."""
        from torch import nn
        from torchvision import models

        from sortcore.scorers import BackboneScorer

        name, weights = self.backbone, self.backbone_weights
        model = models.get_model(name, weights=None)
        last = [key for key, layer in model.named_modules() if isinstance(layer, nn.Linear)][-1]
        model.set_submodule(last, nn.Identity())
        # Not DEFAULT, which torchvision may point at other weights in any release.
        imagenet = models.get_model_weights(name)["IMAGENET1K_V1"]
        if arrays is not None and weights != "none":
            state = _download(name, imagenet) if weights == "download" else _read(weights, arrays)
            _load(model, name, state, without=last)

        height, width = (max(side, _SMALLEST_SIDE) for side in item_shape[1:])
        if hasattr(model, "image_size"):  # a Vision Transformer takes no other
            height = width = model.image_size
        preprocessing = imagenet.transforms()
        return BackboneScorer(
            item_shape,
            model,
            frozen=self.frozen,
            from_scratch=weights == "none",
            size=(height, width),
            mean=preprocessing.mean,
            std=preprocessing.std,
        )


def _download(name: str, weights: Any) -> object:
    import torch

    try:
        return weights.get_state_dict(check_hash=True, weights_only=True, map_location="cpu")
    except Exception as error:  # the network's, the checksum's or the unpickler's
        raise UserError(
            f"Cannot get the weights of {name}: {error}\n"
            f"Put {weights.url} in {Path(torch.hub.get_dir(), 'checkpoints')}, "
            "or save it in the project and name that file in backbone_weights."
        ) from error


def _read(digest: str, arrays: Arrays) -> object:
    import torch

    content = arrays["attachment"].tobytes() if "attachment" in arrays else b""
    if f"sha256:{hashlib.sha256(content).hexdigest()}" != digest:
        raise UserError("The file in backbone_weights changed after this run was planned.")
    try:
        return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception as error:  # a damaged archive or pickle raises almost anything
        raise UserError(
            "The file in backbone_weights is damaged, or holds more than tensors. "
            "Save it with torch.save(model.state_dict(), FILE)."
        ) from error


def _load(model: nn.Module, name: str, state: object, without: str) -> None:
    if not isinstance(state, Mapping):
        raise UserError("The file in backbone_weights must hold a state_dict.")
    # torchvision's DenseNet files spell norm1 and conv1 as norm.1 and conv.1.
    spelled = {key.replace(".", ""): key for key in model.state_dict()} if "dense" in name else {}
    kept = {
        spelled.get(str(key).replace(".", ""), str(key)): tensor
        for key, tensor in state.items()
        if not str(key).startswith(f"{without}.")
    }
    try:
        model.load_state_dict(kept)
    except RuntimeError as error:
        cause = textwrap.shorten(str(error).partition("\n")[2], 200)
        raise UserError(f"backbone_weights does not fit {name}: {cause}") from error
