"""An experiment's description: the study's title and its table, in Markdown."""

import re
from collections import Counter
from collections.abc import Sequence

from sortsweep.experiments.catalog import KINDS
from sortsweep.store.departures import in_words
from sortsweep.store.manifests import Manifest
from sortsweep.store.results import CellResult
from sortsweep.text import plural, setting_text, terminal_table
from sortsweep.tracking import tags

_LAST_LINE = "sortsweep rewrites this description down to here. Add your own notes below."
_MOST_CHARACTERS = 10_000  # half of what MLflow takes, which leaves room for the user's notes


def description(
    study: Manifest, tables: Sequence[tuple[Manifest, list[CellResult]]], axes: Sequence[str]
) -> dict[str, str]:
    blocks = [_escaped(study.title or study.study)[:1000]]
    for manifest, results in tables:
        blocks += _table(manifest, results, axes, _MOST_CHARACTERS // len(tables))
    return {tags.DESCRIPTION: "\n\n".join([*blocks, _LAST_LINE])}


def with_notes(ours: str | None, present: str) -> str:
    """Our description, or word that the study is gone, and then what the user has written."""
    gone = f"The project no longer has this study.\n\n{_LAST_LINE}"
    notes = present.split(_LAST_LINE, 1)[-1].strip()
    return f"{ours or gone}\n\n{notes}".strip()


def _table(
    manifest: Manifest, results: list[CellResult], axes: Sequence[str], room: int
) -> list[str]:
    shown = [result for result in results if result.started]
    kind = KINDS[manifest.kind]
    metrics = list(dict.fromkeys(key for r in shown for key in kind.headline(r.cell.settings)))
    tuned = [key for result in shown if result.cell.search for key in result.cell.search.space]
    keys = list(dict.fromkeys([*axes, *tuned]))
    done = f"{len(shown)} of {plural(len(results), 'cell')}"
    blocks = [_escaped(f"Profile {manifest.profile}: there are results for {done}.")]
    stale = Counter(result.reason for result in results if result.status == "out_of_date")
    remarks = [f"Out of date ({plural(n, 'cell')}): {why}." for why, n in stale.items()]
    remarks += dict.fromkeys(f"Not checked: {r.cell.unchecked}." for r in shown if r.cell.unchecked)
    blocks += [_escaped(" ".join(remarks)[:1000])] if remarks else []
    if not metrics:  # nothing has ended, or the runs are data for figures
        return blocks

    header = [*keys, *metrics, f"{manifest.replicate}s", "status"]
    rows = []
    for result in shown:
        values = result.cell.settings | result.cell.axes
        labels = [" ".join(setting_text(values.get(key)).split())[:80] for key in keys]
        rows.append([*labels, *map(result.text, metrics), result.count(), result.status])
    # A code block, since the UI draws a Markdown table with no space between its columns.
    lines = [f"  {line}" for line in terminal_table(header, rows, len(header)).splitlines()]
    most = room // max(map(len, lines))
    blocks.append("\n".join(lines[:most]))
    if len(lines) > most:
        blocks.append(f"The report has {plural(len(lines) - most, 'more row')}.")
    if departures := in_words(each for result in shown for each in result.cell.departures):
        blocks.append(_escaped(f"Off the paper's protocol: {'; '.join(departures)[:1000]}."))
    return blocks


def _escaped(text: str) -> str:
    # An underscore inside a word means nothing to Markdown.
    special = r"[&<>\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
