"""Run an experiment: ``python -m problems NAME [ARGUMENTS]``."""

import argparse
from importlib import import_module

import scipy.linalg  # noqa: F401  Its BLAS must be loaded before the limit below is set.
from threadpoolctl import threadpool_limits

EXPERIMENTS = {
    "benchmark": "speed against stock Pymanopt and against fdars",
    "accuracy": "the default fit against peers and against fixed models",
    "coverage": "how often bands and intervals hold the truth",
    "slips": "whether slips are set aside and real data stay",
    "studies": "known errors, survey weights and derivatives",
    "solvers": "every solver on the catalogue, with performance profiles",
    "general": "Newton and L-BFGS against Pymanopt's solvers, on problems like its examples",
    "variants": "what a penalty and a batch cost, and where the closed form falls short",
    "theory": "the paper's rates and identities, measured",
    "regression": "functional regression against ridge, PLS and the best fixed dimension",
    "scale": "a million curves, long curves, threads and Dask",
    "stress": "random designs, degenerate ones included",
}
_MODULES = {"regression": "slopes"}


def main() -> None:
    """Hand the remaining arguments to the experiment, with BLAS on one thread."""
    parser = argparse.ArgumentParser(
        prog="python -m problems",
        epilog="\n".join(f"{name:<12}{purpose}" for name, purpose in EXPERIMENTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    with threadpool_limits(1):
        name = _MODULES.get(options.experiment, options.experiment)
        import_module(f"problems.{name}").main(options.arguments)


if __name__ == "__main__":
    main()
