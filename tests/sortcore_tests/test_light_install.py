"""The sortcore wheel, and the manual's examples in an environment that holds nothing else."""

import csv
import json
import re
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

REPOSITORY = Path(__file__).parents[2]
PAGES = ["docs/sortcore.md", "sortcore/README.md"]

# Runs each example by itself, and prints the `before` and `after` of those that have them.
RUNNER = """
import importlib.util, json, sys
sys.path.insert(0, sys.argv[1])
import torch
already = set(sys.modules)
import sortcore
assert not {"numba", "torch._dynamo", "triton"} & (set(sys.modules) - already), "a slow import"
assert not any(map(importlib.util.find_spec, ["sortsweep", "scipy", "sklearn", "ray"]))
found = {}
for title, example in json.load(sys.stdin):
    torch.manual_seed(0)
    exec(example, names := {})
    if "after" in names:
        found[title] = [float(names["before"]), float(names["after"])]
print(json.dumps(found))
"""


def link_dependencies(of, site, extras=("",)):
    """Do what pip would, from the packages that are installed here."""
    for requirement in map(Requirement, of.requires or []):
        marker = requirement.marker
        if marker and not any(marker.evaluate({"extra": extra}) for extra in extras):
            continue
        dependency = distribution(requirement.name)
        tops = {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}
        if missing := [top for top in tops if not (site / top).exists()]:
            for top in missing:
                (site / top).symlink_to(dependency.locate_file(top))
            link_dependencies(dependency, site, ("", *requirement.extras))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("light")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=REPOSITORY / "sortcore", check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(site := folder / "site")
    return site


def test_the_wheel_holds_the_package_and_asks_for_little(site):
    def sources(root):
        files = (root / "sortcore").rglob("*.py*")
        return {file.relative_to(root) for file in files if "__pycache__" not in file.parts}

    [metadata] = map(Distribution.at, site.glob("sortcore-*.dist-info"))
    whole = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]

    assert sources(site) == sources(REPOSITORY)
    assert (site / "sortcore" / "py.typed").exists()
    assert {Requirement(each).name for each in metadata.requires} == {
        "llvmlite",
        "numba",
        "numpy",
        "torch",
    }
    assert set(metadata.requires) <= set(whole["dependencies"])
    assert metadata.version == whole["version"]
    assert metadata.read_text("licenses/LICENSE") == (REPOSITORY / "LICENSE").read_text()


def run_examples(site, *, on_real_data):
    link_dependencies(Distribution.at(next(site.glob("sortcore-*.dist-info"))), site)
    examples = [
        (section.partition("\n")[0], example)
        for page in PAGES
        for section in re.split(r"^#+ ", (REPOSITORY / page).read_text("utf-8"), flags=re.M)
        for example in re.findall(r"```python\n(.*?)```", section, re.DOTALL)
        if ("open(" in example) == on_real_data
    ]
    command = [sys.executable, "-I", "-S", "-c", RUNNER, site]
    output = subprocess.check_output(command, input=json.dumps(examples), text=True, cwd=site)
    return json.loads(output.splitlines()[-1])


def test_the_protein_recipe_learns_from_a_file_in_flips_form(site, shared):
    with (shared / "data/gb1/gb1.csv").open() as file:
        lines = [
            f"{'M' * 38}{row['variant'][:3]}{'M' * 12}{row['variant'][3]},{row['fitness']},{part}"
            for row in csv.DictReader(file)
            for part in [row["two_vs_rest"].replace("valid", "train")]
        ]
    (site / "splits").mkdir()
    (site / "splits/two_vs_rest.csv").write_text("\n".join(["sequence,target,set", *lines]))
    before, after = run_examples(site, on_real_data=True)["Rank correlation"]

    assert before < 0.3 < 0.62 < after


def test_the_recipes_learn_with_only_the_wheel_and_its_dependencies(site):
    found = run_examples(site, on_real_data=False)

    assert found["A quantile loss"][1] < found["A quantile loss"][0] / 3
    assert found["Top-k selection"][0] < 1 < 1.5 < found["Top-k selection"][1]
    assert found["Learning to rank"][0] < 0.8 < 0.9 < found["Learning to rank"][1]
    assert found["Routing to experts"][1] < found["Routing to experts"][0] / 3
    assert found["Sampling a subset"][0] < 0.3 < 0.8 < found["Sampling a subset"][1]
