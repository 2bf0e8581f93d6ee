"""Typeset a report's tables."""

import re
import shutil
import subprocess

import pytest

# A table that only fits because it is scaled down does not count.
_UNSCALED = r"\AtBeginDocument{\renewcommand{\resizebox}[3]{#3}}\input{all.tex}"


def misfits(report, scratch):
    """What pdflatex finds too wide or too tall for an `article` of one column, or of two."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    options = ["-halt-on-error", "-interaction=nonstopmode", "-draftmode", "-jobname=all"]
    found = []
    for columns in ("onecolumn", "twocolumn"):
        source = rf"\PassOptionsToClass{{{columns}}}{{article}}{_UNSCALED}"
        command = ["pdflatex", *options, f"-output-directory={scratch}", source]
        done = subprocess.run(command, cwd=report / "tables", capture_output=True, check=False)
        assert done.returncode == 0, done.stdout[-2000:]
        log = (scratch / "all.log").read_text(errors="replace")
        assert "geometry" not in log
        found += re.findall(r"(?:Overfull|Float too large).*\n.*", log)
    return found
