"""What ships in reports/published/ follows from its records, and reads well in a browser."""

import io
import re
import shutil

import pytest
from latex_support import misfits
from PIL import Image, ImageStat
from project_support import REPOSITORY
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from sortsweep import cli
from sortsweep.report.findings import read_conclusions
from sortsweep.store import Store

PUBLISHED = REPOSITORY / "reports" / "published"
REFRESH = "run `sortsweep report --from reports/published`"


@pytest.fixture(scope="module")
def rebuilt(tmp_path_factory):
    out = tmp_path_factory.mktemp("rebuilt")
    assert cli.main(["report", "--from", str(PUBLISHED), "--out", str(out)]) == 0
    return out


def test_one_command_rebuilds_what_is_shipped(rebuilt):
    """The page is left out: at 6 MB it is committed once for a release, not with every record."""

    def texts(folder):
        names = ("cells.csv", "findings.json", "metrics.json", ".files")
        paths = [*(folder / name for name in names), *folder.glob("tables/*.md")]
        return {path.name: path.read_text(encoding="utf-8") for path in paths}

    assert texts(rebuilt) == texts(PUBLISHED), REFRESH
    assert "TableEntry(" not in (rebuilt / "index.html").read_text(encoding="utf-8")


def test_each_answer_in_the_readme_has_the_numbers_of_the_shipped_one():
    def numbers(text):
        return re.findall(r"\d+(?:\.\d+)?", text)

    shipped, readme = read_conclusions(PUBLISHED), (REPOSITORY / "README.md").read_text("utf-8")
    rows = re.findall(r"\| \[.*\?\]\(reports/published/tables/(\w+)\.md\) \| (.*) \|", readme)
    theirs = {finding.link: finding.text for finding in shipped.findings}
    theirs["table3"] = shipped.answer

    assert len(rows) >= 6
    for table, answer in rows:
        in_order = iter(numbers(theirs[table]))
        assert numbers(answer), table
        assert all(number in in_order for number in numbers(answer)), table
        if table.startswith("claim_"):  # it opens with its verdict
            assert answer.split(". ")[0] == theirs[table].split(". ")[0]


def test_no_cell_of_the_papers_tables_comes_from_a_run_of_seconds():
    store = Store(PUBLISHED / "runs")
    tables = [m for m in store.manifests("cpu") if m.kind == "sorting" and m.table.isdigit()]
    runs = filter(None, (store.record(run) for m in tables for c in m.cells for run in c.runs))

    assert min(record.settings["steps"] for record in runs) >= 3000


def test_a_manifest_is_shipped_with_its_records():
    store = Store(PUBLISHED / "runs")
    for manifest in store.manifests("cpu"):
        runs = manifest.run_names()
        trials = (trial for cell in manifest.cells if cell.search for trial in cell.search.trials)
        scored = [trial.run for trial in trials if trial.score is not None]

        assert all(map(store.record, scored)), manifest.study
        assert not runs or any(map(store.record, runs)), manifest.study


def test_every_shipped_record_names_a_clean_commit():
    store = Store(PUBLISHED / "runs")
    runs = (store.record(run) for each in store.manifests("cpu") for run in each.run_names())
    commits = {str(record.commit) for record in runs if record}

    assert commits
    assert [commit for commit in commits if not re.fullmatch("[0-9a-f]{40}", commit)] == []


def test_the_docs_link_only_to_files_that_are_committed():
    pages = [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]
    texts = " ".join(page.read_text(encoding="utf-8") for page in pages)
    linked = set(re.findall(r"\]\((?:\.\./)?reports/published/([^)#]+)", texts))

    assert "tables/claims.md" in linked
    assert [name for name in linked if not (PUBLISHED / name).is_file()] == []
    assert {name for name in linked if not name.endswith(".md")} <= {"index.html", "cells.csv"}


def test_the_latex_tables_fit_an_article(rebuilt, tmp_path):
    assert misfits(rebuilt, tmp_path) == []


def test_the_page_can_be_mailed(rebuilt):
    """Mail servers often stop at 10 MB, and a mail's encoding adds a third."""
    assert (rebuilt / "index.html").stat().st_size < 7.5e6


def test_the_page_by_itself_in_a_browser(rebuilt, tmp_path, browser):
    """One test, because a browser takes seconds to start."""
    browser.get(shutil.copy(rebuilt / "index.html", tmp_path / "attached.html").as_uri())

    the_first_screen_answers(browser)
    a_cell_leads_to_its_runs(browser)
    the_downloads_are_the_reports_files(browser, rebuilt, tmp_path)
    nothing_is_cut_off_on_a_phone(browser)
    a_dark_page_has_dark_plots_and_true_images(browser)


