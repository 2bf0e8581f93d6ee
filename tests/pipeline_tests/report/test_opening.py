"""The first screen, and the README's copy of it, from invented scores."""

from dataclasses import replace

import pytest
from invented_store import SHORT, InventedStore

from sortsweep import cli
from sortsweep.planning.snapshot import snapshot_of_store
from sortsweep.report.campaign import load_campaign
from sortsweep.report.document import Claim
from sortsweep.report.markdown import markdown
from sortsweep.report.sections.overview import verdicts
from sortsweep.report.sections.overview.opening import opening
from sortsweep.report.summary import Summary

CLAIM = Claim("Cats sort", "§1", "holds", "By a whisker.")


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path / "runs")


def first_screen(store, claims=(), shipped=None):
    found = opening(load_campaign(snapshot_of_store(store, "test")), claims, [], shipped)
    return found, {finding.topic: finding.text for finding in found.findings}


def test_it_counts_what_is_judged_and_what_is_not(store):
    cells = [
        store.cell([94.5, 94.7], n=3),  # the paper has 94.8 (96.4)
        store.cell([80, 80], n=5),  # and 86.9
        store.cell([74.2], n=7, departures=SHORT),
        store.cell([1, 2], n=9, departures=SHORT, valid=(1, 12)),
    ]
    store.study("table1", cells)

    found, texts = first_screen(store)

    assert found.answer == (
        "1 of the 2 published values that were rerun like for like reproduces. "
        "The other 337 are not judged."
    )
    for words in (
        "(Table 1, 2 seeds): 1 reproduced, 1 lower and 0 higher",
        "differs by −6.9 to −0.2 points",
        "2 cells ran on a reduced protocol or too few seeds to be judged (1 on one seed and 1 with",
        "335 cells have no result",
    ):
        assert words in texts["The published values"]
    assert "323 values of Tables 1, 2 and 14–20" in texts["What still needs a GPU"]
    assert [key.text for key in found.figure.keys] == [
        *("not judged (1)", "not learned (1)", "reproduced (1)", "lower (1)")
    ]
    assert "acc_ew" not in found.figure.caption


def test_it_shows_why_a_cell_whose_acc_em_agrees_is_lower(store):
    store.study("table1", [store.cell([87.1, 87.1], n=5)])  # the paper has 86.9 (94.1)

    found, texts = first_screen(store)

    assert "0 reproduced, 1 lower" in texts["The published values"]
    assert "differs by +0.2 points, and our acc_ew by −5.4" in texts["The published values"]
    assert "In 1 cell only acc_ew differs" in found.figure.caption


def test_each_claim_goes_to_the_finding_of_its_verdict(store):
    claims = [
        replace(CLAIM, reduced=True),
        replace(CLAIM, statement="Dogs sort", verdict="does not hold"),
        replace(CLAIM, statement="Owls sort", verdict="cannot tell"),
        replace(CLAIM, statement="Ants win", source="ours", central=True, grounds="by 2"),
    ]

    found, texts = first_screen(store, claims)

    assert found.answer.startswith("None of the paper's 339 values has been judged")
    assert texts["The central claim"] == "“Ants win” holds in our own match (by 2)."
    assert texts["What holds"] == "Cats sort (in reduced runs)."
    assert texts["What does not hold"] == (
        "The runs refute “Dogs sort” (§1). They leave 1 further published claim open."
    )


@pytest.mark.parametrize(
    ("theirs", "partial", "stands"),
    [
        ("does not hold", False, False),
        ("cannot tell", True, False),
        ("cannot tell", False, True),
        ("holds", True, True),
    ],
)
def test_a_smaller_run_does_not_overrule_the_shipped_verdict(store, theirs, partial, stands):
    ours = replace(CLAIM, partial=partial)
    shipped = Summary("Theirs.", [], {CLAIM.statement: replace(CLAIM, verdict=theirs)})

    found, texts = first_screen(store, [ours], shipped)

    assert ("Cats sort" in texts["What holds"]) == stands
    assert ("“Cats sort” holds in this run, but" in found.shipped) != stands
    [table] = verdicts.summary([ours], shipped).blocks
    assert f"| *holds* | *{theirs}*" in markdown(table)


def test_the_findings_replace_only_what_is_between_a_readmes_marks(store, tmp_path, capsys):
    store.study("mine", [store.cell([90], n=3)])
    readme, out = tmp_path / "README.md", tmp_path / "my report"
    command = ["report", "--from", str(tmp_path), "--out", str(out), "--readme", str(readme)]

    readme.write_bytes(b"No marks")
    assert cli.main(command) == 1
    assert "Add the lines <!-- findings -->" in capsys.readouterr().err
    assert readme.read_bytes() == b"No marks"

    readme.write_bytes(b"caf\xe9\r\n<!-- findings -->\r\nstale\r\n<!-- /findings -->\r\nend")
    assert cli.main(command) == 0
    first, _, *findings, _, last = readme.read_bytes().split(b"\r\n")
    assert (first, len(findings), last) == (b"caf\xe9", 5, b"end")
    assert findings[2].startswith(b"- **[What holds](my%20report/tables/claims.md):** ")
