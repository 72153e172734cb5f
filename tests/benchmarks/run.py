"""Runs every benchmark. Arguments go to workloads/measure.py, and then only that runs."""

import subprocess
import sys
from pathlib import Path

from chart import summarize

HERE = Path(__file__).resolve().parent
CHART = HERE.parent.parent / "build" / "performance.png"


def run(script: Path, *arguments: str) -> tuple[int, str]:
    """Gives the script's status and its output, which it also shows as it comes."""
    print(f"\n== {script.stem.removeprefix('bench_').replace('_', ' ')}", flush=True)
    lines = []
    with subprocess.Popen([sys.executable, "-u", script, *arguments], stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def main() -> int:
    status, report = run(HERE / "workloads" / "measure.py", *sys.argv[1:])
    summarize(report, CHART)
    others = sorted(HERE.glob("bench_*.py")) if len(sys.argv) == 1 else []
    return int(any([status, *(run(script)[0] for script in others)]))


if __name__ == "__main__":
    sys.exit(main())
