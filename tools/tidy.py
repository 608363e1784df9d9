"""Runs clang-tidy over a unity build, skipping each target that has passed as it now stands.

usage: tidy.py BUILD_DIR FOLDER...
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "waybill" / "tidy"
TIDY = "clang-tidy-19"


@dataclass
class Unit:
    """One entry of compile_commands.json: usually a whole target."""

    file: Path
    directory: str
    command: list[str]

    def sources(self) -> list[Path]:
        if self.file.parent.name != "Unity":
            return [self.file]
        return [Path(name) for name in re.findall(r'#include "(.*)"', self.file.read_text())]

    def fingerprint(self, tool: bytes) -> str:
        """Covers the settings, the flags and the project's files, wherever the clone is."""
        compiler = self.command[: self.command.index("-o")]
        rule = subprocess.check_output(
            [*compiler, "-MM", "-MG", str(self.file)], cwd=self.directory, text=True
        )
        inputs = [Path(self.directory, name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]
        inputs.append(ROOT / ".clang-tidy")
        contents = [path.read_bytes() for path in inputs if path.exists()]
        everything = b"\0".join([tool, shlex.join(compiler).encode(), *contents])
        return hashlib.sha256(everything.replace(bytes(ROOT), b"")).hexdigest()


def units_under(build: Path, folders: list[Path]) -> list[Unit]:
    """The largest first, so that the last to finish is a short one."""
    entries = json.loads((build / "compile_commands.json").read_text())
    units = [Unit(Path(e["file"]), e["directory"], shlex.split(e["command"])) for e in entries]
    sizes = {
        unit.file: sum(
            source.stat().st_size
            for source in unit.sources()
            if any(source.is_relative_to(folder) for folder in folders)
        )
        for unit in units
    }
    return sorted((u for u in units if sizes[u.file]), key=lambda u: sizes[u.file], reverse=True)


def passes(unit: Unit, build: Path, tool: bytes) -> bool:
    passed = CACHE / unit.fingerprint(tool)
    if passed.exists():
        return True
    folder = unit.sources()[0].parent
    start = time.monotonic()
    done = subprocess.run(
        [TIDY, "--quiet", "-p", str(build), str(unit.file)],
        capture_output=True,
        text=True,
    )
    print(f"{done.stdout}{folder.relative_to(ROOT)}: {time.monotonic() - start:.0f} s", flush=True)
    if done.returncode != 0:
        print(done.stderr, file=sys.stderr)
        return False
    passed.touch()
    return True


def main(build: Path, *folders: Path) -> int:
    CACHE.mkdir(parents=True, exist_ok=True)
    tool = subprocess.check_output([TIDY, "--version"])
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "2"))) as pool:
        units = units_under(build, list(folders))
        results = list(pool.map(lambda unit: passes(unit, build, tool), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).resolve() for argument in sys.argv[1:])))
