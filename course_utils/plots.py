"""Figures that several lessons draw. Each takes an optional ``ax`` and returns it."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from numpy.typing import ArrayLike

from course_utils.notebook import PALETTE

_MARKERS = "o^sDvP*X"
_EDGE: dict[str, Any] = {"edgecolor": "white", "linewidths": 0.4}
_POINTS_PER_CALL = 32_768  # few calls, yet a wide model's activations still fit in memory


def history(record: Any, metric: str = "loss", *, ax: Axes | None = None) -> Axes:
    """Draw one metric against the epoch, with its validation twin if there is one.

    ``record`` is what ``model.fit`` returned, or its ``history`` dictionary.

    Examples
    --------
    >>> from course_utils import plots
    >>> ax = plots.history({"loss": [0.9, 0.5], "val_loss": [0.8, 0.6]})
    >>> [line.get_label() for line in ax.lines]
    ['training', 'validation']
    """
    curves = getattr(record, "history", record)
    if metric not in curves:
        raise ValueError(f"The history has no {metric!r}. It holds: {', '.join(curves)}.")
    ax = ax or plt.subplots()[1]
    for key, label, style in [(metric, "training", "-"), (f"val_{metric}", "validation", "--")]:
        if key in curves:
            epochs = np.arange(1, len(curves[key]) + 1)
            marker = "o" if len(epochs) <= 15 else ""
            ax.plot(epochs, curves[key], style, marker=marker, markersize=4, label=label)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="epoch", ylabel=metric.replace("_", " "))
    ax.legend()
    return ax


def decision_regions(model: Any, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Colour the plane by the class that a Keras model predicts, with mlxtend.

    ``X`` has two columns and ``y`` holds whole-number labels. The model may give logits or
    probabilities, in one column or one a class.
    """
    from mlxtend.plotting import plot_decision_regions

    X, y = _points(X, y)
    ax = ax or plt.subplots(figsize=(4.4, 3.8))[1]
    plot_decision_regions(
        X,
        y,
        SimpleNamespace(predict=lambda grid: _classes(model, grid)),
        ax=ax,
        legend=0,
        zoom_factor=8,
        colors=",".join(PALETTE),
        markers=_MARKERS,
        scatter_kwargs={"s": 18, **_EDGE},
        contourf_kwargs={"alpha": 0.25},
    )
    return _label_plane(ax)


