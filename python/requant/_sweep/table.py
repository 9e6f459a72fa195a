"""The table that a sweep returns, and its plot."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import pandas as pd

from requant._sweep.result import COUNTS, Result
from requant.metrics import Metric

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURED = [*(field.name for field in fields(Result)), "flash_bytes"]
_MOST_LABELS = 12


class _Plotter(pd.plotting.PlotAccessor):
    _parent: pd.DataFrame

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        needed = {"size_bytes", "accuracy", "sqnr_db"}
        if arguments or options.keys() - {"ax"} or not needed <= set(self._parent.columns):
            return super().__call__(*arguments, **options)
        return _plot_against_size(self._parent, options.get("ax"))


class SweepTable(pd.DataFrame):
    """A DataFrame whose bare ``plot()`` draws accuracy against size. With arguments, it is pandas's own."""

    @property
    def _constructor(self) -> type["SweepTable"]:
        return SweepTable

    @property
    def plot(self) -> _Plotter:
        return _Plotter(self)


def make_table(
    settings: Sequence[Mapping[str, Any]], results: Sequence[Result], metric: Metric
) -> SweepTable:
    """Return a row for each setting: its options, then what was measured. `attrs` describes the metric."""
    rows = [{**row, **asdict(result)} for row, result in zip(settings, results, strict=True)]
    table = SweepTable({name: _column(name, [row[name] for row in rows]) for name in rows[0]})
    del table["sqnr_error_db"]
    table.insert(
        list(table).index("arena_bytes"), "flash_bytes", table["size_bytes"]
    )  # as `footprint` has it
    table.attrs.update(metric=metric.name, higher_is_better=metric.higher_is_better)
    return table


def _column(name: str, values: list[Any]) -> "pd.Series[Any]":
    """Keep None, and mixed types, as they are: a row's options can then go back to `quantize`."""
    if name in COUNTS:
        return pd.Series(values, dtype="Int64")
    is_plain = name not in ("warnings", "error") and {*map(type, values)} in ({str}, {bool}, {int}, {float})
    return pd.Series(values, dtype=None if is_plain else object)


def _plot_against_size(table: pd.DataFrame, axes: "Axes | None") -> "Axes":
    """Draw every row, and join and name those that no smaller model beats. Without labels, draw SQNR."""
    import matplotlib.pyplot as plt

    score = "accuracy" if table["accuracy"].notna().any() else "sqnr_db"
    lower_is_better = score == "accuracy" and not table.attrs.get("higher_is_better", True)
    metric = table.attrs.get("metric", "top1")
    rows = table.dropna(subset=["size_bytes", score])
    if rows.empty:
        raise ValueError("there is nothing to plot: every setting failed")
    if axes is None:
        axes = plt.subplots(figsize=(8, 4.5), layout="constrained")[1]
    options = [
        name for name in rows if name not in (*_MEASURED, "model") and rows[name].map(str).nunique() > 1
    ]
    rows = rows.assign(kib=rows["size_bytes"].astype(float) / 1024)
    for name, group in rows.groupby("model", sort=False) if "model" in rows else [("quantized", rows)]:
        (dots,) = axes.plot(group["kib"], group[score], "o", alpha=0.6, label=str(name))
        ordered = group.sort_values(["kib", score], ascending=[True, lower_is_better])
        merit = -ordered[score] if lower_is_better else ordered[score]
        front = ordered[~(merit.cummax().shift() >= merit).to_numpy()]
        axes.step(front["kib"], front[score], where="post", color=dots.get_color(), linewidth=1)
        if score == "accuracy" and "float_accuracy" in group:
            level = group["float_accuracy"].iloc[0]
            label = f"{name}, float" if "model" in rows else "float"
            axes.axhline(level, color=dots.get_color(), linestyle=":", linewidth=1, label=label)
        for _, row in front.tail(_MOST_LABELS).iterrows():
            axes.annotate(
                "\n".join(_caption(option, row[str(option)]) for option in options),
                (row["kib"], row[score]),
                xytext=(5, -5),
                textcoords="offset points",
                verticalalignment="top",
                fontsize="x-small",
                parse_math=False,
            )
    title = "output SQNR (dB)" if score == "sqnr_db" else "accuracy" if metric == "top1" else metric
    axes.set_xlabel("file size (KiB)")
    axes.set_ylabel(title, parse_math=False)
    axes.margins(0.15)
    for text in axes.legend().get_texts():
        text.set_parse_math(False)
    return axes


def _caption(option: object, value: object) -> str:
    return value if isinstance(value, str) else f"{option}={value}"
