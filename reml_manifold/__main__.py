"""Run the command line as ``python -m reml_manifold``."""

import sys

from reml_manifold.cli import main

if __name__ == "__main__":
    sys.exit(main())
