"""The look that all plots share, set on each artist so that global settings stay as they are."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure

# The palette of Okabe and Ito, less its yellow, which is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = COLOURS[:2]
_LONGEST_TITLE = 46
MARKERS = "os^DvP"

# With these properties, matplotlib shows text such as $x_1$ as it was typed.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def new_figure() -> Figure:
    """A figure that pyplot shows. Only this call needs a backend."""
    import matplotlib.pyplot as plt

    return plt.figure(layout="constrained")


def prepare(ax: Axes | None, heading: str = "", xlabel: str = "", ylabel: str = "") -> Axes:
    """Label the axes, or those of a new figure."""
    ax = ax or new_figure().subplots()
    ax.spines[["top", "right"]].set_visible(False)
    title(ax, heading)
    ax.set_xlabel(xlabel, **LITERAL)
    ax.set_ylabel(ylabel, **LITERAL)
    return ax


def title(ax: Axes, text: str) -> None:
    """Set the title. A long one breaks before its note in brackets."""
    head, bracket, note = text.rpartition(" (")
    if bracket and len(text) > _LONGEST_TITLE:
        text = f"{head}\n({note}"
    ax.set_title(text, fontsize="medium", **LITERAL)


def colour(number: int) -> str:
    """The colour of a series. The palette repeats."""
    return COLOURS[number % len(COLOURS)]


def band(ax: Axes, x: Any, table: Any, color: str) -> None:
    """Shade from a table's ``lower`` to its ``upper``."""
    ax.fill_between(x, table["lower"], table["upper"], color=color, alpha=0.2, lw=0, zorder=1.5)


def dots(ax: Axes, x: Any, y: Any, color: str = BLUE, faint: bool = True) -> None:
    """Scatter points: the more there are, the smaller and fainter. Unless ``faint``, one shows."""
    room = min(1.0, max(0.3, (150 / max(len(y), 1)) ** 0.3))
    room = room if faint else max(room, 0.7)
    ax.plot(x, y, "o", color=color, ms=4.5 * room, alpha=0.8 * room, mew=0, zorder=1.2)


def zero_line(ax: Axes) -> None:
    """Mark y = 0, behind the data."""
    ax.axhline(0, color="0.6", linewidth=0.8, zorder=1)


def legend(ax: Axes, handles: list[Any], labels: list[str], title: str | None = None) -> None:
    """Add a legend that shows every label as typed, even one that starts with an underscore."""
    box = ax.legend(
        handles,
        ["."] * len(labels),
        title=title,
        ncols=1 + (len(labels) - 1) // 12,
        fontsize="small" if len(labels) <= 8 else "xx-small",
        title_fontsize="small",
        edgecolor="0.85",
        framealpha=0.7,
        labelspacing=0.25,
        handlelength=2.6,
    )
    box.get_title().update(LITERAL)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL)


def key(ax: Axes, entries: list[tuple[Any, str]], title: str | None = None) -> None:
    """The same for pairs of a handle and its label, if there are any."""
    if entries:
        legend(ax, [handle for handle, _ in entries], [label for _, label in entries], title)


def headroom(ax: Axes, n_entries: int) -> None:
    """Raise the top of the axes, to make room for a legend."""
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.09 * min(n_entries, 6) * (high - low))


def colour_bar(ax: Axes, image: ScalarMappable, label: str) -> Colorbar:
    """Make the axes square, with a colour scale of the same height beside them."""
    ax.set_box_aspect(1)
    ax.spines[:].set_visible(True)
    bar = ax.figure.colorbar(image, cax=ax.inset_axes((1.04, 0, 0.045, 1)))
    bar.set_label(label, **LITERAL)
    return bar
