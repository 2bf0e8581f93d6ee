"""Write a table as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable

from sortsweep.report.names import sentence
from sortsweep.report.rendering.document import Table, TableEntry


def markdown(table: Table) -> str:
    marks = table.footnotes()
    lines = [
        f"**{escape(sentence(table.heading))}** {escape(table.caption)}".rstrip(),
        "",
        _line(map(escape, table.header)),
        _line(":--" if table.is_left(index) else ":-:" for index in range(len(table.header))),
    ]
    group = ""
    for row in table.rows:
        if row.group != group and (group := row.group):
            lines.append(_line([f"**{escape(group)}**", *[""] * (len(table.header) - 1)]))
        lines.append(_line(_entry(entry, marks) for entry in row.entries))
    for note in table.all_notes():
        lines += ["", escape(note)]
    for note, mark in marks.items():
        lines += ["", f"<sup>{mark}</sup> {escape(sentence(note))}"]
    return "\n".join(lines) + "\n"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _entry(entry: TableEntry, marks: dict[str, str]) -> str:
    verdict = f"*{entry.verdict}*" if entry.verdict else ""
    text = f"**{escape(entry.text)}**" if entry.best else escape(entry.text)
    text = f"*{text}*" if entry.small_scale else text
    lines = [text, *map(escape, entry.details), verdict]
    first, *others = list(filter(None, lines)) or [""]
    return "<br>".join([first + (f"<sup>{marks[entry.note]}</sup>" if entry.note else ""), *others])


def escape(text: str) -> str:
    text = html.escape(" ".join(text.split()), quote=False)
    # An underscore inside a word means nothing to Markdown.
    return re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
