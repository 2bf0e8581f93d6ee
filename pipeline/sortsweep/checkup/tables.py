"""A checkup as Markdown, in the form that docs/benchmarks.md takes."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from sortsweep.checkup.items import Figures, Result
from sortsweep.checkup.results import Checkup
from sortsweep.text import duration, plural

_ABSENT = "–"


def markdown(checkup: Checkup) -> str:
    parts = [_origin(checkup)]
    for phase, results in checkup.phases.items():
        title, write = _SECTIONS[phase]
        sound = checkup.sound(phase)
        parts += [f"### {title}", *(write(sound) if sound else ()), *_remarks(results)]
    return "\n\n".join(parts)


def tally(results: Sequence[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "nothing to do"


def _origin(checkup: Checkup) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in checkup.versions.items())
    where = "one GPU" if checkup.device == "cuda" else "one CPU thread"
    commit = f", at commit {checkup.commit}" if checkup.commit else ""
    return _text(
        f"Measured on {where} ({checkup.machine}) with {versions}, on {checkup.started_at[:10]}"
        f"{commit}. The checkup "
        f"{'took' if checkup.finished else 'was cut off after'} {duration(checkup.seconds)}."
    )


def _kernels(results: list[Result]) -> Iterator[str]:
    worst = max(error for result in results for error in result.figures["errors"].values())
    yield (
        f"In {plural(len(results), 'check')}, the result and the gradient agreed with the plain "
        f"definition to {worst:.0e} of the largest entry."
    )


def _networks(results: list[Result]) -> Iterator[str]:
    pairs = [("diffsort", "DiffSort"), ("diffsort", "ErrorFreeSort"), ("plain", "DiffSort")]
    rows = [
        [
            result.name.removeprefix("n = "),
            *(_ms(result.figures, name) for name in ("diffsort", "plain", "DiffSort")),
            *(_times(_ratio(result.figures, *pair)) for pair in pairs),
            *(_mb(result.figures, name) for name in ("diffsort", "DiffSort")),
        ]
        for result in results
    ]
    columns = [[_ratio(result.figures, *pair) or 0 for result in results] for pair in pairs]
    means = [statistics.geometric_mean(column) if all(column) else None for column in columns]
    rows.append(["Geometric mean", "", "", "", *map(_times, means), "", ""])
    header = ["n", "diffsort ms", "Plain ms", "DiffSort ms"]
    header += [f"{ours} against {peer}" for peer, ours in pairs]
    yield _table([*header, "diffsort MB", "Our MB"], rows)


def _sorters(results: list[Result]) -> Iterator[str]:
    rows = []
    for result in results:
        figures = result.figures
        ratio = _times(_ratio(figures, "ours", "torch.sort"))
        rows.append([result.name, _ms(figures, "ours"), ratio, _mb(figures, "ours")])
    yield _table(["Ranks or weights of", "ms", "Time / `torch.sort`", "MB"], rows)


def _steps(results: list[Result]) -> Iterator[str]:
    rows = []
    for result in results:
        figures = result.figures
        ours = "graph" if figures["captured"] else "eager"
        graph = _ms(figures, "graph") if ours == "graph" else "not captured"
        peers = ("plain", "plain, batch ready")
        rows.append(
            [
                result.name,
                *(_ms(figures, name) for name in (*peers, "eager")),
                graph if "graph" in figures["seconds"] else _ABSENT,
                *(_times(_ratio(figures, peer, ours)) for peer in peers),
            ]
        )
    header = ["Model", "Plain ms", "Plain ms, batch ready", "Eager ms", "CUDA graph ms"]
    yield _table([*header, "Speed-up", "Speed-up, batch ready"], rows)


def _estimates(results: list[Result]) -> Iterator[str]:
    yield f"`sortsweep plan --timings` can use the times of {plural(len(results), 'model')}."


def _cell(results: list[Result]) -> Iterator[str]:
    for result in results:
        run, reductions = result.figures, result.figures["reductions"]
        reduced = f" Its protocol is reduced: {'; '.join(reductions)}." if reductions else ""
        yield _text(
            f"The run {run['run'][:12]} ({result.name}) took {duration(run['seconds'])} for "
            f"{run['steps']:,} steps, and ordered {run['metrics']['test_em']:.1f}% of the test "
            f"puzzles.{reduced}"
        )


_SECTIONS = {
    "kernels": ("Kernels", _kernels),
    "networks": ("Networks", _networks),
    "sorters": ("Other sorters", _sorters),
    "steps": ("A training step", _steps),
    "estimates": ("Estimates", _estimates),
    "cell": ("A whole run", _cell),
}


def _remarks(results: Sequence[Result]) -> list[str]:
    """What did not go well. Items with the same fate share a line."""
    names: dict[str, list[str]] = {}
    for result in results:
        fate = [f"{result.outcome.capitalize()}: {result.reason}"] if result.outcome != "ok" else []
        for remark in [*fate, *(f"Warning: {warning}" for warning in result.warnings)]:
            names.setdefault(remark, []).append(result.name)
    lines = [
        _text(f"- {own[0]}{f' and {len(own) - 1} more' * (len(own) > 1)}. {remark[:400]}")
        for remark, own in names.items()
    ]
    return ["\n".join(lines)] if lines else []


def _text(text: str) -> str:
    return re.sub(r"[\\`*<\[|]", r"\\\g<0>", " ".join(text.split()))


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, [":---", *["---:"] * (len(header) - 1)], *([*map(_text, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _ratio(figures: Figures, above: str, below: str) -> float | None:
    seconds = figures["seconds"]
    return seconds[above] / seconds[below] if above in seconds else None


def _times(ratio: float | None) -> str:
    return _ABSENT if ratio is None else f"{_digits(ratio)}×"


def _ms(figures: Figures, name: str) -> str:
    return _digits(figures["seconds"][name] * 1e3) if name in figures["seconds"] else _ABSENT


def _mb(figures: Figures, name: str) -> str:
    return _digits(figures["bytes"][name] / 1e6) if name in figures.get("bytes", {}) else _ABSENT


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
