"""`sortsweep.run`, `plan` and `load_curves`, and a user's own optimiser and schedule."""

import re
import sys

import numpy as np
import pytest
import torch
from project_support import REPOSITORY, TINY

import sortsweep
from sortsweep import UserError, cli

TRIAL = {"task": "mnist_fragments", "n": 4, "steps": 6, "evaluations": 3}
TRIAL |= {"valid_sequences": 50, "test_sequences": 50}
STUDY = {"name": "mine", "trial": TRIAL, "grid": {"lr": np.array([1e-3, 3e-3])}, "seeds": range(2)}
MANUAL = (REPOSITORY / "docs" / "studies.md").read_text("utf-8")


def test_a_mapping_is_saved_run_planned_and_read(project):
    torch.manual_seed(5)
    before = torch.get_num_threads(), torch.get_rng_state().tolist()
    runs = sortsweep.run(STUDY, local=True, where={"seed": 0})
    plan, curves = sortsweep.plan("mine"), sortsweep.load_curves("mine")

    assert (torch.get_num_threads(), torch.get_rng_state().tolist()) == before
    assert runs[["lr", "seed"]].values.tolist() == [[1e-3, 0], [3e-3, 0]]
    assert plan[["lr", "runs", "missing"]].values.tolist() == [[1e-3, 2, 1], [3e-3, 2, 1]]
    assert curves.step.tolist() == [2, 4, 6] * 2
    assert curves.groupby("lr").valid_ew.max().tolist() == runs.valid_ew.tolist()
    assert len(sortsweep.run("mine", local=True)) == 4


def test_only_a_file_that_it_saved_is_replaced_and_only_by_a_sound_study(project):
    path, small = project.root / "sweeps" / "mine.yaml", {"name": "mine", "trial": TRIAL}
    sortsweep.run(small, local=True)
    sortsweep.run(small | {"title": "Second"}, local=True)
    with pytest.raises(UserError, match="gird"):
        sortsweep.run(small | {"gird": {}}, local=True)
    path.write_text(edited := path.read_text() + "# mine now\n")
    with pytest.raises(UserError, match="edited by hand"):
        sortsweep.run(small, local=True)

    assert "Second" in edited
    assert path.read_text() == edited


def test_a_mistake_has_the_commands_message(project, capsys):
    project.study(f"trial: {{{TINY}, lr: fast}}")
    cli.main(["run", "mine", "--local"])
    with pytest.raises(UserError) as raised:
        sortsweep.run("mine", local=True)

    assert str(raised.value) == capsys.readouterr().err.strip()


def test_a_script_trains_on_ray_and_is_told_to_move_its_own_plug_in(project):
    script = f"""
        import sortsweep

        def own(scores, keys, mask): ...

        try:
            sortsweep.run({{"name": "own", "trial": {TRIAL} | {{"method": own}}}})
        except sortsweep.UserError as error:
            print(error)
        print("outcomes", *sortsweep.run({{"name": "mine", "trial": {TRIAL}}}).outcome)
    """
    output = project.run(sys.executable, project.write("script.py", script))

    assert "own is defined in a notebook" in output
    assert "Training with Ray" in output
    assert "outcomes finished" in output
    assert not (project.root / "sweeps" / "own.yaml").exists()


def test_the_manuals_optimiser_and_schedule_are_named_swept_and_resumed(project):
    project.write("own.py", re.search(r"```python\n(import torch\n.*?)```", MANUAL, re.S)[1])
    trial = TRIAL | {"optimizer": "own:rmsprop", "schedule": "own:linear"}
    study = {"name": "mine", "trial": trial, "grid": {"floor": [0, 1], "alpha": [0.5, 0.9]}}
    whole = sortsweep.run(study, local=True)
    curves = sortsweep.load_curves("mine")
    (project.root / "runs").rename(project.root / "aside")
    queue = project.queue(project.root / "sweeps" / "mine.yaml")
    for job in list(iter(queue.next_job, None)):
        project.trainer(queue).train(job.until(2))
    sortsweep.run(study, local=True)

    assert whole.run.nunique() == curves[curves.step == 6].loss.nunique() == 4
    assert sortsweep.load_curves("mine").equals(curves)
    project.write("own.py", (project.root / "own.py").read_text() + "# edited\n")
    assert sortsweep.plan("mine").missing.tolist() == [1] * 4


def test_sgd_on_a_cosine_equals_torchs_own_as_plug_ins(project):
    project.write(
        "own.py",
        """
        import math

        def cosine(progress, steps):
            return (1 + math.cos(math.pi * progress * (steps - 1) / steps)) / 2
        """,
    )
    rows = [
        {"optimizer": "sgd", "schedule": "cosine"},
        {"optimizer": "torch.optim:SGD", "schedule": "own:cosine", "momentum": 0.9},
        {"optimizer": "sgd", "schedule": "constant"},
    ]
    sortsweep.run({"name": "mine", "trial": TRIAL | {"lr": 0.1}, "rows": rows}, local=True)
    built_in, own, constant = sortsweep.load_curves("mine").query("step == 6").loss

    assert built_in == pytest.approx(own, rel=1e-4)
    assert built_in != pytest.approx(constant, rel=1e-3)


@pytest.mark.parametrize("role", ["optimizer", "schedule"])
def test_a_function_of_another_form_is_refused(project, role):
    project.write("own.py", "def nothing(): ...")
    with pytest.raises(UserError, match=r"must be callable as nothing\(p"):
        project.load(f"trial: {{{TINY}, {role}: 'own:nothing'}}")
