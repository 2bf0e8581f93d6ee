"""Networks that give each item of a sequence a score: (batch, n, *item) to (batch, n)."""

from sortcore.scorers.architectures import build_scorer
from sortcore.scorers.backbone import BackboneScorer
from sortcore.scorers.cnn import CNNScorer
from sortcore.scorers.digit_cells import DigitCellScorer
from sortcore.scorers.jigsaw import JigsawScorer
from sortcore.scorers.layers import Convolutions
from sortcore.scorers.transformer import TransformerScorer

__all__ = [
    "BackboneScorer",
    "CNNScorer",
    "Convolutions",
    "DigitCellScorer",
    "JigsawScorer",
    "TransformerScorer",
    "build_scorer",
]
