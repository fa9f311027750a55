"""Checks and times warpsmith's NVIDIA code. It is `run.py` in the folder that `cargo xtask gpu-kit` builds.

Each part runs in processes of its own, since a fault on a GPU spoils the process that met it, and has a limit of time.
So one wrong or hanging kernel leaves the rest of the table. The exit status is 1 if anything failed.
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KIT = Path(__file__).resolve().parent

# Together they stay under eight minutes.
LAUNCHES_SECONDS = 130
EXAMPLES_SECONDS = 70
TRITON_SECONDS = 260
# A launch takes a second or so, nearly all of it the driver's start.
LAUNCH_SECONDS = 30
MOST_PROCESSES = 8


def failure_of(command: list[str | Path], seconds: float, *, is_quiet: bool) -> str | None:
    """Runs a command in the kit, and says why it failed, if it did."""
    if seconds <= 0:
        return "not run: the time was up"
    try:
        done = subprocess.run(command, cwd=KIT, timeout=seconds, capture_output=is_quiet, text=True, errors="replace")
    except subprocess.TimeoutExpired:
        return f"stopped after {seconds:.0f} seconds"
    if done.returncode == 0:
        return None
    return (done.stderr or "").strip().partition("\n")[0] or f"exit status {done.returncode}"


def check_launches(device: str) -> str | None:
    deadline = time.monotonic() + LAUNCHES_SECONDS

    def check(code: Path) -> str | None:
        launch = code.with_name("launch.toml")
        command: list[str | Path] = [sys.executable, "-m", "warpsmith", "run", code, "--launch", launch]
        seconds = min(LAUNCH_SECONDS, deadline - time.monotonic())
        return failure_of([*command, "--device", device], seconds, is_quiet=True)

    codes = sorted((KIT / "launches").rglob("*.ptx"))
    right = 0
    with ThreadPoolExecutor(min(MOST_PROCESSES, os.cpu_count() or 1)) as pool:
        for code, failure in zip(codes, pool.map(check, codes), strict=True):
            if failure:
                print(f"FAIL {code.relative_to(KIT / 'launches')}: {failure}", flush=True)
            else:
                right += 1
    print(f"{right} of {len(codes)} launches give the right answer")
    return None if right == len(codes) else f"{len(codes) - right} launches fail"


def time_examples(device: str) -> str | None:
    command: list[str | Path] = [KIT / "xtask", "gpu", "--code", "examples", "--device", device]
    return failure_of(command, EXAMPLES_SECONDS, is_quiet=False)


def time_triton(device: str) -> str | None:
    return failure_of([sys.executable, "triton_gpu.py", "--device", device], TRITON_SECONDS, is_quiet=False)


PARTS = {"launches": check_launches, "examples": time_examples, "triton": time_triton}


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks and times warpsmith's NVIDIA code.")
    parser.add_argument("--device", choices=["cuda", "sim"], default="cuda", help="sim rehearses it with no GPU")
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part; repeatable")
    options = parser.parse_args()
    start = time.monotonic()
    failures = []
    for name in options.only or PARTS:
        print(f"\n== {name}", flush=True)
        if failure := PARTS[name](options.device):
            failures.append(f"{name}: {failure}")
    print(f"\n{'; '.join(failures) or 'Every answer is right'}, in {time.monotonic() - start:.0f} seconds.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
