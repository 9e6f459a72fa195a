"""What lint and `inspect` learn by preparing a model: failures with their place, in every subgraph."""

from dataclasses import replace

import numpy as np
import pytest

import requant as rq
from requant._cli import main
from requant._model.builder import Builder
from support.lint_cases import binary, causes, unary


def reshapes(*sizes, declared=4):
    """A subgraph that reshapes its input to each of `sizes` in turn."""
    builder = Builder()
    x = builder.input("float32", (declared,))
    for size in sizes:
        y = builder.tensor("float32", (size,))
        builder.node("RESHAPE", [x, builder.constant(np.int32([size]))], [y])
        x = y
    return builder.subgraph([x])


def choice(then, otherwise):
    builder = Builder()
    inputs, y = [builder.input("bool", (1,)), builder.input("float32", (4,))], builder.tensor("float32", (4,))
    builder.node("IF", inputs, [y], then_subgraph_index=1, else_subgraph_index=2)
    return rq.Model((builder.subgraph([y]), then, otherwise))


def test_a_called_subgraph_is_prepared():
    (finding,) = rq.lint(choice(reshapes(4), reshapes(3)))
    assert (finding.cause, finding.subgraph, finding.node) == ("cannot-run", 2, 0)
    assert finding.message.startswith("Node 0 (RESHAPE) of subgraph 2")


def test_a_called_subgraph_takes_the_shapes_of_its_arguments():
    assert causes(choice(reshapes(4, declared=1), reshapes(4))) == []
    assert causes(choice(reshapes(3, declared=3), reshapes(4))) == ["cannot-run"]


def test_it_goes_on_past_a_node_that_fails():
    findings = rq.lint(rq.Model((reshapes(3, 3, 5),)))
    assert [(finding.cause, finding.node) for finding in findings] == [("cannot-run", 0), ("cannot-run", 2)]


def test_a_tensor_that_the_core_cannot_hold_hides_no_other_finding():
    (subgraph,) = unary("RELU", dtype="uint8").subgraphs
    text = rq.Tensor(len(subgraph.tensors), "text", "string", (1,))
    model = rq.Model((replace(subgraph, tensors=(*subgraph.tensors, text)),))
    assert causes(model, "tflm") == ["cannot-run", "target-lacks"]


def test_a_custom_operator_does_not_run_as_the_builtin_of_its_name():
    (subgraph,) = binary("ADD").subgraphs
    (node,) = subgraph.nodes
    custom = rq.Node(0, "ADD", node.inputs, node.outputs, custom_options=b"")
    model = rq.load(rq.Model((replace(subgraph, nodes=(custom,)),)).to_bytes())
    with pytest.raises(rq.UnsupportedError, match="ADD as a custom operator, at node 0"):
        rq.Interpreter(model)
    assert causes(model) == ["cannot-run"]


@pytest.mark.parametrize(
    ("model", "target", "verdict"),
    [
        (unary("LOGISTIC", y=(2**-8, -128)), "litert", "Runs on litert."),
        (unary("LOGISTIC", y=(0.0031, -128)), "litert", "Cannot run on litert: LOGISTIC"),
        (unary("RELU", dtype="uint8"), "tflm", "Cannot run on tflm: target tflm has no working RELU"),
        (unary("TANH"), "litert", "requant runs it, but litert may refuse it"),
    ],
)
def test_inspect_says_that_a_model_runs_only_if_the_target_takes_it(tmp_path, capsys, model, target, verdict):
    model.save(tmp_path / "model.tflite")
    main(["inspect", str(tmp_path / "model.tflite"), "--target", target])
    assert capsys.readouterr().out.split("\n\n")[-1].startswith(verdict)
