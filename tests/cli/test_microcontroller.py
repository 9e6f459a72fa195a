"""The commands on the way to a microcontroller."""

import json

import requant as rq
from support import oracle


def test_inspect_shows_the_footprint(cli):
    model = rq.samples.digits().int8_model
    model.save("net.tflite")
    head = oracle.arena_head(model.to_bytes())
    brief = cli("inspect", "net.tflite").out
    assert f"{head:,} bytes" in brief and "persistent" in brief and "resolver." not in brief
    for option in (["--memory"], ["--target", "cmsis-nn"]):
        assert "\nresolver.AddSoftmax();\n" in cli("inspect", "net.tflite", *option).out
    cost = json.loads(cli("inspect", "net.tflite", "--json").out)["footprint"]
    assert (cost["arena_bytes"], len(cost["nodes"])) == (head, len(model.nodes))
