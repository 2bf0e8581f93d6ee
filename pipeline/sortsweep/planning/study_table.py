"""A study's results for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Mapping

from sortsweep.experiments.kind import Kind
from sortsweep.planning.notices import notices
from sortsweep.planning.widening import advice
from sortsweep.store.departures import in_words
from sortsweep.store.manifests import Manifest
from sortsweep.store.records import Record
from sortsweep.store.results import summarise
from sortsweep.text import plural, setting_text, terminal_table


def text_table(manifest: Manifest, records: Mapping[str, Record], kind: Kind) -> str:
    """Cells that were not run are counted, not listed."""
    results = summarise(manifest, records)
    shown = [result for result in results if result.started]
    headline = list(dict.fromkeys(m for r in shown for m in kind.headline(r.cell.settings)))
    named = manifest.title and manifest.title != manifest.study
    lines = [f"{manifest.study}: {manifest.title}" if named else manifest.study]

    if shown and headline:
        tuned = [key for r in shown if r.cell.search for key in r.cell.search.space]
        labelled = ["label"] if any(result.cell.label for result in shown) else []
        keys = list(dict.fromkeys([*labelled, *manifest.axes, *tuned]))
        rows = []
        for result in shown:
            values = {"label": result.cell.label or None} | result.cell.settings | result.cell.axes
            labels = [setting_text(values.get(key)) for key in keys]
            rows.append([*labels, *map(result.text, headline), result.count(), result.status])
        header = [*keys, *headline, f"{manifest.replicate}s", "status"]
        lines.append(terminal_table(header, rows, labels=len(header)))
    elif shown:
        lines.append(f"  {sum(bool(r.finished) for r in shown)} of {len(results)} cells are done.")

    departures = in_words(each for result in shown for each in result.cell.departures)
    notes = [f"Off the paper's protocol: {'; '.join(departures)}."] if departures else []
    tested = (
        f"The scores on {record.data['name']} rest on {size}."
        for result in shown
        for record in result.finished.values()
        if record.data and (size := kind.tested_on(record.settings, record.data.get("facts", {})))
    )
    notes += dict.fromkeys(tested)
    skipped = Counter(result.reason for result in results if result.status == "not_run")
    notes += [f"Not run ({plural(n, 'cell')}): {why.rstrip('.')}." for why, n in skipped.items()]
    notes += notices([manifest])
    lines += [textwrap.fill(n, 100, initial_indent="  ", subsequent_indent="    ") for n in notes]
    lines += [f"  {further}"] if (further := advice(manifest.cells, kind)) else []
    return "\n".join(lines)
