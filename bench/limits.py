#!/usr/bin/env python3
"""Measure what input at and past the engine's limits costs.

    bench/limits.py LAMINA

LAMINA is a release build. Needs GNU time on PATH. Exits 1 if a refusal takes more than a second
(three, for text that needs the full YAML reader) or 256 MiB, or if ten times the elements cost more
than twenty times the CPU. With LAMINA_BENCH_SMOKE=1 it only shows that it runs: the large inputs
are left out, and no cost is judged.
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from gen_fleet import commit

SMOKE = bool(os.environ.get("LAMINA_BENCH_SMOKE"))
# A file whose name starts so is committed to Git, before the others are written.
COMMITTED = "HEAD:"
MIB = 1 << 20
SIZES = (10, 100) if SMOKE else (10_000, 100_000)
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
Files = dict[str, str]


def patched(base: str, patch: str) -> Files:
    """Return a tree of one base and one patch."""
    kustomization = "resources: [base.yaml]\npatches: [{path: patch.yaml, target: {kind: Pod}}]\n"
    return {"kustomization.yaml": kustomization, "base.yaml": base, "patch.yaml": patch}


def with_env(entries: list[str]) -> str:
    """Return a Pod whose container has these env entries."""
    env = "".join(f"    - {entry}\n" for entry in entries)
    return f"{POD}spec:\n  containers:\n  - name: a\n    image: i\n    env:\n{env}"


def keyed(count: int) -> Files:
    """Return a tree whose patch changes every element of a keyed list, in reverse order."""
    entries = [f"{{name: V{number}, value: old}}" for number in range(count)]
    return patched(with_env(entries), with_env(entries[::-1]).replace("old", "new"))


def numbered(line: str, count: int) -> str:
    """Return copies of a line, each with its number in place of `#`."""
    return "".join(line.replace("#", str(number)) + "\n" for number in range(count))


def unknown_fields(count: int) -> Files:
    """Return a tree whose patch draws a warning on every line."""
    return patched(POD, f"{POD}spec:\n" + numbered("  field#: 1", count))


def ambiguous(count: int) -> Files:
    """Return a tree in which every element of the patch fits every element of the base."""
    head = f"{POD}spec:\n  tolerations:\n"
    patch = head + "  - $patch: merge\n" + numbered("  - value: v#", count)
    return patched(head + numbered("  - key: k#", count), patch)


def misnamed(count: int) -> Files:
    """Return a tree whose patch misspells the name of every container."""
    head = f"{POD}spec:\n  containers:\n"
    base = head + numbered("  - {name: c#, image: i}", count)
    return patched(base, head + numbered("  - name: d#", count))


def identical(count: int) -> Files:
    """Return a tree whose patch restates a list of identical elements."""
    head, elements = f"{POD}spec:\n  dnsConfig:\n    searches:\n", "    - a\n" * count
    return patched(head + elements, head + "    - $patch: merge\n" + elements)


# What each input is, how to make it at a size, and the reason that it draws, if any.
GROWING = (
    ("keyed elements, all patched", keyed, ""),
    ("identical elements, all restated", identical, ""),
    ("unknown fields", unknown_fields, "UnknownField"),
    ("ambiguous elements", ambiguous, "AmbiguousMatch"),
    ("misspelt containers", misnamed, "NoMatch"),
)


def refusals() -> Iterator[tuple[str, Files]]:
    """Yield each input that must be refused, with its name."""
    aliases = "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 64))
    if not SMOKE:
        yield "a file of 300 MiB", patched(POD + "a: [" + "1," * (150 * MIB) + "]", POD)
        dense = "a: [" + "1," * (12 * MIB) + "]"
        yield "three dense files of 24 MiB", {f"{n}.yaml": POD + dense for n in range(3)}
        keys = "".join(f"k{n}: 1\n" for n in range(2_000_000))
        yield "2 million keys, with CRLF", patched((POD + keys).replace("\n", "\r\n"), POD)
        yield "2 million keys, after an anchor", patched(f"{POD}a: &a 1\n{keys}", POD)
    yield "a million levels", patched(POD + "a: " + "[" * MIB, POD)
    yield "aliases that double 63 times", patched(f"{POD}a0: &a0 x\n{aliases}", POD)
    copies = "- {op: copy, from: /a, path: /a/-}\n" * 64
    yield "64 doubling JSON patch copies", patched(POD + "a: [1]\n", copies)
    doubling = ["{name: A, value: x}"] + ["{name: A, value: $(A)$(A)}"] * 64
    yield "an env value that doubles 64 times", patched(with_env(doubling), POD)


def children_seconds() -> float:
    """Return the CPU time of the ended children. GNU time would round it to hundredths."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def write(folder: str, files: Files) -> None:
    """Write the files below a directory."""
    for name, text in files.items():
        path = Path(folder, name.removeprefix(COMMITTED))
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


def measure(
    lamina: str, files: Files, words: str = "build .", repeats: int = 1
) -> tuple[str, float, float]:
    """Run a command in a tree; return its diagnostics, its least CPU seconds and its peak MiB."""
    with tempfile.TemporaryDirectory() as folder:
        committed = {name: text for name, text in files.items() if name.startswith(COMMITTED)}
        if committed:
            write(folder, committed)
            commit(Path(folder))
        write(folder, {name: text for name, text in files.items() if name not in committed})
        command = ["time", "--format=%M", str(Path(lamina).resolve()), *words.split()]
        command += ["--diagnostics=json"] * words.startswith("build")
        costs = []
        for _ in range(repeats):
            before = children_seconds()
            ended = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
            costs.append(children_seconds() - before)
    return ended.stderr, min(costs), int(ended.stderr.splitlines()[-1]) / 1024


def main(lamina: str) -> int:
    """Print the table; return the exit status."""
    print("| input | outcome | CPU | peak memory |\n| --- | --- | --- | --- |")
    met = True
    for name, files in refusals():
        stderr, seconds, peak = measure(lamina, files)
        refused = "LimitExceeded" in stderr
        needs_full_reader = name.endswith("after an anchor")
        is_cheap = seconds < (3 if needs_full_reader else 1) and peak < 256
        met &= refused and (is_cheap or SMOKE)
        outcome = "refused" if refused else "NOT REFUSED"
        print(f"| {name} | {outcome} | {seconds:.2f} s | {peak:.0f} MiB |")
    for name, tree, reason in GROWING:
        (_, small, _), (stderr, seconds, peak) = (
            measure(lamina, tree(n), repeats=3) for n in SIZES
        )
        met &= SMOKE or seconds <= 20 * small
        met &= reason in stderr if reason else "reason" not in stderr
        row = f"| {SIZES[1]:,} {name} | {reason or 'merged'} | {seconds:.2f} s"
        print(f"{row} ({small:.2f} s for a tenth) | {peak:.0f} MiB |")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
