"""`sortsweep report`."""

import zlib
from argparse import Namespace
from pathlib import Path

from sortsweep.cli.init import TEMPLATE
from sortsweep.cli.output import Output
from sortsweep.cli.source import snapshot_for
from sortsweep.cli.status import headline
from sortsweep.files import write_atomically
from sortsweep.studies.project import load_project
from sortsweep.tracking.index import run_links

_PACKAGE = Path(__file__).resolve().parents[1]
_SHIPPED = TEMPLATE / "reports" / "published"
_NEXT = """\
Next, open it in a browser, or try one of these:
  sortsweep ui           compare the runs and their curves in MLflow
  sortsweep run STUDY    print a study's whole table, and train what an edit to sweeps/ needs"""


def main(options: Namespace) -> None:
    found = snapshot_for(options)
    out = options.out or options.source or Path.cwd() / "reports" / found.profile
    stamp = out / ".built"
    inputs = zlib.crc32(b"".join(manifest.to_json() for manifest in found.manifests))
    # The shipped report is not set beside itself. No profile can have its folder's name.
    is_shipped = options.source and options.source.resolve().name == _SHIPPED.name
    links = {} if options.source else run_links(load_project(Path.cwd(), options.profile))
    inputs += zlib.crc32(repr(links).encode()) + _state(
        *([] if is_shipped else _SHIPPED.glob("*.json")),
        *map(found.read.store.record_path, found.records),
        *(path for path in _PACKAGE.rglob("*") if "__pycache__" not in path.parts),
    )
    if not stamp.is_file() or stamp.read_text() != f"{found.profile} {inputs} {_outputs(out)}":
        from sortsweep.report.building import build  # late, since it takes seconds
        from sortsweep.report.findings import read_conclusions

        shipped = None if is_shipped else read_conclusions(_SHIPPED)
        build(found, out, shipped=shipped, mlflow=links, is_ours=not options.out)
        write_atomically(stamp, f"{found.profile} {inputs} {_outputs(out)}".encode())
    if options.readme:
        from sortsweep.report.findings import with_findings

        # Only the text between its marks changes, so it may be any file that has them.
        readme = Output(options.readme, None, (options.readme.suffix.lower(),))
        readme.write(with_findings(options.readme, out))
    print(headline(found))
    print(f"The report is at {(out / 'index.html').resolve()}")
    if not options.source:
        print(_NEXT)


def _outputs(out: Path) -> int:
    """By content, since DVC may write an output anew."""
    inside = (path for name in ("tables", "figures", "plots") for path in out.glob(f"{name}/*"))
    checksum = 0
    for path in filter(Path.is_file, sorted([*out.glob("[!.]*"), *inside])):
        checksum = zlib.crc32(path.name.encode() + path.read_bytes(), checksum)
    return checksum


def _state(*paths: Path) -> int:
    """Changes when a file does, so that a report with nothing new returns at once."""
    stats = ((path, path.stat()) for path in sorted(paths) if path.is_file())
    return zlib.crc32(repr([(str(p), s.st_size, s.st_mtime_ns) for p, s in stats]).encode())
