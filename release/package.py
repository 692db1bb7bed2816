"""Builds one platform's wheel and archive, each with a checksum, into `dist/`.

Usage: python release/package.py TARGET [MATURIN FLAG...]
"""

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
DIST = ROOT / "dist"
# Zig links against glibc 2.17, whatever the building machine has.
LINUX_FLAGS = ["--zig", "--compatibility", "manylinux2014"]


def build_wheel(target: str, flags: list[str], scratch: Path) -> Path:
    command = ["maturin", "build", "--target", target, "--strip", "--out", str(scratch)]
    command += LINUX_FLAGS if "linux" in target else []
    command += flags if "--profile" in flags else ["--profile", "release", *flags]
    subprocess.run(command, cwd=ROOT, check=True)
    [wheel] = scratch.glob("*.whl")
    return Path(shutil.copy(wheel, DIST))


def build_archive(target: str, wheel: Path, scratch: Path) -> Path:
    """Of the binary in the wheel, so that both have the same one."""
    version = wheel.name.split("-")[1]
    folder = scratch / f"dataproc-emulator-{version}-{target}"
    folder.mkdir()
    with zipfile.ZipFile(wheel) as contents:
        [member] = [name for name in contents.namelist() if ".data/scripts/" in name]
        binary = folder / Path(member).name
        binary.write_bytes(contents.read(member))
    binary.chmod(0o755)
    for name in ["LICENSE", "README.md"]:
        shutil.copy(ROOT / name, folder)
    kind = "zip" if "windows" in target else "gztar"
    return Path(shutil.make_archive(str(DIST / folder.name), kind, scratch, folder.name))


def write_checksum(file: Path) -> None:
    """In the form that `sha256sum --check` reads."""
    line = f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n"
    file.with_name(f"{file.name}.sha256").write_text(line, newline="\n")


def main(target: str, *flags: str) -> None:
    DIST.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(target, list(flags), Path(scratch))
        archive = build_archive(target, wheel, Path(scratch))
    write_checksum(wheel)
    write_checksum(archive)


if __name__ == "__main__":
    main(*sys.argv[1:])
