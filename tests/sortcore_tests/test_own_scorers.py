"""The digit-cell and jigsaw scorers."""

import math

import pytest
import torch

from sortcore.scorers import DigitCellScorer, JigsawScorer

NUMBER, TILE = (1, 28, 112), (3, 10, 10)
CASES = {
    "digits": (lambda **given: DigitCellScorer(NUMBER, width=0.25, **given), NUMBER),
    "deep": (lambda **given: DigitCellScorer(NUMBER, depth=2, width=0.25, **given), NUMBER),
    "jigsaw": (lambda **given: JigsawScorer(TILE, 9, width=0.25, **given), TILE),
}


@pytest.mark.parametrize("case", CASES)
def test_a_score_depends_on_neither_item_order_nor_other_sequences(case):
    build, shape = CASES[case]
    scorer, order = build(snap=False).double().eval(), torch.randperm(9)
    items = torch.rand(3, 9, *shape, dtype=torch.float64)
    scores = scorer(items)

    assert scores.std(dim=1).min() > 1e-7
    torch.testing.assert_close(scorer(items[:, order]), scores[:, order], rtol=0, atol=1e-10)
    torch.testing.assert_close(scorer(items[1:2]), scores[1:2], rtol=0, atol=1e-10)


@pytest.mark.parametrize("case", CASES)
def test_every_parameter_gets_a_gradient_under_autocast(case):
    build, shape = CASES[case]
    scorer = build()
    with torch.autocast("cpu", torch.bfloat16):
        scores = scorer(torch.rand(4, 9, *shape))
    (scores * torch.randn(4, 9)).sum().backward()

    assert scores.dtype == torch.float32
    for name, parameter in scorer.named_parameters():
        assert 0 < parameter.grad.norm() < math.inf, name


@pytest.mark.parametrize("case", CASES)
def test_snapping_hides_no_nan(case):
    build, shape = CASES[case]
    items = torch.rand(2, 9, *shape)
    items[0, 0] = math.nan

    assert build().eval()(items).isnan().any(dim=1).tolist() == [True, False]


def test_identical_tiles_get_places_of_their_own():
    items = torch.rand(5, 9, *TILE)
    items[:, :4] = 0

    places = JigsawScorer(TILE, 9).eval()(items)

    assert places.sort().values.tolist() == [list(range(9))] * 5


def test_edges_alone_solve_a_smooth_picture():
    scorer = JigsawScorer((2, 8, 8), 9).eval()
    torch.nn.init.zeros_(scorer.head[-1].weight)
    torch.nn.init.zeros_(scorer.head[-1].bias)
    ramp = torch.linspace(0, 1, 24).expand(24, 24)
    tiles = torch.stack([ramp, ramp.T]).unfold(1, 8, 8).unfold(2, 8, 8).flatten(1, 2).movedim(1, 0)
    places = torch.randperm(9)

    assert scorer(tiles[None, places])[0].tolist() == places.tolist()


