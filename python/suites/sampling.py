"""A pytest plugin that gets through a client's own test suite in bounded time.

Every test function runs, but only on a sample of its parameter sets, and each case has a limit on its CPU time. The
outcomes go to a journal. Cases that are already there do not run again, so a run can be resumed or its sample enlarged.
"""

import hashlib
import json
import signal
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

MOST_CASES = 60
"""How many of a function's parameter sets are collected. Some of Triton's functions skip nine in ten."""
WALL_TIME_FACTOR = 15
"""For the cases that wait on a child process. It is generous, since the machine may be busy."""


class OverLimit(BaseException):
    """Not an `Exception`, which a test could catch."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path, required=True, help="a line of JSON is appended for each case")
    parser.addoption("--sample", type=int, default=MOST_CASES, help="cases to run of each function, besides skips")
    parser.addoption("--cpu-limit", type=float, default=60, help="seconds for each case")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Journal(config.option.journal, config.option.sample, config.option.cpu_limit))


@pytest.hookimpl(wrapper=True)
def pytest_generate_tests(metafunc: pytest.Metafunc) -> Iterator[None]:
    """Orders the parameter sets by the hashes of their names, which is random but the same in every run."""
    yield
    metafunc._calls.sort(key=lambda call: hashlib.sha256(call.id.encode()).digest())
    del metafunc._calls[MOST_CASES:]


def function_of(case: str) -> str:
    return case.partition("[")[0]


class Journal:
    def __init__(self, path: Path, sample: int, cpu_limit: float) -> None:
        self.path = path
        self.sample = sample
        self.cpu_limit = cpu_limit
        entries = map(json.loads, path.read_text().splitlines()) if path.exists() else []
        self.outcomes: dict[str, str] = {entry["case"]: entry["outcome"] for entry in entries}
        self.cases_run = Counter(function_of(case) for case, outcome in self.outcomes.items() if outcome != "skipped")
        self.reports: list[pytest.TestReport] = []

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        # Which case runs next depends on the outcome of this one, so no fixture is kept for it.
        for item in session.items:
            if item.nodeid not in self.outcomes and self.cases_run[function_of(item.nodeid)] < self.sample:
                self.run(item)
        return True

    def run(self, item: pytest.Item) -> None:
        # If the process dies, this entry stays the last, and the next run goes on after it.
        self.record(item.nodeid, "crashed", "", 0)
        self.reports.clear()
        start = time.process_time()
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        failures = [report.longreprtext for report in self.reports if report.failed]
        skips = [report.longreprtext for report in self.reports if report.skipped and not hasattr(report, "context")]
        if any(OverLimit.__name__ in failure for failure in failures):
            outcome = "over the limit"
        elif failures:
            outcome = "failed"
        else:
            outcome = "skipped" if skips else "passed"
        self.record(item.nodeid, outcome, "\n".join(failures or skips), time.process_time() - start)
        self.cases_run[function_of(item.nodeid)] += outcome != "skipped"

    def record(self, case: str, outcome: str, reason: str, seconds: float) -> None:
        self.outcomes[case] = outcome
        with self.path.open("a") as journal:
            print(json.dumps({"case": case, "outcome": outcome, "reason": reason, "seconds": seconds}), file=journal)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.reports.append(report)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        def interrupt(*_: Any) -> None:
            raise OverLimit

        signal.signal(signal.SIGPROF, interrupt)
        signal.signal(signal.SIGALRM, interrupt)
        # They repeat, since `unittest` goes on to the next subtest after any exception.
        signal.setitimer(signal.ITIMER_PROF, self.cpu_limit, 0.2)
        signal.setitimer(signal.ITIMER_REAL, self.cpu_limit * WALL_TIME_FACTOR, 1)
        try:
            yield
        except OverLimit:
            # An interrupted frame may have no line number, which pytest cannot print.
            raise OverLimit from None
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.setitimer(signal.ITIMER_REAL, 0)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        counts = Counter(self.outcomes.values())
        terminalreporter.line(f"{self.path}: " + ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
