"""The tutorial, as it is written."""

import json
import re
import shlex
import shutil

import pytest
from project_support import REPOSITORY, Folder

TUTORIAL = (REPOSITORY / "docs" / "tutorial.md").read_text(encoding="utf-8")
STEP = re.compile(r"(?:(Save this as|to the end of) `(\S+)`.*?)?```(\w+)\n(.*?)```", re.S)


def follow(folder):
    """Yield each command with the project and what it printed."""
    for verb, name, language, text in STEP.findall(TUTORIAL):
        if language != "sh":
            with (folder.root / name).open("w" if verb == "Save this as" else "a") as file:
                file.write(text)
            continue
        for words in (shlex.split(line, comments=True) for line in text.splitlines()):
            if words[0] == "cd":
                folder = Folder(folder.root / words[1])
            elif words[0] != "pip":
                yield " ".join(words), folder, folder.run(*words)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_new_sorter_ends_in_a_two_column_paper(tmp_path):
    searches = []
    for command, project, output in follow(Folder(tmp_path)):
        if command.startswith("sortsweep run"):
            manifest = project.root / "runs" / "manifests" / "quick" / f"{command.split()[2]}.json"
            cells = json.loads(manifest.read_text())["cells"]
            searches.append(([cell["search"] for cell in cells], output, project.records()))

    (first, advice, before), (widened, _, after), (reused, _, last) = searches
    assert "`then`" in advice
    assert [[len(each["trials"]) for each in found] for found in (first, widened)] == [
        [4] * 4,
        [8] * 4,
    ]
    assert [each["trials"][:4] for each in widened] == [each["trials"] for each in first]
    assert all(after[run] == record for run, record in before.items())
    ours = [trial["values"] for trial in widened[0]["trials"]]
    assert {(values["kernel"], "tail" in values) for values in ours} == {
        ("gauss", False),
        ("heavy", True),
    }
    assert reused == widened
    assert " tail " in project.run("sortsweep", "runs", "short")
    assert len(last) - len(after) == 4 * 3

    report = project.root / "reports" / "quick"
    table = (report / "tables" / "study_long.tex").read_text()
    assert "\nOurs & rank MSE & " in table
    assert table.count("textbf") >= 2
    assert "corrected for 3 comparisons" in table
    log = (project.root / "paper.log").read_text(errors="replace")
    assert not re.findall("Overfull|undefined|too large", log)
    assert "scores_study_long.pdf" in log
    page = re.sub(
        r"<style>.*?</style>|<[^>]*>", "", (report / "index.html").read_text(), flags=re.S
    )
    assert not re.findall(r"(?i)paper|published|protocol|shipped|claim", page)

    left_out = shutil.ignore_patterns("runs", "manifests", "reports")
    on_ray = Folder(shutil.copytree(project.root, tmp_path / "on_ray", ignore=left_out))
    on_ray.run("sortsweep", "run", "long", "--where", "method=kernel_rank:KernelRank")
    assert len(records := on_ray.records()) == 8 + 3
    for field in ("settings", "metrics", "curve", "weights"):
        assert all(record[field] == last[run][field] for run, record in records.items())
