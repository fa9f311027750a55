from typing import Any

from ._compile import File, Settings
from ._run import Request

__version__: str

def compile(files: list[File], settings: Settings) -> dict[str, Any]: ...
def run(files: list[File], settings: Settings, request: Request) -> dict[str, Any]: ...
def main(arguments: list[str]) -> int: ...
