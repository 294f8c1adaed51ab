"""A Dask cluster: reaching it, having its workers write, and bringing a sample home."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reml_manifold.data.curves import Curves, as_curves
from reml_manifold.data.partitions import Partitions
from reml_manifold.errors import InputError, Option
from reml_manifold.io.writing import write_subjects

try:
    import dask
    from dask.distributed import Client
except ImportError:
    raise InputError(
        Option("scheduler"), " needs the extra 'dask'; run pip install 'reml-manifold[dask]'"
    ) from None

_SECONDS_TO_CONNECT = 10


def connect(address: str) -> Any:
    """A client of the scheduler, which Dask then uses until it is closed."""
    try:
        return Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:  # Dask raises ValueError for a malformed address.
        raise InputError(
            f"cannot reach the scheduler {address!r} ({error}); give ",
            Option("scheduler"),
            " an address such as tcp://HOST:8786",
        ) from None


def write_parts(table: Any, folder: Path) -> None:
    """Have the workers write each partition of a lazy table as a CSV file in a new folder."""
    folder.mkdir()
    parts = table.to_delayed()
    paths = (folder.resolve() / f"part-{n:05d}.csv" for n in range(len(parts)))
    dask.compute(*map(dask.delayed(write_subjects), parts, paths))


def sample_subjects(data: Partitions, share: float, ids: Any) -> Curves:
    """Bring that share of every partition's subjects to this process, and those with these ids."""
    parts = [part for part in data.total(partial(_draw, share, ids)) if len(part.values)]
    table = pd.concat([part.to_frame() for part in parts], ignore_index=True)
    return replace(as_curves(table, like=parts[0].axes), axes=parts[0].axes)


def _draw(share: float, ids: Any, curves: Curves) -> list[Curves]:
    seen = np.flatnonzero(curves.counts)
    drawn = np.random.default_rng(0).permutation(seen)[: int(np.ceil(share * len(seen)))]
    return [curves[np.union1d(drawn, np.flatnonzero(curves.ids.isin(ids)))]]
