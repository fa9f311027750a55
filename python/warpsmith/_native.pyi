from typing import Any

from ._compile import File, Settings
from ._run import Request

__version__: str

def compile(files: list[File], settings: Settings) -> dict[str, Any]: ...
def run(
    files: list[File], settings: Settings, request: Request
) -> tuple[dict[int, bytes], str, list[int | None], float | None, tuple[int, int, float] | None, list[str]]: ...
def main(arguments: list[str]) -> int: ...
