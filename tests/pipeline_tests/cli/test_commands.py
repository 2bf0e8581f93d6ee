"""The commands that need no Ray."""

import csv
import shutil
import subprocess
import sys
import zipfile

import pytest
from project_support import REPOSITORY, TINY, Folder

import sortsweep
from sortsweep import cli

GRID = f"trial: {{{TINY}}}\ngrid: {{steepness: [5, 20]}}\n"
OWN = """
    import torch
    import sortcore

    class Own(sortcore.Sorter):
        def __init__(self, sharpness=1.0, *, power=2):
            super().__init__()
            self.sharpness, self.power = sharpness, power

        def batch_permutation(self, x):
            gaps = (x[:, :, None] - x.sort().values[:, None, :]).abs() ** self.power
            return (-self.sharpness * gaps).softmax(dim=1)

    def linear(item_shape, width=3):
        size = torch.Size(item_shape).numel()
        layers = [torch.nn.Linear(size, width), torch.nn.Linear(width, 1)]
        return torch.nn.Sequential(torch.nn.Flatten(2), *layers, torch.nn.Flatten(1))
"""


def heavy_imports(project, *arguments):
    script = (
        "import sys; from sortsweep.cli import main; main(sys.argv[1:]);"
        "print('\\nloaded', *{'torch', 'ray', 'optuna', 'mlflow', 'numpy'} & set(sys.modules))"
    )
    output, _, loaded = project.run("python", "-c", script, *arguments).rpartition("loaded")
    return output, loaded.split()


def test_a_run_with_nothing_missing_imports_nothing_heavy(project):
    project.write("own.py", OWN)
    search = "search: {trials: 2, space: {lr: {log: [1e-3, 1e-2]}}}"
    study = project.study(f"trial: {{{TINY}, method: 'own:Own'}}\n{search}")
    project.train(study)

    output, loaded = heavy_imports(project, "run", study, "--csv", "out/rows.csv")

    assert loaded == []
    assert "own:Own" in (project.root / "out" / "rows.csv").read_text()
    assert "test_em" in output


def test_a_damaged_data_file_stops_a_run_before_ray_starts(project):
    project.write("digits.npz", "not an archive")
    params = (project.root / "params.yaml").read_text()
    project.write("params.yaml", params.replace("source: mlxtend", "source: digits.npz"))

    output, loaded = heavy_imports(project, "run", project.study(GRID))

    assert "digits.npz" in output
    assert "Traceback" not in output
    assert "ray" not in loaded


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["run", "absent.yaml"], "Cannot read absent.yaml: No such file"),
        (["run", "mine", "--where", "stepness=5"], 'Did you mean "steepness"'),
        (["run", "mine", "--where", "steepness=6"], "matches no run"),
        (["run", "mine", "--address", "ray://head:10001"], "not the address of a Ray head"),
        (["plan", "--profile", "papr"], 'Did you mean "paper"'),
        (["predict", "abc", "a.png"], 'has no run "abc"'),
        (["report", "--from", "sweeps"], "holds no manifests"),
        (["init", "."], "exists already. Nothing was written"),
    ],
)
def test_a_bad_command_gets_one_message(project, capsys, arguments, expected):
    project.study(GRID)

    assert cli.main(arguments) == 1
    assert expected in capsys.readouterr().err


def test_a_plugins_arguments_are_swept_and_a_profile_leaves_them_alone(project):
    project.write("own.py", OWN)
    text = f"""
        trial: {{{TINY}, scorer: 'own:linear'}}
        grid: {{method: ['own:Own', neuralsort], sharpness: [1, 10]}}
    """
    plan, ran = project.train(project.study(text))

    assert [job.settings.get("sharpness") for job in ran] == [1, 10, None]
    assert plan.records[ran[0].run].curve != plan.records[ran[1].run].curve
    assert plan.records[ran[0].run].metrics["parameters"] == 197 * 3 + 4
    with pytest.raises(sortsweep.UserError, match='Did you mean "sharpness"'):
        project.load(text.replace("sharpness", "sharpnes"))
    with pytest.raises(sortsweep.UserError, match="subclass"):
        project.load(text.replace("own:Own", "own:linear"))


def test_a_copy_of_the_records_and_manifests_is_enough_for_report_and_track(project, tmp_path):
    project.train(project.study(GRID))
    colleague = Folder.init(tmp_path / "colleague")
    no_weights = shutil.ignore_patterns("*.pt")
    shutil.copytree(project.root / "runs", colleague.root / "runs", ignore=no_weights)

    assert {"torch", "ray"}.isdisjoint(heavy_imports(colleague, "report")[1])
    assert heavy_imports(colleague, "report")[1] == []  # nothing is new
    assert "2 runs" in colleague.run("sortsweep", "track")
    with (colleague.root / "reports" / "quick" / "runs.csv").open() as file:
        assert {row["run"] for row in csv.DictReader(file)} == set(project.records())
    assert not (colleague.root / "data").exists()


def test_the_wheel_holds_the_project_that_init_writes(project, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=REPOSITORY, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").iterdir()
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    (site / "sortsweep" / "template" / "sweeps" / "marker.yaml").touch()

    project.run("python", "-m", "sortsweep", "init", "demo", env={"PYTHONPATH": str(site)})

    written = {path.name for path in (project.root / "demo" / "sweeps").iterdir()}
    assert written == {"marker.yaml", *(path.name for path in (REPOSITORY / "sweeps").iterdir())}
    for name in ("sortcore/py.typed", "sortsweep/report/published.csv"):
        assert (site / name).is_file()

    demo = Folder(project.root / "demo")
    demo.run("python", "-m", "sortsweep", "report", env={"PYTHONPATH": str(site)})
    claims = (demo.root / "reports" / "quick" / "tables" / "claims.md").read_text(encoding="utf-8")
    assert "no softening error | §3, Proposition 3 | *not run* | *holds* |" in claims


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        ("task: mnist_digits, n: 3, scorer: digit_cells, downscale: 3", "must divide a digit's 28"),
        ("task: mnist_fragments, n: 9, scorer: jigsaw, downscale: 5", "9 tiles under 2 pixels"),
    ],
)
def test_images_too_coarse_for_our_scorers_are_refused_before_training(
    project, capsys, trial, expected
):
    assert cli.main(["run", str(project.study(f"trial: {{{trial}}}"))]) == 1
    assert expected in capsys.readouterr().err