def resize(browser, width, height):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


def find(browser, selector):
    return browser.find_element(By.CSS_SELECTOR, selector)


def the_first_screen_answers(browser):
    resize(browser, 1280, 800)
    assert "came out the same" in find(browser, ".answer").text
    for selector in (".answer", ".questions", "#agreement .picture"):
        box = find(browser, selector).rect
        assert 0 < box["height"] < 800 - box["y"]
    broken = """return [...document.querySelectorAll("a[href^='#']")]
        .map(a => a.hash).filter(hash => !document.getElementById(hash.slice(1)))"""
    assert browser.execute_script(broken) == []


def a_cell_leads_to_its_runs(browser):
    cell = find(browser, "#table3 td a")
    card = find(browser, cell.get_dom_attribute("href"))
    assert not card.is_displayed()

    cell.click()

    place, store = browser.execute_script("return scrollY"), Store(PUBLISHED / "runs")
    records = [store.find(run) for run in re.findall(r"run (\w{12})", card.text)]
    scores = [record.metrics["test_em"] for record in records]
    assert cell.text.startswith(f"{sum(scores) / len(scores):.1f}")
    assert all(f"seed {record.settings['seed']}" in card.text for record in records)
    assert f"steps={records[0].settings['steps']}" in card.text
    assert len(card.find_elements(By.TAG_NAME, "polyline")) == len(records)
    card.find_element(By.LINK_TEXT, "Close").click()
    assert not card.is_displayed()
    assert browser.execute_script("return scrollY") == place > 0


def the_downloads_are_the_reports_files(browser, report, folder):
    saving = {"behavior": "allow", "downloadPath": str(folder)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    for name in ("tables/table3.tex", "tables/table3.csv", "figures/agreement.pdf"):
        saved = folder / name.split("/")[1]
        find(browser, f"a[download='{saved.name}']").click()
        WebDriverWait(saved, 30, 0.1).until(lambda path: path.is_file() and path.stat().st_size)
        assert saved.read_bytes() == (report / name).read_bytes()
    without = """return [...document.querySelectorAll("figure, details:not(.section)")]
        .filter(block => !block.querySelector("a[download]")).map(block => block.id)"""
    assert browser.execute_script(without) == []


def nothing_is_cut_off_on_a_phone(browser):
    resize(browser, 390, 844)
    assert browser.execute_script("return document.body.scrollHeight") < 25_000
    find(browser, "#table3 td a").click()
    too_wide = """
        document.querySelectorAll("details").forEach(details => details.open = true);
        return [...document.querySelectorAll("html, .scroll, td, .panels, aside:target > div")]
            .filter(e => e.scrollWidth > Math.min(e.clientWidth + 1, 390))
            .map(e => e.outerHTML.slice(0, 200))"""
    assert browser.execute_script(too_wide) == []
    panel = find(browser, "#curves_table3 img")
    assert panel.size["width"] > 0.9 * int(panel.get_dom_attribute("width"))
    browser.back()


def a_dark_page_has_dark_plots_and_true_images(browser):
    def brightness(scheme, selector):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        shot = find(browser, selector).screenshot_as_png
        return ImageStat.Stat(Image.open(io.BytesIO(shot)).convert("L"))

    for selector in (".answer", "#agreement img"):
        light, dark = (brightness(scheme, selector) for scheme in ("light", "dark"))
        assert light.median[0] > 240
        assert dark.median[0] < 40
        assert dark.extrema[0][1] > 180  # the ink
    assert brightness("dark", ".images img").median[0] > 100


def test_it_holds_no_weights_and_no_record_that_the_report_leaves_out():
    store = Store(PUBLISHED / "runs")
    used = {run for manifest in store.manifests("cpu") for run in manifest.run_names()}

    assert set(store.run_names()) <= used
    assert not list(PUBLISHED.rglob("*.pt"))


def test_folds_are_not_taken_as_independent():
    """The expected intervals were worked out apart from this code, by Nadeau and Bengio's rule."""
    table = (PUBLISHED / "tables" / "claim_trimming_least_squares.md").read_text(encoding="utf-8")

    assert "\\[−0.017, +0.360\\] | *cannot tell*" in table
    assert "\\[−0.034, +1.615\\] | *cannot tell*" in table


def test_one_small_loss_beside_large_leads_is_mixed_and_both_are_quoted():
    claim = read_conclusions(PUBLISHED).claims["Under outliers, soft trimming beats least squares"]

    assert claim.verdict == "mixed"
    assert re.findall(r"\((\w+)\)", claim.finding) == ["cadata", "bodyfat"]
