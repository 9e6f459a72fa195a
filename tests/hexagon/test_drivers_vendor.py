"""The vendor driver, on our own library and on unfit ones."""

import ctypes
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import requant as rq
from support.hexagon_cases import CASES, convolution
from support.hexagon_drivers import CSRC, PROGRAMS, compile_library, run_on, vendor_driver
from support.hexagon_nn import Refused, address, interface_library, on_host, our_library, run


def unfit(folder, *flags):
    return compile_library(folder / "unfit.so", [PROGRAMS / "unfit_library.c", CSRC / "hexagon/nn.c"], *flags)


def test_graphs_from_several_threads_give_the_hosts_bytes():
    graphs = [case(np.random.default_rng(0))[0] for case in CASES]
    with vendor_driver(interface_library()) as driver, ThreadPoolExecutor(4) as threads:
        for graph, outputs in zip(graphs, threads.map(lambda g: run_on(driver, g), graphs), strict=True):
            np.testing.assert_array_equal(outputs[0], run(graph)[0], strict=True)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("-DINCOMPLETE", "lacks the symbol hexagon_nn_snpprint, hexagon_nn_get_perfinfo$"),
        ("-DVERSION=136192", "DSP version 136192, but both must be 137729"),
        ("-DSUPPORTED=0", "does not support this device"),
        ("-DFIRST_MOVED_OP=430", 'id 432 is "Newcomer_8" and not QuantizedPack_8'),
    ],
)
def test_an_unfit_library_is_refused(tmp_path, flag, message):
    with pytest.raises(Refused, match=message), vendor_driver(unfit(tmp_path, flag)):
        pass


def test_a_missing_library_is_refused(tmp_path):
    with pytest.raises(Refused, match=r"cannot load .*absent\.so"), vendor_driver(tmp_path / "absent.so"):
        pass


def test_a_failed_prepare_brings_the_librarys_log(tmp_path):
    graph, _, _ = convolution(np.random.default_rng(0))
    with (
        vendor_driver(unfit(tmp_path)) as driver,
        pytest.raises(Refused, match=r"prepare.*7 ran out of VTCM"),
    ):
        run_on(driver, graph)


def test_the_levels_and_the_search_path_reach_the_library(tmp_path, monkeypatch):
    monkeypatch.setenv("ADSP_LIBRARY_PATH", "/elsewhere")
    library = ctypes.CDLL(path := unfit(tmp_path))
    target = rq.Hexagon(path, powersave_level=200, debug_level=3, library_path=tmp_path)
    with pytest.raises(rq.DeviceError, match="VTCM"):
        rq.Interpreter(rq.samples.digits().int8_model, target)
    levels = [ctypes.c_int.in_dll(library, name).value for name in ("powersave_level", "debug_level")]
    assert levels == [200, 3]
    searched = (ctypes.c_char * 1024).in_dll(library, "search_path").value.decode()
    assert searched == f"{tmp_path};/system/lib/rfsa/adsp;/system/vendor/lib/rfsa/adsp;/dsp"


def test_a_missing_library_path_is_named(tmp_path):
    target = rq.Hexagon(interface_library(), library_path=tmp_path / "absent")
    with pytest.raises(rq.DeviceError, match=r"library_path.*absent"):
        rq.Interpreter(rq.samples.digits().int8_model, target)


def test_a_library_is_stopped_only_by_its_last_user(tmp_path):
    path = unfit(tmp_path)
    library = ctypes.CDLL(path)
    starts, stops = (ctypes.c_int.in_dll(library, name) for name in ("starts", "stops"))
    with vendor_driver(path):
        with vendor_driver(path):
            pass
        assert (starts.value, stops.value) == (1, 0)
    assert stops.value == 1


def test_our_library_has_the_functions_that_the_driver_leaves_unused():
    graph, expected, _ = convolution(np.random.default_rng(0))
    del graph.nodes[-1][3][1:], graph.results[1:]
    (x,), y = graph.inputs, np.zeros(expected.shape, np.uint8)
    sizes, runs, text = np.zeros(5, np.uint32), np.zeros((3, 4), np.uint32), ctypes.create_string_buffer(400)
    *shape, count = (address(sizes[i:]) for i in range(5))
    with on_host(graph) as session:
        session.execute()
        session.call("reset_perfinfo", 0)
        session.call("execute", *x.shape, address(x), x.size, *shape, address(y), y.size, count)
        assert sizes.tolist() == [*y.shape, y.size]
        session.call("get_perfinfo", address(runs), 3, count)
        session.call("snpprint", text, len(text))
    np.testing.assert_array_equal(y, run(graph)[0])
    assert runs[1, :2].tolist() == [2, 1]
    assert b"Supernode_8x8p32to8" in text.value
    assert our_library().hexagon_nn_prepare(session.handle) != 0
