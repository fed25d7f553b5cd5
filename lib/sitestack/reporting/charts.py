"""Plots the report's charts as inline SVG.

Each `plot_*` function is defined with the parameter `axes`, which its decorator supplies. Callers omit it
and receive the SVG text.
"""

import io
import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import numpy as np

from sitestack.ensemble.metrics import CALIBRATION_BIN_COUNT
from sitestack.features.term_statistics import HeldOutFolds

P = ParamSpec("P")

# The Okabe-Ito palette, which is distinguishable with color vision deficiencies.
_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_GRAY = "#888888"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sitestack",
    # A class name such as "$5 to $10" must not be parsed as mathtext.
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}
# The meta space shows site counts in grid cells of this size, so that no point reveals a site's exact scores.
_GRID_CELL_SIZE = 0.1


def _render_as_svg(
    figure_size: tuple[float, float], **subplot_options: str
) -> Callable[[Callable[Concatenate[Any, P], None]], Callable[P, str]]:
    """Return a decorator that turns a function that draws on axes into one that returns SVG."""

    def decorate_plot(draw_chart: Callable[Concatenate[Any, P], None]) -> Callable[P, str]:
        @wraps(draw_chart)
        def render_chart(*args: P.args, **kwargs: P.kwargs) -> str:
            logging.getLogger("matplotlib").setLevel(logging.ERROR)
            from cycler import cycler
            from matplotlib import style
            from matplotlib.figure import Figure

            line_styles = cycler(linestyle=["-", "--", ":", "-."]) * cycler(color=_COLORS)
            buffer = io.StringIO()
            with (
                style.context(["default", {**_STYLE, "axes.prop_cycle": line_styles}]),
                warnings.catch_warnings(),
            ):
                # Matplotlib warns about glyphs that its font lacks, but the browser renders the text.
                warnings.simplefilter("ignore")
                figure = Figure(figure_size, layout="constrained")
                draw_chart(figure.add_subplot(**subplot_options), *args, **kwargs)
                figure.savefig(
                    buffer, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
                )
            document = buffer.getvalue()
            return document[document.index("<svg") :]

        return render_chart

    return decorate_plot