def test_the_edges_favour_neither_rows_nor_columns():
    scorer, tiles = JigsawScorer(TILE, 9).double().eval(), torch.rand(8, 9, *TILE).double()
    torch.nn.init.zeros_(scorer.head[-1].weight)
    torch.nn.init.zeros_(scorer.head[-1].bias)
    places = scorer(tiles)

    assert scorer(tiles.mT).equal(places % 3 * 3 + places // 3)


@pytest.mark.parametrize("snap", [True, False])
def test_only_with_snapping_does_a_small_first_digit_outweigh_a_large_second(snap):
    scorer = DigitCellScorer(NUMBER, levels=3, snap=snap).eval()
    scorer.levels.data = torch.tensor([0, 0.06, 1])
    torch.nn.init.constant_(scorer.log_base, math.log(10) / 5)
    seen = 100 * torch.eye(3)[[1, 0, 0, 0, 0, 2, 0, 0]]
    scorer.network.register_forward_hook(lambda *_: seen)

    [[larger, smaller]] = scorer(torch.rand(1, 2, *NUMBER)).tolist()

    assert (larger > smaller) is snap


def test_depth_adds_a_convolution_at_each_of_the_smaller_sizes():
    layers = DigitCellScorer(NUMBER, depth=2).network

    strides = [layer.stride[0] for layer in layers if isinstance(layer, torch.nn.Conv2d)]

    assert strides == [2, 2, 1, 2, 1]


@pytest.mark.parametrize("leading", [0, 3])
def test_the_scorers_own_loss_corrects_a_digit_that_is_misread_with_confidence(leading):
    scorer = DigitCellScorer(NUMBER, levels=5)
    torch.nn.init.constant_(scorer.log_base, -0.5 if leading else 0.5)
    seen = torch.zeros(5, 4, 5)
    seen[:, leading] = 10 * torch.eye(5)[[4, 1, 2, 3, 4]]  # the first is a 0
    scorer.network.register_forward_hook(lambda *_: seen.flatten(0, 1))
    seen.requires_grad_()
    items = torch.rand(1, 5, *NUMBER)

    scores, loss = scorer.scores_and_loss(items, torch.tensor([[0, 1, 2, 3, 4]]))
    through_score, through_loss = (
        torch.autograd.grad(each, seen, retain_graph=True)[0][0, leading]
        for each in (scores[0, 0], 5 * loss)
    )

    assert scores.equal(scorer(items))
    assert through_score.abs().max() < 0.001
    assert through_loss[0] < -0.5 < 0.9 < through_loss[4]
    assert scorer.scores_and_loss(items, torch.tensor([[4, 1, 2, 3, 4]]))[1] < 0.01


def test_the_scorers_own_loss_depends_on_neither_the_keys_values_nor_the_scores_scale():
    scorer, items, keys = DigitCellScorer(NUMBER), torch.rand(2, 6, *NUMBER), torch.rand(2, 6)
    loss = scorer.scores_and_loss(items, keys)[1]

    assert scorer.scores_and_loss(items, (9 * keys).exp())[1] == loss > 0
    scorer.levels.data *= 8
    torch.testing.assert_close(scorer.scores_and_loss(items, keys)[1], loss)
    with pytest.raises(ValueError, match=r"keys must be \(2, 6\)"):
        scorer.scores_and_loss(items, keys[:1])


def test_the_scorers_own_loss_is_the_same_when_it_is_taken_in_parts(monkeypatch):
    scorer, items, keys = DigitCellScorer(NUMBER), torch.rand(2, 7, *NUMBER), torch.rand(2, 7)
    whole = scorer.scores_and_loss(items, keys)
    monkeypatch.setattr("sortcore.scorers.digit_cells._AT_ONCE", 3 * keys.numel() * 32)

    torch.testing.assert_close(scorer.scores_and_loss(items, keys), whole)


def test_a_number_is_its_cells_values_in_a_learned_base():
    scorer = DigitCellScorer(NUMBER, snap=False).double().eval()
    torch.nn.init.constant_(scorer.log_base, 0.4)
    cells = torch.rand(4, 1, 28, 28, dtype=torch.float64)
    values = scorer(cells.repeat(1, 1, 1, 4)[None])[0]
    weights = scorer.place_values()

    torch.testing.assert_close(scorer(torch.cat([*cells], 2)[None, None])[0, 0], values @ weights)
    assert (weights[:-1] / weights[1:]).tolist() == pytest.approx([math.exp(2)] * 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DigitCellScorer((1, 28, 110)), "a multiple of 4"),
        (lambda: DigitCellScorer(NUMBER, levels=1), "levels"),
        (lambda: DigitCellScorer(NUMBER, depth=0), "depth"),
        (lambda: DigitCellScorer(NUMBER, levels=0).scores_and_loss(None, None), "needs levels"),
        (lambda: JigsawScorer(TILE, 8), "square number"),
        (lambda: JigsawScorer((3, 10, 12), 9), "side, side"),
        (lambda: JigsawScorer(TILE, 9)(torch.rand(1, 4, *TILE)), "orders 9 tiles"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_on_a_large_grid_an_untrained_jigsaw_knows_which_edges_continue():
    torch.manual_seed(0)
    image = torch.nn.functional.interpolate(torch.rand(8, 3, 10, 10), size=32, mode="bicubic")
    tiles = image.unfold(2, 4, 4).unfold(3, 4, 4).movedim(1, 3).flatten(1, 2)
    inner = torch.arange(64) % 8 < 7

    to_the_right = JigsawScorer((3, 4, 4), 64).edges(tiles)[0].argmax(dim=2)

    assert (to_the_right == torch.arange(1, 65))[:, inner].float().mean() > 0.95
