"""Where Numba is not installed, the plain definitions give the kernels' results."""

import subprocess
import sys

import torch

from sortcore import SORTERS
from sortcore.contract.subject import Subject, gradient


def results():
    found = {}
    for name, kind in SORTERS.items():
        for standardize in (False, True):
            subject = Subject(sorter := kind(standardize=standardize))
            x, keys = subject.scores(2, 3, 6)
            calls = subject.calls() | {
                "loss": lambda x, sorter=sorter, keys=keys: sorter.loss(x, keys),
                "masked": lambda x, sorter=sorter, keys=keys: sorter.rank(x, mask=keys < 1),
            }
            for method, call in calls.items():
                found[name, standardize, method] = [call(x), gradient(call, x)]
    return found


def test_every_sorter_works_without_numba(tmp_path):
    script = (
        "import runpy, sys, torch; sys.modules['numba'] = None;"
        "torch.save(runpy.run_path(sys.argv[1])['results'](), sys.argv[2])"
    )
    subprocess.run([sys.executable, "-c", script, __file__, tmp_path / "plain.pt"], check=True)

    torch.testing.assert_close(torch.load(tmp_path / "plain.pt"), results(), rtol=1e-6, atol=1e-6)
