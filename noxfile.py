"""Checks. Plain `nox` runs lint, the tests on each backend, and the wheel check."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nox

nox.needs_version = ">=2025.2.9"
PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = "dask,onnx,plot"


def install(session: nox.Session, group: str, extras: str = EXTRAS) -> None:
    session.install("-e", f".[{extras}]", *nox.project.dependency_groups(PROJECT, group))


def cuda_extra() -> str | None:
    """The extra that suits this machine's NVIDIA driver, or None if it has no GPU."""
    if not shutil.which("nvidia-smi"):
        return None
    report = subprocess.run(["nvidia-smi"], capture_output=True, text=True, check=False)
    found = re.search(r"CUDA[\w ]* Version: *(\d+)", report.stdout)
    if report.returncode or not found:
        return None
    return "cuda13" if int(found[1]) >= 13 else "cuda12"


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all the code, and mypy on the package."""
    install(session, "lint", "onnx,plot")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")


@nox.session
@nox.parametrize("backend", ["numpy", "strict", "cupy"], ids=["numpy", "strict", "cupy"])
def tests(session: nox.Session, backend: str) -> None:
    """The test suite on one backend. `strict` is array-api-strict on a non-default device."""
    extras = EXTRAS
    if backend == "cupy":
        if (cuda := cuda_extra()) is None:
            if any("cupy" in argument for argument in sys.argv[1:]):
                session.error("No NVIDIA GPU was found, so the tests cannot run on CuPy")
            session.skip("no NVIDIA GPU was found")
        extras += f",{cuda}"
    install(session, "test", extras)
    session.run("pytest", "--backend", backend, *session.posargs)


@nox.session
def wheel(session: nox.Session) -> None:
    """Build the wheel, install it alone, and use it from outside the checkout."""

    example = Path("examples/breast_cancer.py").resolve()
    with tempfile.TemporaryDirectory() as folder:
        session.run("python", "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ".")
        session.install("--force-reinstall", *map(str, Path(folder).glob("*.whl")))
        with session.chdir(folder):
            session.run("python", shutil.copy(example, folder))
            typed = "resources.files('xpboost').joinpath('py.typed').is_file()"
            session.run("python", "-c", f"from importlib import resources; assert {typed}")


@nox.session(default=False)
def torch(session: nox.Session) -> None:
    """The test suite on PyTorch tensors."""
    install(session, "test")
    session.install("torch")
    session.run("pytest", "--backend", "torch", *session.posargs)


@nox.session(default=False)
def benchmark(session: nox.Session) -> None:
    """xpboost beside its peers. Arguments after `--` go to `python -m benchmarks`."""
    install(session, "benchmark", ",".join(filter(None, ["dask,plot", cuda_extra()])))
    session.run("python", "-m", "benchmarks", *session.posargs)