def _reduce_to_binary(probabilities: np.ndarray, y_true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each site's probability of one class, and whether that is its true class.

    It is the positive class if there are two classes, and otherwise the site's most probable class.
    """
    if probabilities.shape[1] == 2:
        return probabilities[:, 1], y_true == 1
    return probabilities.max(axis=1), probabilities.argmax(axis=1) == y_true


def _count_by_threshold(values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    return len(values) - np.sort(values).searchsorted(thresholds)


@_render_as_svg((5, 3.6))
def plot_thresholds(
    axes: Any, probabilities: np.ndarray, y_true: np.ndarray, threshold: float | None
) -> None:
    """Plot the precision and recall of `probabilities` (sites, classes) against `y_true`, by threshold.

    The decision rule's `threshold` is marked. If it is None, recall is relative to all sites.
    """
    scores, is_true_class = _reduce_to_binary(probabilities, y_true)
    thresholds = np.linspace(0, 0.99, 100)
    predicted_counts = _count_by_threshold(scores, thresholds)
    correct_counts = _count_by_threshold(scores[is_true_class], thresholds)
    relevant_count = len(y_true) if threshold is None else is_true_class.sum()
    precision = np.where(predicted_counts, correct_counts / predicted_counts.clip(1), np.nan)
    axes.plot(thresholds, precision, label="precision")
    axes.plot(thresholds, correct_counts / relevant_count, label="recall")
    if threshold is not None:
        axes.axvline(threshold, color=_GRAY, linestyle="--", label=f"threshold {threshold:.2f}")
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="threshold")
    axes.figure.legend(loc="outside upper center", ncols=3)


@_render_as_svg((5, 3.6))
def plot_calibration(axes: Any, probabilities: np.ndarray, y_true: np.ndarray) -> None:
    """Plot the reliability diagram of `probabilities` (sites, classes) against `y_true`."""
    scores, is_true_class = _reduce_to_binary(probabilities, y_true)
    bins = (scores * CALIBRATION_BIN_COUNT).astype(int).clip(max=CALIBRATION_BIN_COUNT - 1)
    # Renumbering drops the empty bins.
    bins = np.unique(bins, return_inverse=True)[1]
    bin_sizes = np.bincount(bins)
    mean_scores = np.bincount(bins, scores) / bin_sizes
    frequencies = np.bincount(bins, is_true_class) / bin_sizes
    marker_sizes = 10 + 250 * bin_sizes / bin_sizes.max()
    axes.plot([0, 1], [0, 1], color=_GRAY, linestyle="--")
    axes.plot(mean_scores, frequencies, color=_COLORS[0], linewidth=1)
    axes.scatter(mean_scores, frequencies, marker_sizes, _COLORS[0], clip_on=False, zorder=3)
    axes.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="predicted probability", ylabel="observed frequency")


@_render_as_svg((6.4, 5.2), projection="3d")
def plot_meta_space(
    axes: Any,
    probabilities_by_model: Mapping[str, np.ndarray],
    y_true: np.ndarray,
    y_pred: np.ndarray,
    classes: Sequence[str],
) -> None:
    """Plot the sites by their probabilities (sites, classes) under the three `probabilities_by_model`.

    With two `classes`, the axes are the probabilities of the positive class, and sites are colored by
    `y_true`. With more, they are those of the true class, and the color shows whether `y_pred` is correct.
    """
    if len(classes) == 2:
        plotted_classes = np.ones_like(y_true)
        series_indexes = y_true
        series_names = classes
    else:
        plotted_classes = y_true
        series_indexes = y_pred != y_true
        series_names = ["stack correct", "stack incorrect"]
    site_indexes = np.arange(len(y_true))
    points = np.column_stack(
        [probabilities[site_indexes, plotted_classes] for probabilities in probabilities_by_model.values()]
    )
    handles = []
    for index, marker in enumerate(("o", "^")):
        site_cells = (points[series_indexes == index] / _GRID_CELL_SIZE).round()
        cells, site_counts = np.unique(site_cells, axis=0, return_counts=True)
        handle = axes.scatter(
            *(cells * _GRID_CELL_SIZE).T,
            s=18 * np.sqrt(site_counts),
            color=_COLORS[index],
            marker=marker,
            alpha=0.65,
            linewidths=0,
            depthshade=False,
        )
        handles.append(handle)
    x_name, y_name, z_name = probabilities_by_model
    axes.set(xlabel=x_name, ylabel=y_name, zlabel=z_name, xlim=(0, 1), ylim=(0, 1), zlim=(0, 1))
    axes.set_box_aspect(None, zoom=0.9)
    legend = axes.legend(
        handles, [_format_legend_label(name[:40]) for name in series_names], loc="upper left"
    )
    for legend_handle in legend.legend_handles:
        legend_handle.set_sizes([40])


@_render_as_svg((9, 4))
def plot_sweep(axes: Any, feature_counts: Sequence[int], f1_by_model: Mapping[str, Sequence[float]]) -> None:
    """Plot a line for each model of `f1_by_model`, which has its F1 at each of `feature_counts`."""
    lines = [axes.plot(feature_counts, f1_scores)[0] for f1_scores in f1_by_model.values()]
    axes.set(xlabel="features in each naive Bayes model", ylabel="nested F1")
    axes.figure.legend(lines, [_format_legend_label(name) for name in f1_by_model], loc="outside right upper")


@_render_as_svg((5, 3.6))
def plot_search(axes: Any, search_progress: Mapping[HeldOutFolds, Sequence[float]]) -> None:
    """Plot `search_progress`, the best fitness after each generation of each outer split's search."""
    legend_labels: dict[HeldOutFolds, str] = {(): "on all sites", (0,): "without one fold"}
    # In reverse, so that the search on all sites is drawn on top.
    for held_out, best_fitness in reversed(list(search_progress.items())):
        line_style = {"color": _GRAY, "linewidth": 1} if held_out else {"color": _COLORS[0], "linewidth": 2.5}
        generations = range(1, len(best_fitness) + 1)
        axes.plot(
            generations,
            best_fitness,
            linestyle="-",
            marker=".",
            label=legend_labels.get(held_out),
            **line_style,
        )
    axes.set(xlabel="generation", ylabel="best fitness")
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.legend()


def _format_legend_label(name: str) -> str:
    # Matplotlib omits a label that starts with an underscore.
    return f" {name}"
