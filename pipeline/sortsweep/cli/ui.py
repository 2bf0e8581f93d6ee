"""`sortsweep ui`."""

import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from sortsweep.errors import UserError, not_among
from sortsweep.studies.project import load_project
from sortsweep.tracking.address import address_of
from sortsweep.tracking.index import page_of
from sortsweep.tracking.mirror import mirror
from sortsweep.tracking.server import choose_port, serving


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    address = address_of(project)
    if address.is_database:
        choose_port(options.port)  # a port that is taken is refused before the long part
    with_runs = [study for study, runs in mirror(project).by_study.items() if runs]
    if options.study:
        studies = [options.study.name.removesuffix(".yaml")]
        if studies[0] not in with_runs:
            raise UserError(not_among(studies[0], "a study with runs", with_runs))
    else:
        studies = [*(path.stem for path in project.studies if path.stem in with_runs), *with_runs]
    page = page_of(address, studies)

    if not address.is_database:
        _show(str(address).rstrip("/") + page, options)
        return
    with suppress(KeyboardInterrupt), serving(address, choose_port(options.port)) as (url, server):
        _show(url + page, options)
        print("Ctrl-C stops it.")
        raise UserError(f"MLflow's server ended with status {server.wait()}.")


def _show(link: str, options: Namespace) -> None:
    print(f"MLflow's UI is at {link}")
    if not options.no_browser:
        webbrowser.open(link)