def probability_map(model: Any, X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Shade the plane by a two-class Keras model's probability of class 1, under the points."""
    X, y = _points(X, y)
    low, high = X.min(axis=0), X.max(axis=0)
    margin = 0.06 * (high - low)
    across, up = np.meshgrid(*np.linspace(low - margin, high + margin, 200).T)
    grid = np.column_stack([across.ravel(), up.ravel()])
    probabilities = _probabilities(model, grid, _outputs(model, grid))
    if probabilities.shape[1] != 2:
        raise ValueError(
            f"The model has {probabilities.shape[1]} classes, and a probability map shows two. "
            "Use decision_regions."
        )
    ax = ax or plt.subplots(figsize=(5.2, 3.8))[1]
    colours = LinearSegmentedColormap.from_list("classes", ["#9CC8E1", "white", "#F7DDA3"])
    shades = probabilities[:, 1].reshape(across.shape)
    image = ax.pcolormesh(across, up, shades, cmap=colours, vmin=0, vmax=1)
    ax.figure.colorbar(image, ax=ax, label="probability of class 1")
    for label in (0, 1):
        first, second = X[y == label].T
        ax.scatter(first, second, 18, PALETTE[label], marker=_MARKERS[label], label=label, **_EDGE)
    return _label_plane(ax)


def image_grid(
    images: Sequence[ArrayLike] | np.ndarray,
    titles: Sequence[object] | None = None,
    *,
    columns: int = 8,
    ax: Axes | None = None,
) -> Axes:
    """Show grey or colour images in rows, each under its title.

    Grey images share one scale, so a faint image looks faint. Colour values run from 0 to 1, or
    from 0 to 255.

    Examples
    --------
    >>> import numpy as np
    >>> from course_utils import plots
    >>> ax = plots.image_grid(np.zeros((3, 28, 28)), ["a", "b", "c"])
    >>> len(ax.images)
    3
    """
    pictures = [np.asarray(image, dtype=float) for image in images]
    if not pictures:
        raise ValueError("There are no images to show.")
    if titles is not None and len(titles) != len(pictures):
        raise ValueError(f"There are {len(pictures)} images and {len(titles)} titles.")
    columns = min(columns, len(pictures))
    rows = -(-len(pictures) // columns)
    pitch = 1.08 if titles is None else 1.32
    inches = min(1.5, 7 / columns)
    ax = ax or plt.subplots(figsize=(inches * columns, inches * rows * pitch / 1.08))[1]
    darkest = min(0, *(picture.min() for picture in pictures))
    brightest = max(1, *(picture.max() for picture in pictures))
    for position, picture in enumerate(pictures):
        left, top = position % columns * 1.08, position // columns * pitch
        height, width = np.array(picture.shape[:2]) / max(picture.shape[:2])
        if picture.shape[2:] in [(3,), (4,)]:
            picture = np.clip(picture / (255 if picture.max() > 2 else 1), 0, 1)
        edges = (left + (1 - width) / 2, left + (1 + width) / 2, top + height, top)
        ax.imshow(picture, cmap="gray", vmin=darkest, vmax=brightest, extent=edges)
        if titles is not None:
            ax.text(left + 0.5, top - 0.05, str(titles[position]), ha="center", fontsize=8)
    ax.set(xlim=(0, columns * 1.08 - 0.08), ylim=((rows - 1) * pitch + 1, 1 - pitch))
    ax.set_axis_off()
    return ax


def bars(
    values: Mapping[str, float], xlabel: str, *, fmt: str = "{:.2f}", ax: Axes | None = None
) -> Axes:
    """Compare a few named values, such as times, as bars labelled with their numbers.

    Examples
    --------
    >>> from course_utils import plots
    >>> plots.bars({"eager": 3.2, "graph": 0.8}, "time (s)").get_xlabel()
    'time (s)'
    """
    ax = ax or plt.subplots(figsize=(6.4, 0.9 + 0.38 * len(values)))[1]
    drawn = ax.barh(list(values), list(values.values()), height=0.62, color=PALETTE[0])
    ax.bar_label(drawn, fmt=fmt, padding=3)
    ax.yaxis.set_inverted(True)
    ax.margins(x=0.14)
    ax.set(xlabel=xlabel)
    return ax


def diagram(
    boxes: Mapping[str, tuple[float, float]],
    arrows: Sequence[Sequence[str]] = (),
    *,
    highlight: Sequence[str] = (),
    ax: Axes | None = None,
) -> Axes:
    """Draw labelled boxes and the arrows between them.

    Parameters
    ----------
    boxes
        Each box's text, and its ``(column, row)``. Rows count downwards.
    arrows
        ``(from, to)`` or ``(from, to, label)``, naming boxes by their text.
    highlight
        The boxes to draw in a second colour.

    Examples
    --------
    >>> from course_utils import plots
    >>> ax = plots.diagram({"x": (0, 0), "y": (1, 0)}, [("x", "y", "square")])
    >>> ax.axison
    False
    """
    places = np.array(list(boxes.values()), dtype=float)
    low, high = places.min(axis=0) - 0.5, places.max(axis=0) + 0.5
    columns, rows = high - low
    ax = ax or plt.subplots(figsize=(min(7.4, 1.9 * columns), 0.85 * rows))[1]
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    ax.set_axis_off()
    centred: dict[str, Any] = {"ha": "center", "va": "center"}
    outlines = {}
    for text, place in boxes.items():
        colour = PALETTE[text in highlight]
        box = {"boxstyle": "round,pad=0.45", "fc": to_rgba(colour, 0.14), "ec": colour}
        outlines[text] = ax.text(*place, text, bbox=box, fontsize=9.5, **centred).get_bbox_patch()
    for start, end, *label in arrows:
        ends = {"patchA": outlines[start], "patchB": outlines[end], "shrinkA": 3, "shrinkB": 3}
        arrow = {"arrowstyle": "-|>", "color": "#555555", **ends}
        ax.annotate("", boxes[end], boxes[start], arrowprops=arrow)
        if label:
            middle = np.mean([boxes[start], boxes[end]], axis=0)
            level = boxes[start][1] == boxes[end][1]
            ax.annotate(
                label[0],
                tuple(middle),
                xytext=(0, 9 if level else 0),
                textcoords="offset points",
                bbox={"fc": "none" if level else "white", "ec": "none", "pad": 1},
                fontsize=8.5,
                **centred,
            )
    return ax


def _points(X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    points, labels = np.asarray(X, dtype=np.float32), np.ravel(y)
    if points.ndim != 2 or points.shape[1] != 2:
        raise ValueError(f"X must have two columns to be drawn, and has shape {points.shape}.")
    if len(labels) != len(points):
        raise ValueError(f"X has {len(points)} points and y has {len(labels)} labels.")
    if labels.dtype.kind not in "biuf" or np.any(labels % 1):
        raise ValueError("y must hold whole-number class labels.")
    return points, labels.astype(int)


def _outputs(model: Any, points: np.ndarray) -> np.ndarray:
    # model.predict would send the grid through in thousands of batches of 32.
    parts = np.array_split(points.astype(np.float32), -(-len(points) // _POINTS_PER_CALL))
    outputs = np.concatenate([model(part, training=False) for part in parts])
    return outputs.reshape(len(points), -1)


def _classes(model: Any, points: np.ndarray) -> np.ndarray:
    outputs = _outputs(model, points)
    # Among several scores the highest wins, whatever they are. One alone needs a threshold.
    return (outputs if outputs.shape[1] > 1 else _probabilities(model, points, outputs)).argmax(1)


def _probabilities(model: Any, points: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return one column a class, whatever form the model's output takes."""
    from scipy.special import expit, softmax

    from course_utils.estimators.logits import check_one_distribution, probe_heads

    sample = points[:: max(1, len(points) // 61)].astype(np.float32)
    (head,) = probe_heads(model, sample, getattr(model, "loss", None))
    check_one_distribution(head)
    single = outputs.shape[1] == 1
    if head.interpretation.from_logits:
        outputs = expit(outputs) if single else softmax(outputs, axis=1)
    return np.hstack([1 - outputs, outputs]) if single else outputs


def _label_plane(ax: Axes) -> Axes:
    ax.set(xlabel="$x_1$", ylabel="$x_2$")
    ax.legend(title="class", loc="upper right", frameon=True, framealpha=0.9, fontsize=9)
    return ax
