"""`sortsweep run`."""

import time
from argparse import Namespace

from sortsweep.calls.running import shortfall, train
from sortsweep.cli.output import Output
from sortsweep.cli.selection import selected
from sortsweep.errors import UserError
from sortsweep.planning.study_table import text_table
from sortsweep.store.rows import runs_csv


def main(options: Namespace) -> None:
    deadline = time.time() + options.budget if options.budget is not None else None
    if options.bundle and (options.set or options.no_search):
        raise UserError("--bundle copies the studies' own runs. Leave out --set and --no-search.")
    selection = selected(options)
    csv = options.csv and Output(options.csv, selection.project)
    queue = train(selection, deadline=deadline, tracked=not options.no_track, bundle=options.bundle)
    manifests = queue.plan.manifests()
    records = queue.plan.records.of(manifests)
    for study, manifest in zip(selection.studies, manifests, strict=True):
        if not options.bundle:
            print(f"\n{text_table(manifest, records, study.kind)}")
    if any(study.is_variant for study in selection.studies):
        print("The study's own table is as it was. `sortsweep runs --all` lists these runs too.")
    if csv:
        csv.write(runs_csv(manifests, records).encode())
    if spent := shortfall(queue):
        print(f"\n{spent}")
