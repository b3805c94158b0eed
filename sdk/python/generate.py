# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["grpcio-tools==1.62.3", "grpcio==1.66.2", "protobuf==4.25.9", "setuptools==80.9.0"]
# ///
"""Writes src/sayso/v1 from proto/. With --check, it only fails if that folder is stale.

Generated code needs a protobuf at least as new as its generator, so the generator is an old one.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROTO = (HERE / "../../proto").resolve()
TARGET = HERE / "src/sayso/v1"


def contents(folder: Path) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in folder.glob("*.py*")}


with tempfile.TemporaryDirectory() as out:
    outputs = [f"--{kind}_out={out}" for kind in ("python", "pyi", "grpc_python")]
    sources = sorted(PROTO.glob("sayso/v1/*.proto"))
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{PROTO}", *outputs, *sources], check=True)
    fresh = Path(out, "sayso/v1")
    (fresh / "__init__.py").write_text('"""Generated from proto/ by generate.py."""\n')
    if sys.argv[1:] != ["--check"]:
        shutil.rmtree(TARGET, ignore_errors=True)
        shutil.copytree(fresh, TARGET)
    elif contents(fresh) != contents(TARGET):
        sys.exit("sdk/python/src/sayso/v1 is stale; run `tests/run python_generate`")
