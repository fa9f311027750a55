"""A pytest plugin that runs a suite's Triton and Numba kernels in the simulators."""

import os
from argparse import Namespace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from ._errors import UsageError


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpsmith")
    group.addoption(
        "--warpsmith-simulate",
        metavar="PROCESSOR",
        default=os.environ.get("WARPSMITH_SIMULATE"),
        help="run Triton and Numba kernels in a simulator of this GPU, such as sm_90a or gfx942",
    )
    group.addoption(
        "--warpsmith-sanitize",
        action="store_true",
        default=None,
        help="fail on data races, reads of uninitialized memory and divergent barriers",
    )
    group.addoption(
        "--warpsmith-stock",
        action="store_true",
        help="simulate the code of each client's own compiler, and not warpsmith's",
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """This is early enough for a `conftest.py` that asks about the GPU."""
    options = early_config.known_args_namespace
    processor = options.warpsmith_simulate
    if not processor:
        if options.warpsmith_sanitize or options.warpsmith_stock:
            raise pytest.UsageError("--warpsmith-sanitize and --warpsmith-stock need --warpsmith-simulate")
        return
    has_client = {"triton": find_spec("triton"), "numba": processor.startswith("sm_") and find_spec("numba_cuda")}
    try:
        for client in filter(has_client.get, has_client):
            adapter = import_module(f"warpsmith.{client}")
            adapter.enable(simulate=processor, sanitize=options.warpsmith_sanitize, stock=options.warpsmith_stock)
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
    simulate_in_children(options)


def simulate_in_children(options: Namespace) -> None:
    startup = str(Path(__file__).with_name("_startup"))
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")]))
    os.environ["WARPSMITH_SIMULATE"] = options.warpsmith_simulate
    os.environ["WARPSMITH_STOCK"] = "1" if options.warpsmith_stock else "0"
    if options.warpsmith_sanitize:
        os.environ["WARPSMITH_SANITIZE"] = "1"
