"""`python first_result.py RUNTIME MODEL` prints the seconds and peak bytes from a path to its first result.

It runs in a process of its own, and imports only the runtime that it times.
"""

import resource
import sys
import time

import numpy as np

runtime, path = sys.argv[1:]
if runtime == "requant":
    import requant as rq

    started = time.perf_counter()
    net = rq.Interpreter(path, threads=1)
    net.invoke(*(np.zeros(tensor.shape, tensor.dtype) for tensor in net.model.inputs))
else:
    from ai_edge_litert.interpreter import Interpreter

    started = time.perf_counter()
    peer = Interpreter(path, num_threads=1)
    peer.allocate_tensors()
    for detail in peer.get_input_details():
        peer.set_tensor(detail["index"], np.zeros(detail["shape"], detail["dtype"]))
    peer.invoke()
    peer.get_tensor(peer.get_output_details()[0]["index"])
seconds = time.perf_counter() - started

if sys.platform == "linux":  # where getrusage would report the parent's peak, if that is higher
    with open("/proc/self/status") as status:  # noqa: PTH123 (pathlib would be one more import to pay for)
        peak = 1024 * next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
else:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(seconds, peak)
