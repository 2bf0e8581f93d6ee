"""A report's conclusions as `findings.json`, which other reports and a README quote."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from sortsweep.errors import UserError
from sortsweep.report.evidence.claims import Claim
from sortsweep.report.rendering.document import Finding, Opening, file_stem
from sortsweep.report.rendering.markdown import escape

FILE = "findings.json"
_START, _END = "<!-- findings -->", "<!-- /findings -->"
_MARKED = re.compile(f"{_START}.*?{_END}".encode(), re.DOTALL)


@dataclass(frozen=True)
class Conclusions:
    answer: str
    findings: list[Finding]
    claims: dict[str, Claim]  # by statement, and without their evidence


def conclusions_json(opening: Opening, claims: Sequence[Claim]) -> str:
    kept = ("name", "statement", "source", "verdict", "finding", "protocol")
    content = {
        "answer": opening.answer,
        "findings": list(map(asdict, opening.findings)),
        "claims": [{key: getattr(claim, key) for key in kept} for claim in claims],
    }
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def read_conclusions(report: Path) -> Conclusions:
    content = json.loads((report / FILE).read_bytes())
    return Conclusions(
        content["answer"],
        [Finding(**finding) for finding in content["findings"]],
        {claim["statement"]: Claim(**claim) for claim in content["claims"]},
    )


def with_findings(readme: Path, report: Path) -> bytes:
    """The README, with the report's findings between its two marks."""
    content = readme.read_bytes()
    if not _MARKED.search(content):
        raise UserError(
            f"{readme} has no place for the findings. Add the lines {_START} and {_END}."
        )
    tables = quote(os.path.relpath(report / "tables", readme.parent))
    lines = [
        f"- **[{escape(finding.topic)}]({tables}/{file_stem(finding.link)}.md)"
        f"{':' * (not finding.topic.endswith('?'))}** {escape(finding.text)}"
        for finding in read_conclusions(report).findings
    ]
    newline = "\r\n" if b"\r\n" in content else "\n"
    return _MARKED.sub(lambda _: newline.join([_START, *lines, _END]).encode(), content)
