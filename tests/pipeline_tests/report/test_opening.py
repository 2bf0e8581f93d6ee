"""The first screen, and the README's copy of it, from invented scores."""

import re
from dataclasses import replace

import pytest
from invented_store import SHORT, InventedStore

from sortsweep import cli
from sortsweep.report.evidence.claims import Claim
from sortsweep.report.evidence.paper_claims import paper_claims
from sortsweep.report.evidence.reproduction import reproductions
from sortsweep.report.findings import Conclusions
from sortsweep.report.rendering.document import Finding
from sortsweep.report.rendering.markdown import markdown
from sortsweep.report.sections.overview import verdicts
from sortsweep.report.sections.overview.opening import opening

CLAIM = Claim("cats", "Cats sort", "§1", "holds", "By a whisker.")
DIFFER = "Which full reruns differ from the paper?"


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

    assert numbers(found.answer) == ["2", "339", "1"]  # rerun in full, published, and the same
    assert texts[DIFFER] == (
        "Of 2, 1 came out lower, by 12.50 points of the items placed right "
        "on Four-digit MNIST · n = 5 (Error-free · CNN)."
    )
    assert "on handwritten numbers," in found.answer
    assert "all on house numbers and image puzzles" in texts["What is untested?"]
    assert numbers(texts["What is untested?"]) == ["337"]
    assert [key.text for key in found.figure.keys] == [
        *("not judged (1)", "not learned (1)", "reproduced (1)", "lower (1)")
    ]
    assert "acc_ew" not in found.figure.caption


def test_it_shows_why_a_cell_whose_acc_em_agrees_is_lower(store):
    store.study("table1", [store.cell([87.1, 87.1], n=5)])  # the paper has 86.9 (94.1)

    found, texts = first_screen(store)

    assert texts[DIFFER].startswith("Of 1, 1 came out lower, by 5.4")
    assert "acc_ew" in found.figure.caption


@pytest.mark.parametrize(
    ("ours", "departures", "answer"),
    [
        ([51, 52, 51], SHORT, "Not in small runs. On sequences of 15 numbers it is +1.0 points"),
        ([67, 68, 67], (), "Yes. On sequences of 15 numbers it is +17.0 points"),
        (
            [50, 70, 58],
            SHORT,
            "Small runs cannot tell. On sequences of 15 numbers it is +9.0 points",
        ),
    ],
)
def test_the_largest_claim_is_answered_with_its_lead(store, ours, departures, answer):
    cell = {"n": 15, "scorer": "transformer_s", "attention": "released", "departures": departures}
    theirs = store.cell([50, 51, 50], method="diffsort_optimal", **cell)
    store.study("table1", [store.cell(ours, method="error_free", **cell), theirs])

    _, texts = first_screen(store, paper_claims(reproductions(store.results())))

    [text] = [text for question, text in texts.items() if "large lead" in question]
    assert text.startswith(answer)


def test_a_length_too_hard_for_the_claimed_lead_to_show_does_not_decide(store):
    both = {"scorer": "transformer_s", "attention": "released", "departures": SHORT}
    cells = [
        store.cell([score + lead] * 3, n=n, method=method, valid=(score, 66), **both)
        for n, score, gap in [(15, 35, 1), (32, 2, 0)]
        for method, lead in [("error_free", gap), ("diffsort_optimal", 0)]
    ]
    store.study("table1", cells)

    largest, *_ = paper_claims(reproductions(store.results()))

    assert [sample.verdict for sample in largest.samples] == ["does not hold", None]
    assert largest.deciding.label == "15 numbers"


def test_the_shipped_answers_and_verdicts_stand_beside_a_runs_own(store):
    refuted = {CLAIM.statement: replace(CLAIM, verdict="does not hold")}
    shipped = Conclusions("Theirs.", [Finding(DIFFER, "None.", "table3")], refuted)

    found, texts = first_screen(store, [CLAIM], shipped)

    assert (texts[DIFFER], found.shipped[DIFFER]) == ("Not tested.", "None.")
    [table] = verdicts.summary([CLAIM], shipped).contents
    assert "| *holds* | *does not hold*" in markdown(table)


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
    assert (first, len(findings), last) == (b"caf\xe9", 6, b"end")
    assert findings[1].startswith(b"- **[What is untested?](my%20report/tables/coverage.md)** ")
