"""The child process behind `support.oracle`: `python oracle_server.py RUNTIME` answers pickled requests.

It imports its runtime once and forks for each request, so an abort costs no new import and a kernel that
corrupts memory cannot spoil the next answer. It may run under another Python and NumPy than the tests,
so it imports nothing of theirs and arrays travel as plain tuples.
"""

import contextlib
import functools
import os
import pickle
import re
import resource
import signal
import sys
import tempfile

import numpy as np

REUSE_CHILD = "--reuse-child"  # a child answers requests until it dies
TFLM_ARENA_BYTES = 64 << 20
ARENA_HEAD = "arena head"  # in place of the calls, asks tflm for that alone


def pack(array):
    array = np.asarray(array)
    if array.dtype == object:  # a string tensor
        array = array.astype(bytes)
    return array.dtype.str, array.shape, array.tobytes()


def unpack(packed):
    dtype, shape, data = packed
    return np.ndarray(shape, dtype, bytearray(data))


def readable_tensors(indices, read):
    tensors = {}
    for index in indices:
        with contextlib.suppress(ValueError, RuntimeError):  # unallocated tensors
            tensors[index] = pack(read(index))
    return tensors


def run_litert(interpreter_class, resolver, model, calls, keep_tensors):
    net = interpreter_class(
        model_content=model,
        num_threads=1,
        experimental_op_resolver_type=resolver,
        experimental_preserve_all_tensors=keep_tensors,
    )
    for number, inputs in enumerate(calls):
        pairs = list(zip(net.get_input_details(), inputs, strict=True))
        resized = [(detail, x) for detail, x in pairs if tuple(detail["shape"]) != x.shape]
        for detail, x in resized:
            net.resize_tensor_input(detail["index"], x.shape)
        if resized or number == 0:
            net.allocate_tensors()
        for detail, x in pairs:
            if x.size:  # an empty tensor has no memory to set
                net.set_tensor(detail["index"], x)
        net.invoke()
        details = {d["index"]: d for d in net.get_output_details()}
        outputs = [read_litert(net, details[d["index"]]) for d in net.get_output_details()]
        # Reading a resource, whose dtype is object, crashes.
        indices = [d["index"] for d in net.get_tensor_details() if keep_tensors and d["dtype"] != np.object_]
        yield [pack(y) for y in outputs], readable_tensors(indices, net.get_tensor)


def read_litert(net, detail):
    if 0 in detail["shape"]:
        return np.empty(detail["shape"], detail["dtype"])
    return net.get_tensor(detail["index"])


def run_tflm(runtime, schema, model, calls, keep_tensors):
    graph = schema.Model.GetRootAs(model).Subgraphs(0)
    config = runtime.InterpreterConfig
    net = runtime.Interpreter.from_bytes(
        model,
        arena_size=TFLM_ARENA_BYTES,
        intrepreter_config=config.kPreserveAllTensors if keep_tensors else config.kAllocationRecording,
    )
    if calls == ARENA_HEAD:
        yield [pack(reported_head(net))], {}
        return
    for inputs in calls:
        for position, x in enumerate(inputs):
            net.set_input(x, position)
        net.invoke()
        outputs = [pack(net.get_output(position)) for position in range(graph.OutputsLength())]
        indices = range(graph.TensorsLength() if keep_tensors else 0)
        yield outputs, readable_tensors(indices, lambda index: net.GetTensor(index, 0)["tensor_data"])


def reported_head(net):
    with tempfile.TemporaryFile() as printed:
        os.dup2(printed.fileno(), 2)  # this process ends with the request
        net.print_allocations()
        printed.seek(0)
        return int(re.search(rb"Arena allocation head (\d+)", printed.read())[1])


def import_runtime(name):
    """Return the generator function that runs a model on the named runtime."""
    name = name.partition("-")[0]  # the rest says which Python this is
    if name == "tflm":
        from tflite_micro.python.tflite_micro import runtime
        from tflite_micro.tensorflow.lite.micro.python import schema_py_generated

        return functools.partial(run_tflm, runtime, schema_py_generated)
    if name == "tflite":
        from tensorflow.lite.python.interpreter import Interpreter, OpResolverType
    else:
        from ai_edge_litert.interpreter import Interpreter, OpResolverType
    resolver = {
        "litert": OpResolverType.BUILTIN_REF,
        "tflite": OpResolverType.BUILTIN_REF,
        "xnnpack": OpResolverType.AUTO,
        "builtin": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    }[name]
    return functools.partial(run_litert, Interpreter, resolver)


def answer(run, model, calls, keep_tensors, timeout):
    signal.alarm(timeout)
    try:
        if calls != ARENA_HEAD:
            calls = [[unpack(x) for x in inputs] for inputs in calls]
        return "ok", list(run(model, calls, keep_tensors))
    except (ValueError, RuntimeError) as error:
        return "refused", str(error)
    finally:
        signal.alarm(0)


def main():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a runtime prints joins the log
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    run = import_runtime(sys.argv[1])

    def reply(message):
        pickle.dump(message, replies)
        replies.flush()

    while sys.stdin.buffer.peek(1):
        request = pickle.load(sys.stdin.buffer)
        if os.fork() == 0:
            reply(answer(run, *request))
            while REUSE_CHILD in sys.argv and sys.stdin.buffer.peek(1):
                reply(answer(run, *pickle.load(sys.stdin.buffer)))
            os._exit(0)
        code = os.waitstatus_to_exitcode(os.wait()[1])
        if code < 0 and code != -signal.SIGALRM:
            reply(("refused", f"died of {signal.Signals(-code).name}"))
        elif code:
            reply(("broken", "timed out" if code < 0 else f"exited with status {code}"))


if __name__ == "__main__":
    main()
