"""Whatever is edited and run, in whatever order, no number from other inputs is shown."""

import shutil
import sys
from pathlib import Path

from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    rule,
    run_state_machine_as_test,
)
from stand_in import TRIAL, Inputs, Shown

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
