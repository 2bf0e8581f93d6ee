"""`sortsweep ui`, in a real browser."""

import signal
import socket
from contextlib import contextmanager
from functools import partial

import psutil
from project_support import family, finish
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait
from tracking_support import SHORT

from sortsweep import cli
from sortsweep.studies.project import load_project
from sortsweep.tracking import server
from sortsweep.tracking.index import run_links


@contextmanager
def link_of_ui(project):
    without_nohup = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    process = project.start("sortsweep", "ui", "--no-browser", preexec_fn=without_nohup)
    try:
        output = []
        for line in process.stdout:
            output.append(line)
            if "UI is at" in line:
                break
        assert "UI is at" in output[-1], "".join(output)
        yield output[-1].split()[-1]
    finally:
        servers = family(process)[1:]
        process.send_signal(signal.SIGHUP)  # as when its terminal is closed
        finish(process)
        assert not psutil.wait_procs(servers, 30)[1]


def wait_for(browser, selector, *texts):
    def found(_):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        shown = " ".join(browser.execute_script(script, selector))
        return all(text in shown for text in texts)

    WebDriverWait(browser, 120).until(found, f"{selector} never showed {texts}")


def test_the_printed_link_opens_on_the_runs_and_their_charts(tracked, browser):
    grid = "grid: {steepness: [5, 20], lr: [1e-3, 1e-2]}"
    tracked.train(tracked.study(f"title: A <b>small</b> study\ntrial: {{{SHORT}}}\n{grid}"))
    tracked.track()

    with link_of_ui(tracked) as link:
        browser.get(link)

        wait_for(browser, "[role=row]", "steepness=5 lr=0.001", "steepness=20 lr=0.01")
        wait_for(browser, "[role=columnheader]", "test_em_mean")
        wait_for(browser, "body", "A <b>small</b> study")
        assert "seed=42" not in browser.find_element(By.TAG_NAME, "body").text  # under their cells
        browser.get(f"{browser.current_url}&compareRunsMode=CHART")
        wait_for(browser, ".parcoords", "steepness", "lr", "test_em_mean")

        shown = "steepness=5 lr=0.001 seed=42"
        from_report = run_links(load_project(tracked.root))[tracked.runs()[shown].data.tags["run"]]
        browser.get(f"{link.partition('#')[0]}#{from_report.partition('#')[2]}")
        wait_for(browser, "[role=row]", shown)


def test_a_port_that_is_taken_is_avoided_unless_it_was_asked_for(tracked, monkeypatch, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        monkeypatch.setattr(server, "_USUAL_PORT", port)

        assert server.choose_port(None) not in (port, 0)
        assert cli.main(["ui", "--port", str(port)]) == 1
        assert f"port {port}" in capsys.readouterr().err
    assert server.choose_port(None) == port
