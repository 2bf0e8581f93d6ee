"""One run of the kind `examples`: the first test sequences that a model gets right and wrong."""

import base64
import io
from typing import Any

import torch
from PIL import Image
from torch import Tensor

import sortcore
from sortsweep.experiments.sorting.trial import build_scorer
from sortsweep.parts.tasks import make_sequences
from sortsweep.parts.tasks.sequences.source import Sequences
from sortsweep.settings.values import Settings
from sortsweep.training.archive import unpack
from sortsweep.training.evaluation import evaluating, evaluation_batch_size
from sortsweep.trial import Arrays, Context, Result

_OF_EACH = 2


def collect(settings: Settings, arrays: Arrays, context: Context) -> Result:
    source = make_sequences(settings["task"], arrays, settings["n"], context.device)
    scorer = build_scorer(settings, source.item_shape)
    scorer.load_state_dict(unpack(context.load() or b"", f"{settings['of']}/weights.pt")["scorer"])
    scorer.to(context.device)
    found: dict[bool, list[dict[str, Any]]] = {True: [], False: []}
    size = evaluation_batch_size(settings, source)
    with evaluating(scorer):
        for items, keys in source.evaluation_batches("test", settings["test_sequences"], size):
            scores = scorer(items)
            right = (scores.argsort(stable=True) == keys.argsort(stable=True)).all(dim=1)
            if source.ties == "any":
                right = keys.gather(1, scores.argsort(stable=True)).diff().ge(0).all(dim=1)
            for index, correct in enumerate(right.tolist()):
                if len(found[correct]) < _OF_EACH:
                    shown = _describe(source, items[index], keys[index], scores[index], settings)
                    found[correct].append(shown | {"correct": correct})
            if all(len(sequences) == _OF_EACH for sequences in found.values()):
                break
    sequences = found[True] + found[False]
    return Result({}, details={"task": settings["task"], "n": source.n, "sequences": sequences})


def _describe(
    source: Sequences, items: Tensor, keys: Tensor, scores: Tensor, settings: Settings
) -> dict[str, Any]:
    pictures = source.pictures(items)
    # The matrices are the paper's two networks, with the run's settings if it used one.
    is_network = "sigmoid" in settings and ":" not in settings["method"]
    network = {key: settings[key] for key in ("steepness", "sigmoid", "network") if is_network}
    # Where equal keys may come in any order, the predicted one is as true as any other.
    given = (
        scores.argsort(stable=True)
        if source.ties == "any"
        else torch.arange(len(keys)).to(keys.device)
    )
    true_order = given[keys[given].argsort(stable=True)]
    scores = scores.cpu()
    return {
        "pictures": [] if pictures is None else [_png(picture) for picture in pictures],
        "keys": keys.tolist(),
        "scores": _rounded(scores),
        "predicted_order": scores.argsort(stable=True).tolist(),
        "true_order": true_order.tolist(),
        "soft_permutation": _rounded(sortcore.DiffSort(**network).permutation(scores)),
        "hard_permutation": _rounded(sortcore.ErrorFreeSort(**network).permutation(scores)),
    }


def _rounded(values: Tensor) -> Any:
    return values.to(torch.float64).round(decimals=4).tolist()


def _png(pixels: Any) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()
