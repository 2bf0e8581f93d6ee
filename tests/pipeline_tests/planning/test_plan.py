"""Which runs a command trains, and in what order. The trials are real, and run in this process."""

import json
import shutil

import pytest
from project_support import TINY, Folder

from sortsweep import UserError
from sortsweep.store.records import read_record
from sortsweep.store.results import summarise

GRID = f"trial: {{{TINY}}}\ngrid: {{steepness: [5, 20]}}\nseeds: [42, 84]\n"
SEARCH = f"""\
trial: {{{TINY.replace("steps: 20", "steps: 18")}, evaluations: 9}}
seeds: [42, 84]
search:
  trials: 12
  batch: 6
  halving: {{factor: 3, rungs: 3}}
  space:
    lr: {{log: [1e-4, 3e-2]}}
    hard_weight: {{linear: [0, 1]}}
    sigmoid: {{choice: [cauchy, optimal]}}
"""


def search_of(plan):
    return plan.manifests()[0].cells[0].search


def test_runs_go_seed_by_seed_and_are_never_trained_again(project):
    _, first = project.train(project.study(GRID))
    _, again = project.train(project.study(GRID))
    _, added = project.train(project.study(GRID.replace("20]", "20, 7]")))
    _, other = project.train(project.study(GRID.replace("5,", "5.0,"), name="other"))

    def cells(jobs):
        return [(job.settings["steepness"], job.settings["seed"]) for job in jobs]

    assert cells(first) == [(5, 42), (20, 42), (5, 84), (20, 84)]
    assert cells(added) == [(7, 42), (7, 84)]
    assert again == other == []


def test_a_part_of_a_study_leaves_the_rest_in_its_manifest(project):
    plan, ran = project.train(project.study(GRID), where={"steepness": [20], "seed": [84]})
    [manifest] = plan.store.manifests("quick")

    results = summarise(manifest, plan.records.of([manifest]))
    assert len(ran) == 1
    assert [result.status for result in results] == ["not_run", "partial"]


def test_a_cell_whose_data_is_not_here_keeps_its_runs_in_the_manifest(project):
    text = f"trial: {{{TINY.replace('task: mnist_fragments, ', '')}}}\n"
    study = project.study(text + "grid: {task: [mnist_fragments, cifar10_fragments]}")
    before = project.train(study, where={"task": ["mnist_fragments"]})[0].store.manifests("quick")
    shutil.rmtree(project.root / "data")

    plan, _ = project.train(study, where={"task": []})

    assert before[0].cells[0].runs
    [after] = plan.store.manifests("quick")
    assert [cell.runs for cell in after.cells] == [cell.runs for cell in before[0].cells]
    assert any(cell.unchecked and cell.runs for cell in after.cells)


def test_a_truncated_record_is_named_and_only_its_run_is_redone(project, caplog):
    plan, ran = project.train(project.study(GRID))
    path = plan.store.record_path(ran[1].run)
    before = read_record(path)
    path.write_bytes(path.read_bytes()[:100])

    _, redone = project.train(project.study(GRID))

    assert redone == [ran[1]]
    assert f"{path} is damaged" in caplog.text
    assert read_record(path).metrics == before.metrics


def test_a_record_of_a_later_format_is_refused_and_kept(project):
    plan, ran = project.train(project.study(GRID), most=1)
    path = plan.store.record_path(ran[0].run)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))

    with pytest.raises(UserError, match="has format 2"):
        project.plan(project.study(GRID))


def test_a_search_stops_poor_trials_and_runs_its_winner_on_every_seed(project):
    plan, ran = project.train(project.study(SEARCH))
    search, records = search_of(plan), project.records()
    whole = [trial for trial in search.trials if not trial.stopped]

    assert set(search.space) == {"lr", "hard_weight", "sigmoid"}
    assert {trial.steps for trial in search.trials} == {2, 6, 18}
    assert search.winner == max(whole, key=lambda trial: trial.score).values
    assert sum(search.importance.values()) == pytest.approx(1, abs=0.01)
    for trial in search.trials:
        record = records[trial.run]
        assert record["outcome"] == ("stopped" if trial.stopped else "finished")
        assert record["settings"]["seed"] == 7
    assert [job.settings["seed"] for job in ran[-2:]] == [42, 84]
    assert all(search.winner.items() <= job.settings.items() for job in ran[-2:])


def test_a_search_is_the_same_in_any_order_and_after_interruptions(project, tmp_path):
    study = project.study(SEARCH)
    other = Folder(shutil.copytree(project.root, tmp_path / "other"))
    straight, _ = project.train(study)

    while (interrupted := other.train(study, backwards=True, most=5))[1]:
        pass

    assert search_of(interrupted[0]) == search_of(straight)


def test_a_search_is_worked_out_again_from_the_records_alone(project):
    study = project.study(SEARCH)
    first, _ = project.train(study)
    shutil.rmtree(project.root / "runs" / "searches")

    again, ran = project.train(study)

    assert ran == []
    assert search_of(again) == search_of(first)


def test_a_stopped_trial_is_no_finished_run_and_goes_on_from_its_checkpoint(project, caplog):
    plan, ran = project.train(project.study(SEARCH), most=2)
    intact, damaged = ran
    checkpoint = plan.store.checkpoint_path(damaged.run)
    checkpoint.write_bytes(checkpoint.read_bytes()[:1000])
    seconds = plan.records[intact.run].seconds
    rows = [{k: v for k, v in job.settings.items() if k != "seed"} for job in ran]

    plan, finals = project.train(project.study(f"rows: {json.dumps(rows)}\nseeds: 7", "final"))

    assert [job.run for job in finals] == [intact.run, damaged.run]
    assert [plan.records[job.run].outcome for job in finals] == ["finished", "finished"]
    assert plan.records[intact.run].seconds > seconds
    assert f"{checkpoint} is damaged" in caplog.text
    assert not list(project.root.glob("runs/*/checkpoint.pt"))


def test_a_diverged_seed_is_recorded_and_shown(project):
    plan, _ = project.train(project.study(f"trial: {{{TINY}, lr: 1e20}}"))
    [manifest] = plan.store.manifests("quick")

    [result] = summarise(manifest, plan.records.of([manifest]))
    assert result.status == "diverged"
    assert project.train(project.study(f"trial: {{{TINY}, lr: 1e20}}"))[1] == []


def test_examples_come_from_the_trained_model(project):
    plan, ran = project.train(project.study(GRID + "examples: {steepness: 5}"))
    [name] = plan.store.manifests("quick")[0].examples
    record = plan.records[name]

    assert record.settings["of"] == ran[0].run
    assert [sequence["correct"] for sequence in record.details["sequences"]] == [1, 1, 0, 0]
    for sequence in record.details["sequences"]:
        assert (sequence["predicted_order"] == sequence["true_order"]) == sequence["correct"]
