"""`sortsweep checkup` on a CPU, and what reads its file."""

import json
import multiprocessing
import time
from pathlib import Path

import pytest
from project_support import REPOSITORY

from sortsweep import cli
from sortsweep.checkup import kernels, supervisor
from sortsweep.checkup.items import Item, Result, Turn
from sortsweep.checkup.phases import PHASES
from sortsweep.checkup.results import Checkup
from sortsweep.checkup.tables import markdown
from sortsweep.studies.project import load_project

STUDY = "trial: {task: mnist_fragments, n: 4}\ngrid: {scorer: [cnn, 'broken:scorer']}\nseeds: [1]"


def test_a_failure_is_recorded_and_the_rest_goes_on_to_tables_and_estimates(project, capsys):
    project.write("broken.py", "def scorer(item_shape):\n    raise ValueError('a | b')")
    project.only_study(STUDY)

    assert cli.main(["checkup", "--device", "cpu"]) == 1

    printed = capsys.readouterr()
    stored = json.loads(Path("checkup.json").read_text())
    results = [result for phase in stored["phases"].values() for result in phase]
    [failed] = [result for result in results if result["outcome"] != "ok"]
    assert stored["finished"]
    assert list(stored["phases"]) == list(PHASES)
    assert all(stored["phases"].values())
    assert "broken.py" in failed["traceback"]
    assert "1 item failed" in printed.err
    [cell] = stored["phases"]["cell"]
    assert project.records()[cell["figures"]["run"]]["metrics"]["test_em"] > 70

    assert cli.main(["checkup", "--show", "checkup.json"]) == 0
    tables = capsys.readouterr().out
    assert tables.strip() == printed.out.strip()
    assert "| mnist-2x2-cnn |" in tables
    assert r"Failed: ValueError: a \| b" in tables

    def hours(*more):
        assert cli.main(["plan", "--timings", "checkup.json", "--json", *more]) == 0
        return json.loads(capsys.readouterr().out)["studies"]["mine"]["hours"]

    work = 900 + (5 * 300 + 2000) / 32 / 3  # the quick profile's steps and evaluations
    expected = work * stored["phases"]["estimates"][0]["figures"]["seconds"] / 3600
    assert hours("--where", "scorer=cnn") == pytest.approx(expected)
    assert hours("--where", "scorer=cnn", "--jobs", "4") == pytest.approx(expected / 4)
    assert hours() is None

    assert cli.main(["checkup"]) == 1
    assert "exists already" in capsys.readouterr().err


def test_a_checkup_that_is_cut_off_keeps_its_results(project, monkeypatch, capsys):
    def results(items, *_):
        if items[0].name == "machine":
            hardware = {"cpu": "A CPU", "gpu": None}
            yield Result("machine", "ok", {"device": "cpu", "hardware": hardware, "versions": {}})
            return
        yield Result(items[0].name, "out of time", reason="It was not begun.")
        if len(items) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(supervisor, "results_of", results)
    assert cli.main(["checkup", "--only", "kernels", "cell"]) == 130
    assert cli.main(["checkup", "--show", "checkup.json"]) == 0
    shown = capsys.readouterr().out
    assert "was cut off" in shown
    assert shown.count("Out of time") == 2

    assert cli.main(["checkup", "--only", "networks", "--out", "timings.json"]) == 0
    assert cli.main(["checkup", "--only", "kernels", "--out", "kernels.json"]) == 1
    assert "out of time" in capsys.readouterr().err


def test_a_process_is_replaced_if_it_breaks_cuda_dies_or_hangs(monkeypatch):
    def item(name, **arguments):
        return Item(name, f"checkup_support:{name}", arguments)

    of_other_tests = set(multiprocessing.active_children())
    items = [item("process_id"), item("fail"), item("process_id")]
    items += [item("break_cuda")]
    items += [item("process_id"), item("die")]
    with supervisor.start_workers(2) as workers:
        turn = Turn("cpu", time.time() + 300)
        first, plain, same, cuda, other, dead = supervisor.results_of(items, turn, workers)
        monkeypatch.setattr(supervisor, "_GRACE_SECONDS", 0.3)
        hanging = [item("hang") for _ in range(3)]
        late = list(supervisor.results_of(hanging, Turn("cpu", time.time() + 1), workers, 2))

    assert first.figures == same.figures != other.figures
    assert [plain.outcome, cuda.outcome, dead.outcome] == ["failed"] * 3
    assert "exit code 7" in dead.reason
    assert [result.outcome for result in late] == ["out of time"] * 3
    assert ["stopped" in result.reason for result in late] == [True, True, False]
    assert set(multiprocessing.active_children()) <= of_other_tests


def test_a_wrong_kernel_fails_its_check(monkeypatch):
    from sortcore.networks import cpu as network_cpu

    right = network_cpu.backward
    monkeypatch.setattr(network_cpu, "backward", lambda *given: 1.01 * right(*given))
    with pytest.raises(AssertionError, match=r"gradient is off by 0\.01"):
        kernels.check(Turn("cpu", 0), "ErrorFreeSort", {}, "permutation", 9)


def test_a_gpu_gets_every_length_that_training_uses_and_every_model_of_the_paper():
    project = load_project(REPOSITORY, "paper")
    items = {name: list(phase.items(project, True)) for name, phase in PHASES.items()}

    assert {item.arguments["n"] for item in items["kernels"]} >= {9, 15, 32}
    timed = [item.arguments["settings"] for item in items["estimates"]]
    assert {each["n"] for each in timed if each.get("task") == "mnist_digits"} >= {3, 15, 32}
    assert sum(phase.share for phase in PHASES.values()) == pytest.approx(1)


@pytest.mark.parametrize(("captured", "end"), [(True, "1 | 20× | 10× |"), (False, "5× | 2.5× |")])
def test_a_step_is_credited_to_its_graph_only_if_that_was_captured(captured, end):
    seconds = {"plain": 0.02, "plain, batch ready": 0.01, "eager": 0.004, "graph": 0.001}
    checkup = Checkup("cuda", {"gpu": "An invented GPU"}, {}, None, "paper", "2000-01-01")
    checkup.phases["steps"] = [Result("model", "ok", {"seconds": seconds, "captured": captured})]

    row = markdown(checkup).splitlines()[-1]
    assert row.endswith(end)
    assert ("not captured" in row) != captured


@pytest.mark.parametrize("content", ["", "[]", '{"format": 1}', '{"format": 1, "phases": 3}'])
def test_a_file_that_is_no_checkup_is_named(project, capsys, content):
    project.write("other.json", content)
    project.only_study("trial: {task: mnist_fragments, n: 4}\nseeds: [1]")
    for command in (["checkup", "--show"], ["plan", "--timings"]):
        assert cli.main([*command, "other.json"]) == 1
        assert "other.json is damaged" in capsys.readouterr().err
