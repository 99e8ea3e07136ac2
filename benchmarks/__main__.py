"""Run xpboost and its peers side by side, and print Markdown tables."""

import argparse
import importlib.metadata
import platform
import warnings
from pathlib import Path

import joblib

from . import measure
from .calibration import calibration
from .categories import categories
from .cluster import dask
from .depths import depths
from .drop_in import drop_in
from .fitting import constraints, family, frames, headline, inputs, least_squares, public, scaling
from .gpu import gpu, gpu_family, gpu_memory
from .using import using

ON_CPU = (
    headline,
    family,
    depths,
    least_squares,
    constraints,
    inputs,
    frames,
    using,
    scaling,
    public,
    dask,
    drop_in,
    calibration,
    categories,
)
SUITES = {suite.__name__: suite for suite in (*ON_CPU, gpu, gpu_family, gpu_memory)}


def main() -> None:
    listing = "\n".join(f"  {name:11} {suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=f"{__doc__}\n\nsuites:\n{listing}\n  all         All that need no GPU.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", default=["headline"], help="default: headline")
    parser.add_argument("--data", type=Path, help="a folder of public data sets, as <name>.csv.gz")
    parser.add_argument("--chart", help="where to draw the headline chart")
    parser.add_argument(
        "--seconds",
        type=float,
        default=measure.SECONDS_EACH,
        help="to spend on repeating each timing",
    )
    options = parser.parse_args()
    measure.SECONDS_EACH = options.seconds
    names = [suite.__name__ for suite in ON_CPU] if options.suites == ["all"] else options.suites
    if unknown := set(names) - SUITES.keys():
        parser.error(f"unknown suites: {sorted(unknown)}")

    warnings.filterwarnings("ignore", "X does not have valid feature names")  # from LightGBM
    installed = {each.name.lower(): each.version for each in importlib.metadata.distributions()}
    watched = ("numpy", "scipy", "scikit-learn", "lightgbm", "xgboost", "cupy")
    versions = [
        f"{name} {installed[name]}" for name in sorted(installed) if name.startswith(watched)
    ]
    print(f"{joblib.cpu_count()} cores, Python {platform.python_version()}, {', '.join(versions)}")
    print("Fits: seconds (test error). A star marks a time scaled up from the rounds that ran.")
    print("A ratio above 1 means that xpboost is faster.")
    for name in names:
        print(f"\n## {name}: {SUITES[name].__doc__}")
        SUITES[name](options)


if __name__ == "__main__":
    main()
