"""Whatever is edited and run, in whatever order, no number is stale and no work is lost."""

import contextlib
import shutil
import sys
import zipfile
from pathlib import Path

from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from stand_in import TRIAL, Inputs, Shown, makers_of

from sortsweep import cli
from sortsweep.experiments.sorting.kind import Sorting


def test_each_number_shown_is_what_the_present_inputs_give(project, monkeypatch):
    monkeypatch.setattr(Sorting, "trial", TRIAL)
    seen = set()

    @seed(0)
    class Researcher(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            for folder in ("runs", "data", "sweeps"):
                shutil.rmtree(project.root / folder, ignore_errors=True)
            self.inputs = Inputs().write(project)
            self.has_shown = set()  # the rates that have had a number under this study's name
            self.run()

        @rule(what=st.sampled_from(["steps", "batch_size", "data", "code"]), to=st.integers(1, 3))
        def edit(self, what, to):
            self.inputs = self.inputs.edit(project, **{what: to})

        @rule(name=st.sampled_from(["mine", "ours"]))
        def rename(self, name):
            if name != self.inputs.name:
                self.has_shown = set()
            self.inputs = self.inputs.edit(project, name=name)

        @rule()
        def run(self):
            project.train(Path(self.inputs.name))
            cells = Shown.of(project).cells
            assert [(cell["status"], cell["seeds"]) for cell in cells] == [("measured", 2)] * 2
            self.has_shown = {1, 2}

        @rule(lr=st.sampled_from([1.0, 2.0]))
        def run_one_cell(self, lr):
            project.train(Path(self.inputs.name), where={"lr": [lr]})
            self.has_shown.add(lr)

        @rule(after=st.integers(0, 3))
        def interrupt(self, after):
            project.train(Path(self.inputs.name), most=after)

        @invariant()
        def report(self):
            shown, inputs = Shown.of(project), self.inputs
            assert {cell["study"] for cell in shown.cells} <= {inputs.name}
            scores = []
            for cell, entry in zip(shown.cells, shown.entries, strict=True):
                seen.add(cell["status"])
                if "acc_em" in cell:
                    scores.append(inputs.score(cell["lr"]))
                    assert cell["acc_em"] == scores[-1]
                    assert entry.text.startswith(f"{scores[-1]:.1f}")
                else:
                    assert entry.text == cell["status"].replace("_", " ")
                    assert cell["status"] == "out_of_date" or cell["lr"] not in self.has_shown
            for run in shown.runs:
                is_stale = run["outcome"] == "out of date"
                assert run["test_em"] == ("" if is_stale else str(inputs.score(float(run["lr"]))))
            mean = shown.metrics.get(inputs.name, {}).get("acc_em")
            assert mean == (sum(scores) / len(scores) if scores else None)

    quick = settings(max_examples=8, stateful_step_count=12, deadline=None, database=None)
    run_state_machine_as_test(Researcher, settings=quick)

    assert {"measured", "partial", "out_of_date"} <= seen
    assert "layers" in sys.modules


def test_no_run_that_a_workspace_needs_is_lost_or_parted_from_its_weights(
    project, monkeypatch, tmp_path
):
    monkeypatch.setattr(Sorting, "trial", TRIAL)
    stores = {"one": "../shared", "two": "../shared", "clone": "runs"}
    places, seen = st.sampled_from(list(stores)), set()

    def command(folder, *words):
        with contextlib.chdir(folder.root):
            return cli.main(list(words))

    def whole_runs(*folders):
        """Those whose record and weights lie side by side, in one of these stores."""
        paths = (path for folder in folders for path in folder.glob("*/weights.pt"))
        return {path.parent.name for path in paths if zipfile.is_zipfile(path)}

    @seed(0)
    class Team(RuleBasedStateMachine):
        @initialize()
        def begin(self):
            shutil.rmtree(tmp_path / "team", ignore_errors=True)
            self.folders = {name: type(project)(tmp_path / "team" / name) for name in stores}
            self.inputs = {n: Inputs(store=stores[n]).write(self.folders[n]) for n in stores}
            self.needed = {name: set() for name in stores}  # what its present inputs have trained
            for name in stores:
                self.sweep(name)
            self.edit("clone", 2)

        def store(self, name):
            return self.folders[name].root / stores[name]

        def bundle(self, name):
            return self.folders[name].root / "reports" / "quick" / "runs"

        @rule(name=places, steps=st.integers(1, 3))
        def edit(self, name, steps):
            if steps != self.inputs[name].steps:
                self.inputs[name] = self.inputs[name].edit(self.folders[name], steps=steps)
                self.needed[name] = set()

        @rule(name=places)
        def sweep(self, name):
            if command(self.folders[name], "run", "mine", "--local", "--bundle") == 0:
                self.needed[name] = whole_runs(self.bundle(name))
                assert len(self.needed[name]) == 4
                assert self.needed[name] <= whole_runs(self.store(name))
            else:
                assert not (self.folders[name].root / "rows.npz").exists()

        @rule(name=places)
        def gc(self, name):
            before = whole_runs(self.store(name))
            refused = command(self.folders[name], "gc", "--yes")
            seen.add("refused" if refused else whole_runs(self.store(name)) < before)

        @rule(name=places, other=places)
        def pull(self, name, other):
            if name != other and whole_runs(self.store(name)) >= self.needed[name]:
                shutil.rmtree(self.bundle(name))
                shutil.copytree(self.bundle(other), self.bundle(name))

        @rule(name=places)
        def unmount_or_mount_the_data(self, name):
            here, away = (self.folders[name].root / file for file in ("rows.npz", "away"))
            here.rename(away) if here.exists() else away.rename(here)

        @rule(name=places, is_in_store=st.booleans(), is_deleted=st.booleans())
        def damage_one_of_two_copies(self, name, is_in_store, is_deleted):
            sharing = [other for other in stores if self.store(other).samefile(self.store(name))]
            spare = whole_runs(self.store(name)) & self.needed[name]
            for run in sorted(spare.intersection(*(whole_runs(self.bundle(n)) for n in sharing)))[
                :1
            ]:
                path = (self.store if is_in_store else self.bundle)(name) / run / "weights.pt"
                path.unlink() if is_deleted else path.write_bytes(b"cut")
                seen.add("damaged")

        @invariant()
        def nothing_is_lost_or_mixed(self):
            for name in stores:
                assert self.needed[name] <= whole_runs(self.store(name), self.bundle(name))
                assert all(
                    (self.store(name) / r / "record.json").exists() for r in self.needed[name]
                )
                for record, weights in [
                    *makers_of(self.store(name)),
                    *makers_of(self.bundle(name)),
                ]:
                    assert record == weights

    quick = settings(max_examples=10, stateful_step_count=25, deadline=None, database=None)
    run_state_machine_as_test(Team, settings=quick)

    assert seen == {"refused", "damaged", True, False}
