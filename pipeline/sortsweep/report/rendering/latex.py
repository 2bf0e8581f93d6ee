"""Write tables as LaTeX that pdflatex compiles with booktabs, graphicx and longtable."""

import unicodedata
from collections.abc import Iterable

from sortsweep.report.names import sentence
from sortsweep.report.rendering.document import Table, TableEntry, file_stem
from sortsweep.report.rendering.latex_layout import LONGEST_WORD, PADDING, Layout, layout_of

_TALLEST_FLOAT = 440  # points; the text of an `article` is 550 high, and heights are estimates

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
    words = unicodedata.normalize("NFC", text).split()
    joints = (r"\allowbreak{}" if len(word) > LONGEST_WORD else "" for word in words)
    spelled = (joint.join(map(_character, word)) for joint, word in zip(joints, words, strict=True))
    return " ".join(spelled).replace(r" $\pm$ ", r"~$\pm$~").replace("= ", "=~")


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
    marks, count, layout = table.footnotes(), len(table.header), layout_of(table)
    columns = "".join("l" if table.is_left(index) else "c" for index in range(count))

    def line(entries: Iterable[TableEntry]) -> str:
        return " & ".join(_entry(e, table, i, layout, marks) for i, e in enumerate(entries))

    head = ["\\toprule", line(map(TableEntry, table.header)) + r" \\", "\\midrule"]
    body, group = [], ""
    for row in table.rows:
        if row.group != group and (group := row.group):
            heading = rf"\raggedright\textbf{{{escape(group)}}}\strut"
            box = rf"\parbox[t]{{{sum(layout.shares):.3f}\linewidth}}{{{heading}}}"
            body.append(rf"\multicolumn{{{count}}}{{l}}{{{box}}} \\*")
        body.append(line(row.entries) + r" \\ \addlinespace[2pt]")

    caption = escape(f"{sentence(table.title)} {table.caption}")
    caption = rf"\caption{{{caption}}}\label{{tab:{file_stem(table.name)}}}"
    notes = [
        *(rf"\par\noindent {escape(note)}" for note in table.all_notes()),
        *(rf"\par\noindent$^{{{mark}}}${escape(sentence(note))}" for note, mark in marks.items()),
    ]
    font = rf"\fontsize{{{layout.points}}}{{{layout.points + 1.5}}}\selectfont"
    font += rf"\setlength{{\tabcolsep}}{{{PADDING}pt}}"
    if layout.height > _TALLEST_FLOAT:
        lines = [
            rf"\begingroup{font}\setlength{{\LTcapwidth}}{{\linewidth}}",
            rf"\begin{{longtable}}{{{columns}}}",
            caption + r" \\",
            *(*head, r"\endfirsthead", *head, r"\endhead", *body),
            r"\bottomrule\end{longtable}",
            r"\raggedright\scriptsize",
            *notes,
            r"\par\endgroup",
        ]
    else:
        lines = [
            r"\begin{table}[htbp]\centering",
            rf"{caption}\smallskip{font}",
            # It fits an `article` as it is. A narrower page scales it down.
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\begin{{tabular}}{{{columns}}}",
            *(*head, *body),
            r"\bottomrule\end{tabular}}",
            r"\par\smallskip\raggedright\scriptsize",
            *notes,
            r"\end{table}",
        ]
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx,longtable}", *lines]) + "\n"


def _entry(
    entry: TableEntry, table: Table, index: int, layout: Layout, marks: dict[str, str]
) -> str:
    first = escape(entry.text) + (f"$^{{{marks[entry.note]}}}$" if entry.note else "")
    verdict = rf"\emph{{{entry.verdict}}}" if entry.verdict else ""
    lines = r"\par ".join(filter(None, [first, *map(escape, entry.details), verdict]))
    if not lines:
        return ""
    alignment = r"\raggedright" if table.is_left(index) else r"\centering"
    return rf"\parbox[t]{{{layout.shares[index]:.3f}\linewidth}}{{{alignment}\strut {lines}\strut}}"


def latex_document(tables: Iterable[Table]) -> str:
    """A document that holds every table, one a page."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,graphicx,longtable,caption}",
        r"\captionsetup{labelformat=empty}  % the titles have the paper's own numbers",
        r"\begin{document}",
        *(rf"\input{{{file_stem(table.name)}.tex}}\clearpage" for table in tables),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
