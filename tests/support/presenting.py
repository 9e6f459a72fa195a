"""Running the command line, reading HTML, and models whose names try to be more than text."""

import json
from dataclasses import replace
from html.parser import HTMLParser
from typing import NamedTuple

import numpy as np

import requant as rq
from requant._cli import main

HOSTILE_NAMES = (
    '"><script>alert(1)</script><img src=x onerror=alert(1)>',
    "[/bold][link=x]:smile:",
    "\x1b[2J\x1b]0;title\x07\r\n\u202e",
    "=HYPERLINK(1);=1+1",
    " @SUM(A1)",
    r"$\frac{$ \$",
    "{{ 7 * 7 }} 名前",
)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return strict_json(self.out)


def strict_json(text):
    def refuse(token):
        raise AssertionError(f"{token} is not JSON")

    return json.loads(text, parse_constant=refuse)


def command(capsys, *arguments):
    """Run the command line in this process."""
    try:
        status = main([str(argument) for argument in arguments])
    except SystemExit as stop:
        status = stop.code
    return Ran(status, *capsys.readouterr())


def with_hostile_names(model):
    """Return the model with each tensor named by its index and, before it, one of `HOSTILE_NAMES` in turn."""
    tensors = [
        replace(t, name=f"{HOSTILE_NAMES[t.index % len(HOSTILE_NAMES)]}{t.index}") for t in model.tensors
    ]
    return replace(model, subgraphs=[replace(model.subgraphs[0], tensors=tensors)])


def badly_calibrated(float_model, samples):
    """Quantize as if one sample had not been divided by 255."""
    samples = np.array(samples)
    samples[57] *= 255
    return rq.quantize(float_model, rq.calibrate(float_model, samples))


class Page(HTMLParser):
    """The tags, attributes and visible text of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.lasttag != "style":
            self.text += data + " "
