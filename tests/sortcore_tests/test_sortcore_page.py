"""The examples on the library's page."""

import re
from pathlib import Path

import torch

from sortcore import acc_ew

PAGE = Path(__file__).parents[2] / "docs" / "sortcore.md"


def test_the_examples_run_and_the_first_one_learns():
    torch.manual_seed(0)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL):
        exec(example, names)

    unseen = torch.randn(500, 5, 8)
    assert acc_ew(names["model"](unseen)[..., 0], unseen[..., :2].norm(dim=-1)) > 0.8  # chance: 0.2
    assert names["objective"].isfinite()
    assert names["SoftSort"](1e-3).rank([0.3, 0.1, 0.2]).tolist() == [3, 1, 2]
