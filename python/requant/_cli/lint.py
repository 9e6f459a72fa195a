"""Find what is wrong with a model, without data. By default it fails if it finds anything."""

import argparse

import requant
from requant._base.findings import at_least
from requant._base.wording import counted
from requant._cli import options
from requant._cli.terminal import Outcome
from requant._targets.registry import resolve_target, target_name


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_model(parser)
    options.add_target(parser)
    parser.add_argument(
        "--ignore",
        action="extend",
        type=lambda text: [cause.strip() for cause in text.split(",")],
        default=[],
        metavar="CAUSE",
        help="leave out findings of this cause, such as dead-filter; may be repeated, or a list with commas",
    )
    options.add_fail_on(parser, "note")


def execute(arguments: argparse.Namespace) -> Outcome:
    model = requant.load(arguments.model)
    target = resolve_target(options.target(arguments), model)
    findings, name = requant.lint(model, target, ignore=arguments.ignore), target_name(target)
    failing = at_least(arguments.fail_on, findings)
    return Outcome(
        {"target": name, "findings": findings},
        [findings or f"No findings for {name}."],
        f"{counted(len(failing), 'finding')} for {name}" if failing else None,
    )
