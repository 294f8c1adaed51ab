"""What the user's columns were called, and how their times become numbers and back."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from reml_manifold.arrays import Array


@dataclass(frozen=True)
class Axes:
    """Column names, and the kind of time. Dates count in days since 1970, durations in days."""

    id: str = "id"
    time: str = "time"
    value: str = "value"
    time_kind: Literal["number", "date", "duration"] = "number"

    def to_numbers(self, times: Any) -> Array:
        """Turn one time or many, as the user writes them, into a 1-D array of numbers."""
        return np.atleast_1d(np.asarray(times, dtype=float))

    def from_numbers(self, numbers: Array) -> Any:
        """Turn numbers back into a 1-D array of the user's kind of time."""
        if self.time_kind == "number":
            return numbers
        days = pd.to_timedelta(numbers, unit="D").round("ms")
        return days if self.time_kind == "duration" else pd.Timestamp(0) + days
