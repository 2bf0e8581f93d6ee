"""Build a run's network again, and put its weights in."""

from pathlib import Path

from torch import nn

from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.experiments.ranking import trial as ranking
from sortsweep.experiments.sorting.trial import build_scorer
from sortsweep.experiments.topk.trial import Images, build_network
from sortsweep.parts.tasks import task_type
from sortsweep.settings.values import Settings
from sortsweep.trained.inputs import Inputs
from sortsweep.trained.raw import RawScorer
from sortsweep.training.archive import unpack


def trained_network(kind: str, settings: Settings, path: Path) -> tuple[nn.Module, tuple[int, ...]]:
    """The network in evaluation mode, and the shape of one item."""
    weights = unpack(path.read_bytes(), str(path))
    item_shape = tuple(weights["item_shape"])
    if "trees" in weights:
        if missing := KINDS[kind].why_skipped(settings):
            raise UserError(f"{missing}.")
        from sortsweep.experiments.ranking.lambdamart import Trees

        return Trees(weights["trees"]), item_shape
    if kind == "topk":
        network = build_network(item_shape, settings["width"])
    elif kind == "ranking":
        network = ranking.build_scorer(settings, item_shape)
    else:
        network = build_scorer(settings, item_shape)
    try:
        network.load_state_dict(weights["scorer"])
    except RuntimeError as error:
        name = settings.get("scorer", "The network")
        raise UserError(f"{name} no longer fits {path}: {error}") from error
    return network.eval(), item_shape


def taking_raw_items(
    network: nn.Module, kind: str, settings: Settings, inputs: Inputs
) -> RawScorer:
    if kind == "topk":  # it gives each image a score for every class
        return RawScorer(
            nn.Sequential(network, nn.Unflatten(0, (1, -1))), inputs, Images.pixel_range
        ).eval()
    pixel_range = task_type(settings).sequences_type().pixel_range
    return RawScorer(network, inputs, pixel_range, is_ranking=kind == "ranking").eval()
