"""The private names of PyTorch: that they still answer, and that sortcore works without them."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch._subclasses import FakeTensorMode
from torch.utils.flop_counter import FlopCounterMode

import sortcore
from sortcore._runtime.execution import is_eager, is_plain_cpu, without_autocast

PACKAGE = Path(sortcore.__file__).parent


def test_an_ordinary_call_reaches_the_kernels():
    assert is_plain_cpu(torch.ones(2)), "PyTorch has moved a name in torch_internals.py"


def test_each_way_of_watching_a_call_is_noticed():
    x, seen = torch.ones(2), []

    def look(y):
        seen.append(is_plain_cpu(x))
        return y * 2

    torch.vmap(look)(x)
    with FlopCounterMode(display=False):
        look(x)
    with torch.autograd.forward_ad.dual_level():
        look(x)
    doubled = (leaf := x.clone().requires_grad_()) * 2
    doubled.register_hook(lambda grad: seen.append(is_eager(grad)))
    torch.autograd.grad(doubled, leaf, torch.eye(2), is_grads_batched=True)
    assert seen == [False] * 4


def test_no_other_file_uses_a_private_name():
    private = re.compile(r"\b(torch(\.\w+)*|forward_ad)\._[A-Za-z]|from torch\S* import _")
    users = [path.name for path in PACKAGE.rglob("*.py") if private.search(path.read_text("utf-8"))]
    assert users == ["torch_internals.py"]


GRADIENTS = """
x = torch.tensor([0.5, 0.1, 0.2], requires_grad=True)
losses = [kind().loss(x, [1, 3, 2]) + kind().rank(x)[0] for kind in sortcore.SORTERS.values()]
gradients = [torch.autograd.grad(loss, x)[0].tolist() for loss in losses]
"""
WITHOUT_THE_NAMES = """
import runpy, sys, types, torch
real = torch._C, torch.autograd.forward_ad
torch._C = torch.autograd.forward_ad = types.SimpleNamespace()
moved = runpy.run_path("sortcore/_runtime/torch_internals.py")
torch._C, torch.autograd.forward_ad = real
sys.modules["sortcore._runtime.torch_internals"] = types.SimpleNamespace(**moved)
import sortcore
assert not sortcore._runtime.execution.is_eager(torch.ones(1))
"""


def test_the_sorters_still_work_when_the_names_have_moved():
    command = [sys.executable, "-c", WITHOUT_THE_NAMES + GRADIENTS + "print(gradients)"]
    slow = json.loads(subprocess.check_output(command, cwd=PACKAGE.parent))
    exec(GRADIENTS, usual := {"torch": torch, "sortcore": sortcore})
    torch.testing.assert_close(slow, usual["gradients"], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("device", ["cpu", "mps", "xpu"])
def test_autocast_is_turned_off_on_every_device_type(device):
    with FakeTensorMode():  # stands in for a device that this machine may lack
        x = torch.empty(3, device=device)
    torch.set_autocast_enabled(device, True)
    try:
        with without_autocast(x):
            assert not torch.is_autocast_enabled(device)
        assert torch.is_autocast_enabled(device)
    finally:
        torch.set_autocast_enabled(device, False)
