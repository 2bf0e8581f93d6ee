"""A part's results move only together with its revision, which is in the names of its runs.

To pin a case, list its `kind` and `given` in pinned_results.json, with no `values`, and run this
file with REPIN=1. A case whose revisions were raised is pinned anew in the same way.
`losses` shortens a case whose third loss moves by more than the tolerance when the weights move by
one unit in the last place, as they do between CPUs.
"""

import json
import os
import pkgutil
from collections import Counter
from pathlib import Path

import pytest
import torch
from project_support import REPOSITORY
from ranking_support import clicks, prepare_frame
from training_support import SMALL

from sortsweep.experiments.catalog import KINDS
from sortsweep.experiments.figures.kind import FIGURES
from sortsweep.experiments.robust_regression.kind import GRIDS
from sortsweep.experiments.sorting.trial import Learner
from sortsweep.experiments.topk.trial import Classifier
from sortsweep.parts.methods import METHODS
from sortsweep.parts.scorers import SCORERS
from sortsweep.parts.tasks import TASKS
from sortsweep.store import Store
from sortsweep.training import precision
from sortsweep.training.archive import pack
from sortsweep.trial import Context

pytestmark = pytest.mark.usefixtures("one_thread")
FILE = Path(__file__).with_name("pinned_results.json")
PINNED = json.loads(FILE.read_text())


def settings_of(case):
    small = SMALL if case["kind"] in ("sorting", "examples") else {}
    return KINDS[case["kind"]].resolve(small | case["given"], {})


def arrays_of(kind, settings, request):
    need = kind.data(settings)
    if need is None:
        return {}
    if need.form == "lists":
        return prepare_frame(request.getfixturevalue("tmp_path"), clicks()).arrays()
    if need.name in ("mnist", "own"):
        return request.getfixturevalue("digits")
    return request.getfixturevalue("real")(settings, kind)


def numbers_in(content):
    if isinstance(content, dict):
        content = list(content.values())
    if isinstance(content, list | tuple):
        return [number for each in content for number in numbers_in(each)]
    return [content] if isinstance(content, int | float) else []


def outputs_by_type(learner):
    """Rounding in bfloat16 differs between CPUs. Which layers are in bfloat16 does not."""
    types = Counter()
    for layer in learner.scorer.modules():
        layer.register_forward_hook(lambda _, __, out: types.update([getattr(out, "dtype", None)]))
    learner.step(1)
    return [types[torch.bfloat16], types[torch.float32]]


def values_of(kind, settings, arrays):
    if settings.get("precision") == "mixed":
        return outputs_by_type(Learner(settings, arrays, "cpu"))
    if kind.name in ("sorting", "topk"):
        learner = (Learner if kind.name == "sorting" else Classifier)(settings, arrays, "cpu")
        return [float(learner.step(step)) for step in (1, 2, 3)]
    weights = pack(Learner(settings, arrays, "cpu").weights()) if kind.name == "examples" else None
    trial = pkgutil.resolve_name(kind.trial)
    result = trial(settings | {"of": "a run"}, arrays, Context(load=lambda: weights))
    if kind.name == "speed":  # its times are the machine's, and a busy one climbs less far
        return [len(result.metrics), *(point["step"] for point in result.curve[:1])]
    if kind.name == "ranking":
        # Early on, two scores lie so close that a CPU's rounding can swap them, and a metric jumps.
        *early, last = result.curve
        return [*(point["loss"] for point in early if "loss" in point), *last.values()]
    numbers = numbers_in(result.details)
    return [*result.metrics.values(), len(numbers), sum(map(abs, numbers))]


@pytest.mark.parametrize(
    "case", PINNED, ids=lambda case: "-".join(map(str, [case["kind"], *case["given"].values()]))
)
def test_results_move_only_with_a_revision(case, request, monkeypatch):
    monkeypatch.setattr(precision, "uses_bfloat16", lambda chosen, _device: chosen == "mixed")
    kind, settings = KINDS[case["kind"]], settings_of(case)
    values = values_of(kind, settings, arrays_of(kind, settings, request))[: case.get("losses")]
    if os.environ.get("REPIN") and case.get("revisions") != kind.revisions(settings):
        case.update(revisions=kind.revisions(settings), values=[float(f"{x:.6g}") for x in values])
        FILE.write_text("[\n" + ",\n".join(f"  {json.dumps(each)}" for each in PINNED) + "\n]\n")

    assert kind.revisions(settings) == case["revisions"]
    # Muon computes in bfloat16, which each CPU rounds in its own way.
    tolerance = 1e-2 if settings.get("optimizer") == "muon" else 2e-3
    assert values == pytest.approx(case["values"], rel=tolerance), "raise the part's revision"


def test_every_part_has_a_pinned_case():
    pinned = {case["kind"] for case in PINNED}
    pinned.update(value for case in PINNED for value in settings_of(case).values())

    assert {*KINDS, *METHODS, *SCORERS, *TASKS, *FIGURES, *GRIDS, "muon", "mixed"} <= pinned


def test_every_shipped_record_is_of_todays_revisions_and_keeps_its_name():
    store = Store(REPOSITORY / "reports" / "published" / "runs")
    records = list(map(store.record, store.run_names()))

    assert len(records) > 1500
    for record in records:
        kind = KINDS[record.kind]
        assert kind.revisions(record.settings) == record.revisions, record.run
        assert kind.run_name(record.settings, record.data and record.data["digest"]) == record.run
