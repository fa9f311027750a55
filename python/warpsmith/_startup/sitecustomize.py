"""Simulates the kernels of the Python processes that a test suite starts.

The pytest plugin puts this folder on `PYTHONPATH`, so each child imports this module as it starts. Importing a client
takes seconds, so a client is enabled only once the child has imported it.
"""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any


class EnablingLoader:
    """A module's own loader, followed by an `enable()`."""

    def __init__(self, loader: Any, adapter: str) -> None:
        self.loader = loader
        self.adapter = adapter

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        # A program that imports the adapter itself also calls it.
        if self.adapter not in sys.modules:
            import_module(self.adapter).enable(stock=os.environ.get("WARPSMITH_STOCK") == "1")


class ClientFinder:
    def __init__(self) -> None:
        self.adapters = {"triton": "warpsmith.triton"}
        if os.environ.get("WARPSMITH_SIMULATE", "").startswith("sm_"):
            self.adapters["numba.cuda"] = "warpsmith.numba"

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        # While its entry is out of the table, the search goes past this finder.
        adapter = self.adapters.pop(name, None)
        if not adapter:
            return None
        spec = find_spec(name)
        self.adapters[name] = adapter
        if spec:
            spec.loader = EnablingLoader(spec.loader, adapter)  # type: ignore[assignment]
        return spec


def run_hidden_sitecustomize() -> None:
    """Python imports only the first module of this name."""
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


run_hidden_sitecustomize()
if os.environ.get("WARPSMITH_SIMULATE"):
    sys.meta_path.insert(0, ClientFinder())
