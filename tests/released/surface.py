"""Describing the package's public names, signatures and flags as JSON."""

import argparse
import dataclasses
import inspect
import pkgutil
from unittest import mock

import transformers

from hf_hierzs import Taxonomy
from hf_hierzs.cli.main import main

PROTOCOLS = {"__init__", "__call__", "__len__", "__iter__", "__contains__", "__getitem__", "__eq__", "__hash__"}
# Transformers' names for the steps of a call. They pass the package's own objects to each other.
PIPELINE_STEPS = {"preprocess", "postprocess"}


def parameters(function):
    """Return the name and kind of each parameter, and whether it must be given."""
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return [
        f"{p.name} {p.kind.name} {'required' if p.default is p.empty and p.kind not in variadic else 'optional'}"
        for p in inspect.signature(function).parameters.values()
    ]


def describe(path):
    """Return the parameters of the function at an import path, or what the package itself gives the class there."""
    value = pkgutil.resolve_name(path)
    if not inspect.isclass(value):
        return {"parameters": parameters(value)}
    ours = [base for base in value.__mro__ if base.__module__.startswith("hf_hierzs")]
    names = {name for base in ours for name in vars(base) if name in PROTOCOLS or not name.startswith("_")}
    fields = {field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else set()
    if issubclass(value, transformers.TrainingArguments):
        # The generated constructor also has the fields of the installed Transformers.
        names -= {"__init__", *fields}
        fields -= {field.name for field in dataclasses.fields(transformers.TrainingArguments)}
    names -= PIPELINE_STEPS
    methods = {name for name in names if inspect.isroutine(getattr(value, name)) and callable(getattr(value, name))}
    attributes = names - methods
    if value is Taxonomy:
        attributes |= {name for name in vars(Taxonomy.load(["Food"])) if not name.startswith("_")}
    return {
        "methods": {name: parameters(getattr(value, name)) for name in sorted(methods)},
        "attributes": sorted(attributes),
        "fields": sorted(fields),
    }


def flags(command):
    """Return each flag or positional argument of a command, with the values that it is limited to."""
    with mock.patch.object(argparse.ArgumentParser, "print_help", autospec=True) as print_help:
        main([command, "--help"])
    parser = print_help.call_args_list[0].args[0]
    found = {}
    for action in parser._actions:
        for name in action.option_strings or [action.metavar or action.dest]:
            found[name] = {"required": action.required, "choices": action.choices and list(action.choices)}
    return found
