"""The first screen, and the README's copy of it, from invented scores."""

import re
from dataclasses import replace

import pytest
from invented_store import SHORT, InventedStore

from sortsweep import cli
from sortsweep.report.evidence.claims import Claim, Hypothesis
from sortsweep.report.findings import Conclusions
from sortsweep.report.rendering.markdown import markdown
from sortsweep.report.sections.overview import verdicts
from sortsweep.report.sections.overview.opening import opening

CLAIM = Claim("cats", "Cats sort", "§1", "holds", "By a whisker.")


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path / "runs")


def first_screen(store, claims=(), shipped=None):
    found = opening(store.results(), claims, [], shipped)
    return found, {finding.topic: finding.text for finding in found.findings}


def numbers(text):
    return re.findall(r"[+−]?\d+(?:\.\d+)?", text)


def test_it_counts_what_is_judged_and_what_is_not(store):
    cells = [
        store.cell([94.5, 94.7], n=3),  # the paper has 94.8 (96.4)
        store.cell([80, 80], n=5),  # and 86.9
        store.cell([74.2], n=7, departures=SHORT),
        store.cell([1, 2], n=9, departures=SHORT, valid=(1, 12)),
    ]
    store.study("table1", cells)

    found, texts = first_screen(store)

    assert numbers(found.answer) == ["1", "2", "337"]  # reproduced, judged and not judged
    values = texts["The published values"]
    assert all(part in values for part in ("1 reproduced", "1 lower", "0 higher", "−6.9 to −0.2"))
    # Not judged, of which on one seed and without learning, and then with no result.
    assert numbers(values)[-4:] == ["2", "1", "1", "335"]
    assert numbers(texts["What still needs a GPU"])[:5] == ["323", "1", "2", "14", "20"]
    assert [key.text for key in found.figure.keys] == [
        *("not judged (1)", "not learned (1)", "reproduced (1)", "lower (1)")
    ]
    assert "acc_ew" not in found.figure.caption


def test_it_shows_why_a_cell_whose_acc_em_agrees_is_lower(store):
    store.study("table1", [store.cell([87.1, 87.1], n=5)])  # the paper has 86.9 (94.1)

    found, texts = first_screen(store)

    assert "1 lower" in texts["The published values"]
    assert {"+0.2", "−5.4"} <= set(numbers(texts["The published values"]))
    assert "acc_ew" in found.figure.caption


def test_each_claim_goes_to_the_finding_of_its_verdict(store):
    central = Hypothesis("ants", "Ants win", "ours", "", central=True)
    claims = [
        replace(CLAIM, reduced=True),
        Claim("dogs", "Dogs sort", "§1", "does not hold"),
        Claim("owls", "Owls sort", "§1", "cannot tell"),
        Claim("ants", "Ants win", "ours", "holds", hypothesis=central, grounds="by 2"),
    ]

    _, texts = first_screen(store, claims)

    places = {c.name: [topic for topic in texts if c.statement in texts[topic]] for c in claims}
    assert places == {
        "cats": ["What holds"],
        "dogs": ["What does not hold"],
        "owls": [],
        "ants": ["The central claim"],
    }
    assert "by 2" in texts["The central claim"]
    assert "reduced" in texts["What holds"]
    assert numbers(texts["What does not hold"])[-1] == "1"  # the open one is counted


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
    shipped = Conclusions("Theirs.", [], {CLAIM.statement: replace(CLAIM, verdict=theirs)})

    found, texts = first_screen(store, [ours], shipped)

    assert ("Cats sort" in texts["What holds"]) == stands
    assert ("Cats sort" in found.shipped) != stands
    [table] = verdicts.summary([ours], shipped).contents
    assert f"| *holds* | *{theirs}*" in markdown(table)


def test_the_findings_replace_only_what_is_between_a_readmes_marks(store, tmp_path, capsys):
    store.study("table1", [store.cell([90], n=3)])
    readme, out = tmp_path / "README.md", tmp_path / "my report"
    command = ["report", "--from", str(tmp_path), "--out", str(out), "--readme", str(readme)]

    readme.write_bytes(b"No marks")
    assert cli.main(command) == 1
    assert "<!-- findings -->" in capsys.readouterr().err
    assert readme.read_bytes() == b"No marks"

    readme.write_bytes(b"caf\xe9\r\n<!-- findings -->\r\nstale\r\n<!-- /findings -->\r\nend")
    assert cli.main(command) == 0
    first, _, *findings, _, last = readme.read_bytes().split(b"\r\n")
    assert (first, len(findings), last) == (b"caf\xe9", 5, b"end")
    assert findings[2].startswith(b"- **[What holds](my%20report/tables/claims.md):** ")
