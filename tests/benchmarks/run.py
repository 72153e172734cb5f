"""Runs every benchmark. Arguments go to workloads/measure.py, and then only that runs."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main() -> int:
    scripts = [HERE / "workloads" / "measure.py"]
    if len(sys.argv) == 1:
        scripts += sorted(HERE.glob("bench_*.py"))
    statuses = []
    for script in scripts:
        print(f"\n== {script.stem.removeprefix('bench_').replace('_', ' ')}", flush=True)
        statuses.append(subprocess.run([sys.executable, script, *sys.argv[1:]]).returncode)
    return int(any(statuses))


if __name__ == "__main__":
    sys.exit(main())
