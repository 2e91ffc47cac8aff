"""Running feedline on files in the work folder."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

WORK = Path(os.environ["WORK"])


def run(*arguments: object) -> str:
    return subprocess.run(
        list(map(str, arguments)), check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def feedline(*arguments: object) -> str:
    return run(os.environ["FEEDLINE"], *arguments)


def cat(path: Path, form: str) -> list[Any]:
    return [json.loads(line) for line in feedline("cat", path, "--as", form).splitlines()]
