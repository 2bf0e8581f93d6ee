"""A download that breaks off goes on from where it stopped."""

import hashlib
import random
import time

import pytest
from data_support import Files, serving

from sortsweep.data.datasets import download
from sortsweep.data.source import Source
from sortsweep.errors import UserError

CONTENT = random.Random(0).randbytes(10_000)
FILE = download.Remote("set.bin", f"sha256:{hashlib.sha256(CONTENT).hexdigest()}", 20_000)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "FIRST_PAUSE_SECONDS", 0)


def fetch(folder, *faults, ranges=True):
    """Download from a server with these faults, one a request. Gives where each request began."""
    starts, script = [], iter(faults)

    class Faulty(Files):
        def do_GET(self):
            fault, amount = next(script, ("none", None))
            starts.append(int(self.headers.get("Range", "bytes=0-")[6:-1]))
            start = starts[-1] if ranges else 0
            if fault == "status" or start >= len(CONTENT):
                return self.send_error(amount or 416)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(CONTENT) - start)
            self.end_headers()
            self.wfile.write(CONTENT[start:amount])
            return time.sleep(1.0 if fault == "stall" else 0)

    with serving(folder, Faulty) as url:
        download.download(Source("set", "download", folder, {}), [url], [FILE])
    assert [path.name for path in folder.iterdir()] == [FILE.name]
    assert (folder / FILE.name).read_bytes() == CONTENT
    return starts


def test_a_download_cut_at_99_percent_fetches_only_the_rest(tmp_path):
    assert fetch(tmp_path, ("cut", 9_900)) == [0, 9_900]


def test_a_stalled_download_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.5)

    assert fetch(tmp_path, ("stall", 5_000))[:2] == [0, 5_000]


def test_a_download_is_never_given_up_while_it_advances(tmp_path):
    cuts = list(range(1_000, 10_000, 1_000))

    assert fetch(tmp_path, *(("cut", cut) for cut in cuts)) == [0, *cuts]


def test_a_busy_server_is_asked_again(tmp_path):
    assert fetch(tmp_path, ("status", 503), ("cut", 10), ("status", 429)) == [0, 0, 10, 10]


def test_a_server_that_cannot_resume_sends_it_all_again(tmp_path):
    assert fetch(tmp_path, ("cut", 9_900), ranges=False) == [0, 9_900]


def test_the_next_command_goes_on_where_this_one_gave_up(tmp_path):
    with pytest.raises(UserError, match="503"):
        fetch(tmp_path, ("cut", 7_000), *[("status", 503)] * download.ATTEMPTS)

    assert fetch(tmp_path) == [7_000]


@pytest.mark.parametrize(
    ("left", "starts"),
    [(CONTENT, [10_000]), (b"other", [5, 0]), (bytes(12_000), [12_000, 0])],
    ids=["whole", "of another file", "too long"],
)
def test_what_an_earlier_command_left_is_checked(tmp_path, left, starts):
    (tmp_path / ".set.bin.partial").write_bytes(left)

    assert fetch(tmp_path) == starts
