"""Fixtures that every test folder shares."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch


@pytest.fixture(scope="module")
def one_thread():
    """On a busy machine, threads that wait for each other make small calls many times as slow."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def shared():
    """The folder of reference values and real data sets that is kept outside the repository."""
    folder = os.environ.get("SORTSWEEP_TEST_DATA")
    if not folder:
        pytest.skip("SORTSWEEP_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def unpacked(shared, tmp_path_factory):
    """The real data sets, laid out as SORTSWEEP_DATA expects them."""
    folder = tmp_path_factory.mktemp("unpacked")
    subprocess.run([sys.executable, shared / "data" / "unpack", folder], check=True)
    return folder
