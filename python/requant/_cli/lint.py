"""Find what is wrong with a model, without data. Fails if it finds anything."""

import argparse

import requant
from requant._base.wording import counted
from requant._cli import options
from requant._cli.terminal import Outcome
from requant._targets.registry import resolve_target, target_name


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)


def execute(arguments: argparse.Namespace) -> Outcome:
    model = requant.load(arguments.model)
    target = resolve_target(options.target(arguments), model)
    findings, name = requant.lint(model, target), target_name(target)
    return Outcome(
        {"target": name, "findings": findings},
        [findings or f"No findings for {name}."],
        f"{counted(len(findings), 'finding')} for {name}" if findings else None,
    )
