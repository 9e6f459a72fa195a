"""Holds the declared schema against the generated bindings of both formats."""

import inspect
import re
import sys

import pytest
from ai_edge_litert import schema_py_generated
from circle_schema import circle

from requant._model.flatbuffer import FieldKind
from requant._model.formats import get_format

CODES = {"Bool": "?", "Int8": "b", "Uint8": "B", "Uint16": "H", "Int32": "i", "Uint32": "I", "Int64": "q"}
CODES |= {"Uint64": "Q", "Float32": "f"}
CIRCLE_NAMES = {"adjointlhs": "adjx", "adjointrhs": "adjy"}
UNIONS = {
    "builtin_options": "BuiltinOptions",
    "builtin_options_2": "BuiltinOptions2",
    "details": "QuantizationDetails",
    "array_indices": "SparseIndexVector",
}
ENUMS = {
    ("Tensor", "type"): "TensorType",
    ("Conv2D", "padding"): "Padding",
    ("Conv2D", "fused_activation_function"): "ActivationFunctionType",
    ("FullyConnected", "weights_format"): "FullyConnectedOptionsWeightsFormat",
    ("LSTM", "kernel_type"): "LSTMKernelType",
    ("LSHProjection", "type"): "LSHProjectionType",
    ("EmbeddingLookupSparse", "combiner"): "CombinerType",
    ("MirrorPad", "mode"): "MirrorPadMode",
    ("DimensionMetadata", "format"): "DimensionType",
    ("ReduceWindow", "reduce_function"): "ReduceWindowFunction",
    ("StablehloCompare", "comparison_direction"): "StablehloComparisonDirection",
    ("StablehloCompare", "compare_type"): "StablehloComparisonType",
    ("StablehloDotGeneral", "precision_config"): "StablehloPrecisionConfig",
    ("StablehloRngBitGenerator", "algorithm"): "RngAlgorithm",
}
# Declared in the bindings alone: weights in other files are refused. Or by requant alone: it refuses to save.
UNSHARED = {
    "tflite": {("Model", "externalbuffergroups"), ("Model", "externalbuffers")},
    "circle": {("FullyConnected", "quantspec")},
}


@pytest.fixture(params=["tflite", "circle"])
def format(request):
    return get_format(request.param)


def generated(format, name):
    module = schema_py_generated if format.name == "tflite" else getattr(circle, name, None)
    return getattr(module, name, None)


def values(enumeration):
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


def generated_fields(table):
    """Each field's slot, type and default, from the source of the function that writes it."""
    fields, prefix = {}, f"{table.__name__}Add"
    for function in vars(sys.modules[table.__module__]).values():
        if inspect.isfunction(function) and function.__name__.startswith(prefix):
            name = function.__name__.removeprefix(prefix)
            type, slot, default = re.search(
                r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", inspect.getsource(function)
            ).groups()
            if type in CODES:
                form = (CODES[type], float(default))
            else:
                reader = inspect.getsource(getattr(table, name))
                element = re.search(r"Get\(flatbuffers.number_types.(\w+)Flags", reader)
                form = f"[{CODES[element[1]]}]" if element else "string" if ".String(" in reader else "table"
            fields[CIRCLE_NAMES.get(name.lower(), name.lower())] = (int(slot), form)
    return fields


def declared_fields(table):
    fields = {}
    for field in table.fields.values():
        name, form = field.name.replace("_", ""), "string" if field.kind is FieldKind.STRING else "table"
        if field.kind is FieldKind.SCALAR:
            form = (field.code, field.numbers.get(field.default, field.default))
        elif field.kind in (FieldKind.TUPLE, FieldKind.ARRAY):
            form = f"[{field.code}]"
        elif field.kind is FieldKind.UNION:
            fields[f"{name}type"] = (field.slot - 1, ("B", 0))
        fields[name] = (field.slot, form)
    return fields


def test_every_table_has_the_generated_slots_types_and_defaults(format):
    differences = set()
    for name, table in format.tables.items():
        theirs = generated(format, f"{name}Options") or generated(format, name)
        if theirs is None:
            assert (format.name, name) == ("circle", "StablehloCase")
            continue
        differing = generated_fields(theirs).items() ^ declared_fields(table).items()
        differences |= {(name, field) for field, _ in differing}
    assert differences == UNSHARED[format.name]


def test_operator_codes(format):
    theirs = values(generated(format, "BuiltinOperator"))
    assert theirs.items() <= format.operators.items()
    assert format.name == "circle" or len(theirs) == len(format.operators)


def test_union_tags(format):
    unions = {name: field for table in format.tables.values() for name, field in table.fields.items()}
    for name, union in UNIONS.items():
        theirs = {
            tag: member.removesuffix("Options") for tag, member in values(generated(format, union)).items()
        }
        ours = {tag: table.name for tag, table in unions[name].tables.items()}
        assert theirs.items() - ours.items() == {(0, "NONE")}


def test_enumerations(format):
    for (table, field), enumeration in ENUMS.items():
        ours = {value: name.upper() for value, name in format.tables[table].fields[field].names.items()}
        assert ours == {value: name.upper() for value, name in values(generated(format, enumeration)).items()}


def test_every_options_table_belongs_to_an_operator(format):
    fields = format.tables["Operator"].fields
    members = {*fields["builtin_options"].tags, *fields["builtin_options_2"].tags}
    assert members == {table.name for table in format.options.values()}
