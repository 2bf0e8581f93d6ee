"""Peak memory of preparing ranking data and training on it, against the size of its features.

The rows are random. They serve the measurement alone, and are deleted with the project.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

from scratch_project import scratch_project

FEATURES, LONGEST = 136, 1_000
STUDY = "trial: {task: web, steps: 100, evaluations: 2}"


def write(path: Path, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet

    random = np.random.default_rng(0)
    features = random.random((rows, FEATURES), np.float32)
    lengths = random.integers(1, LONGEST + 1, rows // 100 + 100)
    qid = np.repeat(np.arange(len(lengths)), lengths)[:rows]
    grades = (5 * features[:, 0] * features[:, 1]).astype(int)
    if path.suffix == ".npz":
        np.savez(path, features=features, values=grades, qid=qid)
    else:
        columns = {f"f{index}": column for index, column in enumerate(features.T)}
        table = pa.table({"qid": qid, "value": grades, **columns})
        pa.parquet.write_table(table, path, use_dictionary=False, compression="none")


def peak(root: Path, *arguments: str) -> float:
    """The command's largest resident memory, in MB. Mapped files count."""
    command = [sys.executable, "-m", "sortsweep", *arguments]
    process = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"sortsweep {arguments[0]} failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--format", choices=["npz", "parquet"], default="npz")
    options = parser.parse_args()
    with scratch_project() as root:
        name, params = f"web.{options.format}", root / "params.yaml"
        entry = f"\ndata:\n  web: {{source: {name}, group_column: qid}}\n"
        params.write_text(params.read_text().replace("\ndata:\n", entry))
        (root / "sweeps" / "web.yaml").write_text(STUDY)
        for rows in options.rows:
            # Apart, since a command's peak would start at that of this process.
            writer = multiprocessing.Process(target=write, args=(root / name, rows))
            writer.start()
            writer.join()
            size = rows * FEATURES * 4 / 1e6
            peaks = {
                "prepare": peak(root, "data", "web"),
                "train": peak(root, "run", "web", "--local", "--no-track"),
            }
            found = ", ".join(f"{k} {mb:,.0f} MB ({mb / size:.2f}×)" for k, mb in peaks.items())
            print(f"{rows:,} rows, {size:,.0f} MB of features: {found}", flush=True)


if __name__ == "__main__":
    main()
