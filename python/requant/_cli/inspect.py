"""List a model's inputs, outputs, nodes, quantization and memory, and say whether and where it runs."""

import argparse
import warnings
from collections.abc import Iterable, Iterator

import requant
from requant._base.errors import ModelError
from requant._base.findings import Findings
from requant._base.wording import counted, printable
from requant._cli import options
from requant._cli.terminal import Heading, Outcome, Paragraph, Verbatim
from requant._footprint.footprint import Footprint, footprint
from requant._lint.lint import SERIOUS_CAUSES, findings_of
from requant._model import Model
from requant._model.entry_points import count_state
from requant._model.tflite_metadata import usage_of
from requant._report.documents import Document, model_document, node_rows, records
from requant._report.tables import COST_COLUMNS, TENSOR_COLUMNS, Fact, footprint_facts, tabulate, tally
from requant._targets.diagnostics import survey
from requant._targets.registry import BACKENDS, Target, cpu_target, is_micro, resolve_target, target_name


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)
    parser.add_argument("--tensors", action="store_true", help="also list every tensor, constants included")
    parser.add_argument(
        "--memory",
        action="store_true",
        help="also list each node's cost and the resolver's operators, as for a microcontroller's target",
    )


def execute(arguments: argparse.Namespace) -> Outcome:
    model = requant.load(arguments.model)
    document = _try_to_run(model, resolve_target(options.target(arguments), model)) | model_document(model)
    entries = {0, *(signature.subgraph for signature in model.signatures)}
    document["state_variables"] = max(count_state(model, entry) for entry in entries)
    usage = usage_of(model)
    document["classes"] = list(usage.classes)
    document["normalization"] = {"mean": usage.mean, "std": usage.std} if usage.mean else None
    cost: Footprint | ModelError
    try:
        cost = footprint(model, document["target"])
    except ModelError as error:
        cost = error
    document["footprint"] = _cost_document(cost) if isinstance(cost, Footprint) else None
    is_offloaded = document["target"] in BACKENDS and not arguments.memory
    costs = () if is_offloaded else _costs(cost, arguments.memory or is_micro(document["target"]))
    return Outcome(document, _text(model, document, costs, arguments.tensors))


def _cost_document(cost: Footprint) -> Document:
    keys = "flash_bytes", "arena_bytes", "macs", "peak_node", "operators", "resolver", "notes"
    return {key: getattr(cost, key) for key in keys} | {"nodes": [row._asdict() for row in cost._rows]}


def _costs(cost: Footprint | ModelError, in_full: bool) -> Iterator[Paragraph]:
    yield Heading("On a microcontroller")
    if isinstance(cost, ModelError):
        yield f"Not known: {cost}"
        return
    yield footprint_facts(cost)
    if not in_full:
        yield "The arena leaves out persistent buffers and vendor kernels' scratch. --memory says more."
        return
    yield tabulate([row._asdict() for row in cost._rows], COST_COLUMNS)
    yield "\n".join(cost.notes)
    yield Verbatim(cost.resolver)


def _try_to_run(model: Model, target: Target) -> Document:
    verdict: Document = {"target": target_name(target), "runs": True, "problem": None, "findings": []}
    try:
        with warnings.catch_warnings(action="ignore", category=requant.TargetWarning):  # the findings say it
            interpreter = requant.Interpreter(model, target, threads=1)
        if not isinstance(target, str):
            verdict["offload"] = records(interpreter.offload)
    except (ModelError, MemoryError) as error:
        return verdict | {"runs": False, "problem": str(error)}
    surveyed = survey(model, cpu_target(target))
    verdict["findings"] = [one for one in findings_of(model, target, surveyed) if one.cause in SERIOUS_CAUSES]
    if stops := [record.text for record in surveyed if record.stops_the_target or not record.diagnostic]:
        verdict.update(runs=False, problem="; ".join(dict.fromkeys(stops)))
    return verdict


def _text(
    model: Model, document: Document, costs: Iterable[Paragraph], with_tensors: bool
) -> Iterator[Paragraph]:
    sizes = {"node": len(model.nodes), "tensor": len(model.tensors), "subgraph": len(model.subgraphs)}
    facts = [
        Fact("Model", ", ".join([model.format, *(counted(size, noun) for noun, size in sizes.items())])),
        Fact("Signatures", ", ".join(signature.key for signature in model.signatures)),
        Fact("State", _state(document["state_variables"])),
        Fact("Classes", _classes(document["classes"])),
        Fact("Pixels", _normalization(document["normalization"])),
        Fact("Operators", tally(document["operators"])),
        Fact("Constants", tally(document["constants"])),
    ]
    yield [fact for fact in facts if fact.value]
    for part in ("inputs", "outputs", "tensors") if with_tensors else ("inputs", "outputs"):
        if document[part]:
            yield Heading(part.capitalize())
            yield tabulate(document[part], (*TENSOR_COLUMNS[:-1], "axis", "name"))
    if model.nodes:
        yield Heading("Nodes" if len(model.subgraphs) == 1 else "Nodes of the first subgraph")
        yield from _nodes(model, document.get("offload"))
    yield from costs
    target = document["target"]
    if findings := document["findings"]:
        yield from (Heading("Findings"), Findings(findings))
    if not document["runs"]:
        yield f"Cannot run on {target}: {document['problem']}"
    elif findings:
        yield f"requant runs it, but {target} may refuse it or get it wrong: see the findings."
    else:
        yield f"Runs on {target}."


def _classes(names: list[str]) -> str:
    shown = "; ".join([*map(printable, names[:3]), *(["..."] if names[3:] else [])])
    return f"{len(names):,} in the metadata: {shown}" if names else ""


def _normalization(normalization: Document | None) -> str:
    if normalization is None:
        return ""
    mean, std = (", ".join(f"{value:g}" for value in normalization[key]) for key in ("mean", "std"))
    return f"less a mean of {mean}, over a deviation of {std}, as the metadata says"


def _state(variables: int) -> str:
    return (
        f"the model keeps state from call to call, in {counted(variables, 'variable')}" if variables else ""
    )


def _nodes(model: Model, offload: list[Document] | None) -> Iterator[Paragraph]:
    rows = [row for node in model.nodes for row in node_rows(model, node)]
    if offload is None:
        yield tabulate(rows, ("node", "op", *TENSOR_COLUMNS))
        return
    places = [f"DSP {node['partition']}" if node["offloaded"] else "CPU" for node in offload]
    for row in rows:
        row["place"] = places[row["node"]] + (", hazard" if offload[row["node"]]["hazard"] else "")
    yield tabulate(rows, ("node", "op", "tensor", "type", "shape", "place", "name"))
    for title, key in (
        ("Why nodes stay on the CPU", "reason"),
        ("Hazards: the DSP gets these wrong", "hazard"),
    ):
        if notes := [Fact(f"{n['node']} {printable(n['op'])}", n[key]) for n in offload if n[key]]:
            yield from (Heading(title), notes)
    partitions = counted(len(set(places) - {"CPU"}), "partition")
    yield f"{len(places) - places.count('CPU')} of {counted(len(places), 'node')} offloaded, in {partitions}."
