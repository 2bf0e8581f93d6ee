"""Write tables as LaTeX that pdflatex compiles with booktabs, graphicx and longtable."""

import unicodedata
from collections.abc import Iterable

from sortsweep.report.document import Entry, Table, file_stem
from sortsweep.report.names import sentence

_LINES_ON_A_PAGE = 56

_SYMBOLS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # After \\, a bracket or a star would be read as its argument.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    '"': "''",
    "`": r"\`{}",
    "’": "'",
    "“": "``",
    "”": "''",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "→": r"$\to$",
    "∞": r"$\infty$",
    "≤": r"$\le$",
    "≥": r"$\ge$",
    "§": r"\S{}",
    "²": "$^2$",
    "₀": "$_0$",
    "₁": "$_1$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "ł": r"\l{}",
    **{
        letter: f"$\\{unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')}$"
        for letter in "αβγδεζηθικλμνξπρστυφχψω"
    },
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def escape(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    parts = unicodedata.normalize("NFD", character)
    if parts[0].isascii() and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1]]}{{{parts[0]}}}"
    return f"{{[}}U+{ord(character):04X}{{]}}"  # pdflatex has no glyph for it


def latex(table: Table) -> str:
    marks, count = table.footnotes(), len(table.header)
    columns = "".join(_column(table, index) for index in range(count))
    head = ["\\toprule", " & ".join(map(escape, table.header)) + r" \\", "\\midrule"]
    body, group = [], ""
    for row in table.rows:
        if row.group != group and (group := row.group):
            body.append(rf"\multicolumn{{{count}}}{{l}}{{\textbf{{{escape(group)}}}}} \\")
        entries = [_entry(entry, table, index, marks) for index, entry in enumerate(row.entries)]
        spaced = table.prose or any(entry.details for entry in row.entries)
        body.append(" & ".join(entries) + (r" \\ \addlinespace[2pt]" if spaced else r" \\"))

    caption = escape(f"{sentence(table.title)} {table.caption}")
    caption = rf"\caption{{{caption}}}\label{{tab:{file_stem(table.name)}}}"
    notes = [rf"\par\noindent$^{{{mark}}}${escape(sentence(note))}" for note, mark in marks.items()]
    heights = (max(1 + len(e.details) + bool(e.verdict) for e in r.entries) for r in table.rows)
    if sum(heights) > _LINES_ON_A_PAGE:
        lines = [
            r"\begingroup\scriptsize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{columns}}}",
            caption + r" \\",
            *(*head, r"\endfirsthead", *head, r"\endhead", *body),
            r"\bottomrule\end{longtable}",
            *notes,
            r"\par\endgroup",
        ]
    else:
        lines = [
            r"\begin{table}[htbp]\centering\footnotesize",
            caption + r"\smallskip",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(*head, *body),
            r"\bottomrule\end{tabular}}",
            r"\par\smallskip\raggedright\scriptsize",
            *notes,
            r"\end{table}",
        ]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx,longtable}", *lines]) + "\n"


def _column(table: Table, index: int) -> str:
    if index in table.prose:
        return rf"p{{{table.prose[index]}\linewidth}}"
    return "l" if index < table.labels else "c"


def _entry(entry: Entry, table: Table, index: int, marks: dict[str, str]) -> str:
    first = escape(entry.text) + (f"$^{{{marks[entry.note]}}}$" if entry.note else "")
    details = [rf"{{\scriptsize {escape(line)}}}" for line in entry.details]
    verdict = rf"\emph{{{entry.verdict}}}" if entry.verdict else ""
    lines = list(filter(None, [first, *details, verdict]))
    if index in table.prose or len(lines) < 2:
        return r" \newline ".join(lines)
    stacked = r" \\ ".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}{_column(table, index)}@{{}}}}{stacked}\end{{tabular}}"


def latex_document(tables: Iterable[Table]) -> str:
    """A document that holds every table, one a page."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=15mm]{geometry}",
        r"\usepackage{booktabs,graphicx,longtable,caption}",
        r"\captionsetup{labelformat=empty}  % the titles have the paper's own numbers",
        r"\begin{document}",
        *(rf"\input{{{file_stem(table.name)}.tex}}\clearpage" for table in tables),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
