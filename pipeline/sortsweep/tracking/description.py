"""An experiment's description: the study's title and its table, in Markdown."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.study_table import text_table
from sortsweep.store.manifests import Manifest
from sortsweep.store.records import Record

_LAST_LINE = "sortsweep rewrites this description down to here. Add your own notes below."
_MOST_CHARACTERS = 3_500  # of the 5,000 that MLflow 3.15 takes, which leaves room for notes


def description(study: Manifest, begun: Sequence[Manifest], records: Mapping[str, Record]) -> str:
    """`begun` holds the study in each profile that has runs."""
    blocks = [_escaped(study.title or study.study)[:300]]
    for manifest in begun:
        table = text_table(manifest, records, KINDS[manifest.kind]).partition("\n")[2]
        table = _shortened(
            textwrap.indent(textwrap.dedent(table), "    "), _MOST_CHARACTERS // len(begun)
        )
        # A code block, since the UI draws a Markdown table with no space between its columns.
        blocks += [_escaped(f"In the profile {manifest.profile}:"), table]
    return "\n\n".join([*blocks, _LAST_LINE])


def model_description(run_id: str, record: Record) -> str:
    first = "lowest" if record.kind == "sorting" else "highest"
    return (
        f"To load this run's model, whose {first} score comes first:\n\n"
        f'    mlflow.pyfunc.load_model("runs:/{run_id}/model")'
    )


def with_notes(ours: str | None, present: str) -> str:
    """Our description, or word that the study is gone, and then what the user has written."""
    gone = f"The project no longer has this study.\n\n{_LAST_LINE}"
    notes = present.split(_LAST_LINE, 1)[-1].strip()
    return f"{ours or gone}\n\n{notes}".strip()


def _shortened(table: str, room: int) -> str:
    """Rows go from the middle, since the notes on the results come last."""
    if len(table) <= room:
        return table
    start, end = table[: room * 3 // 4].rpartition("\n")[0], table[-room // 4 :].partition("\n")[2]
    return f"{start}\n    ... The report has the other rows.\n{end}"


def _escaped(text: str) -> str:
    # An underscore inside a word means nothing to Markdown.
    special = r"[&<>\\`*\[\]|~#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, lambda found: f"&#{ord(found[0])};", " ".join(text.split()))
