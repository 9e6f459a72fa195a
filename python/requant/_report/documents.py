"""Models and results as plain dicts and lists: what JSON holds, and what tables are drawn from."""

import dataclasses
import json
import math
import os
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from requant._base.findings import Finding
from requant._model import Model, Node, Tensor

if TYPE_CHECKING:
    import pandas as pd

    from requant._compare.report import Report

Document: TypeAlias = dict[str, Any]

FORMAT_VERSION = 1

_ACCURACY_KEYS = (
    "metric",
    "samples",
    "agreement",
    "reference",
    "candidate",
    "drop",
    "interval",
    "significant",
)


def to_json(document: Document) -> str:
    """Return `document` as strict JSON, with its format version. NaN becomes null, and infinity "inf"."""
    return json.dumps(plain({"format_version": FORMAT_VERSION, **document}), indent=2, allow_nan=False) + "\n"


def plain(value: Any) -> Any:
    """Return `value` in the types that JSON has."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Finding) and value.settings and "overrides" in value.settings:
        # JSON's keys are text, and a selector of digits would be a tensor's name.
        given = value.settings["overrides"].items()
        overrides = {f"tensor:{key}" if isinstance(key, int) else key: choice for key, choice in given}
        value = dataclasses.replace(value, settings={**value.settings, "overrides": overrides})
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case float() if not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
        case bytes():
            return value.hex()
        case os.PathLike():
            return os.fspath(value)
    return value


def records(table: "pd.DataFrame") -> list[Document]:
    """Return the rows of `table`, with None for what is missing."""
    rows: list[Any] = table.astype(object).where(table.notna(), None).to_dict("records")
    return rows


def tensor_record(tensor: Tensor) -> Document:
    """Describe a tensor. A size that may change is -1; several scales and zero points are arrays."""
    quantization = tensor.quantization
    return {
        "tensor": tensor.index,
        "name": tensor.name,
        "type": tensor.type,
        "shape": tensor.shape_signature or tensor.shape,
        "scale": quantization.scale if quantization else None,
        "zero_point": quantization.zero_point if quantization else None,
        "axis": quantization.axis if quantization else None,
        "constant": tensor.data is not None or tensor.storage is not None,
    }


def node_rows(model: Model, node: Node) -> list[Document]:
    """Describe a node by a row for each of its outputs, or one row if it has none."""
    outputs = [tensor_record(model.tensors[index]) for index in node.outputs if index >= 0]
    return [{"node": node.index, "op": node.op, **output} for output in outputs or [{}]]


def operator_counts(model: Model) -> dict[str, int]:
    """Count the nodes of all subgraphs by operator, the commonest first."""
    return dict(Counter(node.op for graph in model.subgraphs for node in graph.nodes).most_common())


def constant_counts(model: Model) -> dict[str, int]:
    """Count the constant values of all subgraphs by type and kind of quantization, the commonest first."""
    counts: Counter[str] = Counter()
    for tensor in (tensor for graph in model.subgraphs for tensor in graph.tensors):
        if tensor.data is not None:
            counts[f"{tensor.type} {_granularity(tensor)}".rstrip()] += tensor.data.size
    return dict(counts.most_common())


def _granularity(tensor: Tensor) -> str:
    if tensor.quantization is None:
        return ""
    if tensor.quantization.axis is None:
        return "per-tensor"
    return "per-block" if tensor.quantization.block_size else "per-channel"


def model_document(model: Model) -> Document:
    """Describe a model. Nodes and tensors are those of the first subgraph."""
    return {
        "format": model.format,
        "description": model.description,
        "subgraphs": len(model.subgraphs),
        "signatures": model.signatures,
        "operators": operator_counts(model),
        "constants": constant_counts(model),
        "inputs": [tensor_record(tensor) for tensor in model.inputs],
        "outputs": [tensor_record(tensor) for tensor in model.outputs],
        "nodes": [
            {"node": n.index, "op": n.op, "inputs": n.inputs, "outputs": n.outputs, "options": n.options}
            for n in model.nodes
        ],
        "tensors": [tensor_record(tensor) for tensor in model.tensors],
    }


def report_document(report: "Report") -> Document:
    """Describe a comparison."""
    return {
        "candidate_name": report.candidate_name,
        "reference_name": report.reference_name,
        "target": report.target,
        "reference_target": report.reference_target,
        "accuracy": {name: getattr(report.accuracy, name) for name in _ACCURACY_KEYS},
        "findings": report.findings,
        "inputs": records(report.inputs),
        "layers": records(report.layers),
        "unpaired": records(report.unpaired),
        "flips": records(report.flips),
    }
