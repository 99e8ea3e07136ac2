# /// script
# dependencies = ["nox>=2025.10.14", "uv>=0.7"]
# ///
"""Checks. `nox --list` describes them, and marks those that plain `nox` runs."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nox

nox.needs_version = ">=2025.10.14"
nox.options.default_venv_backend = "uv"
nox.options.download_python = "never"  # a session whose Python is not installed is skipped
PROJECT = nox.project.load_toml("pyproject.toml")
EXTRAS = "dask,onnx,plot"
OLDEST_PYTHON = PROJECT["project"]["requires-python"].removeprefix(">=")
NEWEST_PYTHON = "3.14"  # the newest that has wheels of every test dependency
IN_PARALLEL = ["--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]
# The files that lean most on other libraries. The rest are still collected, and so imported.
QUICK = "test_clusters or test_frames or test_known_values or test_onnx or test_storage"


def install(session: nox.Session, group: str, extras: str = EXTRAS) -> None:
    session.install("-e", f".[{extras}]", *nox.project.dependency_groups(PROJECT, group))


def install_at_limit(session: nox.Session) -> None:
    """On the oldest Python, the lower bounds in pyproject.toml. On any other, the newest."""
    resolution = "lowest-direct" if session.python == OLDEST_PYTHON else "highest"
    extras = [f"--extra={extra}" for extra in EXTRAS.split(",")]
    session.install(f"--resolution={resolution}", "-r", "pyproject.toml", *extras, "--group=test")
    session.install("--no-deps", "-e", ".")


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
def docs(session: nox.Session) -> None:
    """Check the API reference (`-- --update` rewrites it), and build the site in build/site."""
    install(session, "docs", "onnx,plot")
    check = [] if "--update" in session.posargs else ["--check"]
    session.run("python", "docs/reference.py", *check)
    strictly = ["--fresh-env", "--fail-on-warning", "--quiet"]
    session.run("sphinx-build", *strictly, "--conf-dir=docs", ".", "build/site")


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
    session.run("pytest", "--backend", backend, *IN_PARALLEL, *session.posargs)


@nox.session(python=OLDEST_PYTHON, default=False)
def oldest(session: nox.Session) -> None:
    """The test suite on the oldest Python and packages that pyproject.toml allows."""
    install_at_limit(session)
    session.run("pytest", *IN_PARALLEL, *session.posargs)


@nox.session(python=NEWEST_PYTHON, default=False)
def newest(session: nox.Session) -> None:
    """The test suite on the newest Python and packages."""
    install_at_limit(session)
    session.run("pytest", *IN_PARALLEL, *session.posargs)


@nox.session(python=[OLDEST_PYTHON, NEWEST_PYTHON])
def quick(session: nox.Session) -> None:
    """A part of `oldest` and of `newest`."""
    install_at_limit(session)
    session.run("pytest", "-k", QUICK, *IN_PARALLEL, *session.posargs)


@nox.session(venv_backend="venv")  # with pip, as the README installs it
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
            licensed = "any(file.name == 'LICENSE' for file in metadata.files('xpboost'))"
            session.run("python", "-c", f"from importlib import metadata; assert {licensed}")


@nox.session(default=False, venv_backend="venv")  # pip's settings choose the build of PyTorch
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
