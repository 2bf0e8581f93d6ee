"""Write tables as LaTeX that pdflatex compiles with booktabs and graphicx."""

import unicodedata
from collections.abc import Iterable, Iterator

from sortsweep.report.names import sentence
from sortsweep.report.rendering.document import Table, TableEntry, file_stem
from sortsweep.report.rendering.latex_layout import LONGEST_WORD, Layout, layout_of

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
    """One float, or several if it is taller than a page. A wide one spans both of two columns."""
    layout, marks = layout_of(table), table.footnotes()
    source = f" (after Table {table.number} of Kim et al.)" if table.number else ""
    caption = escape(f"{sentence(table.title + source)} {table.caption}")
    name = f"tab:{file_stem(table.name)}"
    notes = [
        *(rf"\par\noindent {escape(note)}" for note in table.all_notes()),
        *(rf"\par\noindent$^{{{mark}}}${escape(sentence(note))}" for note, mark in marks.items()),
    ]
    kind, place = ("table", "htbp") if layout.fits_a_column else ("table*", "tp")
    lines = [r"% Needs \usepackage{booktabs,graphicx}"]
    for page in layout.pages:
        heading = rf"\caption{{{caption}}}\label{{{name}}}"
        lines += [
            rf"\begin{{{kind}}}[{place}]\centering",
            rf"\tablename~\ref{{{name}}}, continued\par" if page.start else heading,
            rf"\smallskip\fontsize{{{layout.points}}}{{{layout.points + 1.5}}}\selectfont",
            rf"\setlength{{\tabcolsep}}{{{layout.padding}pt}}",
            *(_tabular(table, layout, page) if page.start < len(table.rows) else ()),
        ]
        if own := notes[max(page.start - len(table.rows), 0) : max(page.stop - len(table.rows), 0)]:
            lines += [r"\par\smallskip\raggedright\scriptsize", *own]
        lines.append(rf"\end{{{kind}}}")
    return "\n".join(lines) + "\n"


def _tabular(table: Table, layout: Layout, page: range) -> Iterator[str]:
    marks, count = table.footnotes(), len(table.header)

    def boxed(text: str, share: float, is_left: bool) -> str:
        if not (layout.shares and text):
            return text
        alignment = r"\raggedright" if is_left else r"\centering"
        return rf"\parbox[t]{{{share:.3f}\linewidth}}{{{alignment}\strut {text}\strut}}"

    def line(entries: Iterable[TableEntry]) -> str:
        shares = layout.shares or [0] * count
        texts = (
            boxed(_entry(e, marks), shares[i], table.is_left(i)) for i, e in enumerate(entries)
        )
        return " & ".join(texts) + r" \\"

    # It fits an `article` as it is. A narrower page scales it down.
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{{''.join('l' if table.is_left(i) else 'c' for i in range(count))}}}"
    yield from ["\\toprule", line(map(TableEntry, table.header)), "\\midrule"]
    group = ""
    for index, row in enumerate(table.rows[page.start : page.stop]):
        if row.group != group and (group := row.group):
            heading = boxed(rf"\emph{{{escape(group)}}}", sum(layout.shares), is_left=True)
            yield "\\midrule " * bool(index) + rf"\multicolumn{{{count}}}{{l}}{{{heading}}} \\"
        yield line(row.entries) + r" \addlinespace[2pt]" * bool(layout.shares)
    yield from [r"\bottomrule", r"\end{tabular}}"]


def _entry(entry: TableEntry, marks: dict[str, str]) -> str:
    text = rf"\textbf{{\boldmath {escape(entry.text)}}}" if entry.best else escape(entry.text)
    text = rf"\emph{{{text}}}" if entry.small_scale else text
    first = text + (f"$^{{{marks[entry.note]}}}$" if entry.note else "")
    verdict = rf"\emph{{{entry.verdict}}}" if entry.verdict else ""
    return r"\par ".join(filter(None, [first, *map(escape, entry.details), verdict]))


def latex_document(tables: Iterable[Table]) -> str:
    """A document that holds every table, one a page."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
        *(rf"\input{{{file_stem(table.name)}.tex}}\clearpage" for table in tables),
        r"\end{document}",
    ]
    return "\n".join(lines) + "\n"
