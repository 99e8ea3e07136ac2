"""Write reference.md from the docstrings, or with --check, fail if it is out of date.

The public names are those in the `__all__` of xpboost and of each of its modules whose name has no
leading underscore. A public name, member or constructor parameter with no description is an error.
"""

import argparse
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib import import_module
from pathlib import Path
from textwrap import indent
from types import ModuleType
from typing import Any

from numpydoc.docscrape import NumpyDocString, Parameter

import xpboost

PAGE = Path(__file__).with_suffix(".md")
HEADER = """\
<!-- Made from the docstrings by `nox -s docs -- --update`. Edit those, not this file. -->

# API reference"""
LISTS = ("Parameters", "Attributes", "Returns", "Yields", "Raises", "Warns")


def public_modules() -> dict[ModuleType, list[str]]:
    """Each public module, with the names of its classes and functions."""
    found = [each.name for each in pkgutil.iter_modules(xpboost.__path__)]
    modules = [xpboost, *(import_module(f"xpboost.{name}") for name in found if name[0] != "_")]
    for module in modules:
        if not hasattr(module, "__all__"):
            sys.exit(f"{module.__name__} is public, so it needs an __all__.")
    return {
        module: [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]
        for module in modules
    }


def link(name: str, text: str) -> str:
    return f"[`{text}`](#{name.lower().replace('.', '')})"


def call(name: str, function: Any) -> str:
    """The name and the parameters, with their defaults but not their annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def listing(items: list[Parameter]) -> str:
    """Parameters, attributes or results as a list, followed by any prose that stood among them."""
    entries, prose = [], [""]
    for name, kind, lines in items:
        if kind or lines:
            title = f"`{name}` ({kind})" if name and kind else kind or f"`{name}`"
            entries.append("\n  ".join([f"- {title}{':' if lines else ''}", *lines]))
        else:
            prose.append(name)
    return "\n".join(entries + prose).strip()


def description(name: str, docstring: str | None) -> str:
    """A docstring in NumPy's style as Markdown."""
    if not docstring:
        sys.exit(f"{name} is public, but has no docstring.")
    # The text before the first heading, then each heading followed by its text.
    opening, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.M)
    parsed, parts = NumpyDocString(docstring), [opening.strip()]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"*{title}*", listing(parsed[title]) if title in LISTS else text.strip()]
    # Outside code, "cuda:<number>" would be read as an HTML tag.
    return re.sub(r"(`+[^`]*`+)|<(?=\w)", lambda found: found[1] or "&lt;", "\n\n".join(parts))


def described_parameters(kind: type) -> set[str]:
    parsed = NumpyDocString(inspect.getdoc(kind))
    items = parsed["Parameters"] + parsed["Attributes"]
    return {name for item in items for name in item.name.split(", ")}


def check_constructor(name: str, kind: type) -> None:
    """Every parameter or field is described, here or in `AdaBoostClassifier` if it is shared."""
    described = described_parameters(kind) | described_parameters(xpboost.AdaBoostClassifier)
    for parameter in inspect.signature(kind).parameters:
        if parameter not in described and parameter[0] != "_":
            sys.exit(f"The docstring of {name} does not describe {parameter}.")


def members(name: str, kind: type, first_owners: dict[Any, str]) -> Iterator[str]:
    """A class's attributes and methods. One that an earlier class has too is only named."""
    parsed = NumpyDocString(inspect.getdoc(kind))
    attributes = "Other attributes" if parsed["Attributes"] else "Attributes"
    groups: dict[str, list[str]] = {attributes: [], "Methods": []}
    shared: dict[str, list[str]] = {}
    for short in dir(kind):
        member = inspect.getattr_static(kind, short)
        getter = getattr(member, "fget", None) or getattr(member, "func", None)  # of a property
        function = getter or getattr(kind, short)
        if short[0] == "_" or not getattr(function, "__module__", "").startswith("xpboost"):
            continue
        if (owner := first_owners.setdefault(member, name)) != name:
            shared.setdefault(owner, []).append(f"`{short}`")
            continue
        text = indent(description(f"{name}.{short}", inspect.getdoc(member)), "  ")
        if getter:
            groups[attributes].append(f"- `{short}`:\n{text}")
        else:
            groups["Methods"].append(f"- `{call(short, function)}`\n\n{text}\n")
    for title, items in groups.items():
        if items:
            yield from (f"*{title}*", "\n".join(items).strip())
    for owner, names in shared.items():
        yield f"As in {link(owner, owner)}: {', '.join(names)}."


def paragraphs() -> Iterator[str]:
    modules, first_owners = public_modules(), {}
    yield HEADER
    yield "| Module | Names |\n| --- | --- |\n" + "\n".join(
        f"| {link(module.__name__, module.__name__)} | "
        + ", ".join(link(f"{module.__name__}.{short}", short) for short in names)
        + " |"
        for module, names in modules.items()
    )
    for module, names in modules.items():
        yield from (f"## {module.__name__}", description(module.__name__, module.__doc__))
        for short in names:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            yield f"### {name}"
            if inspect.isfunction(value) or hasattr(value, "fit"):  # users construct no other class
                yield f"`{call(short, value)}`"
            # `inspect.getdoc` would let a class get by on the docstring of its base.
            yield description(name, inspect.cleandoc(value.__doc__ or ""))
            if hasattr(value, "fit") or is_dataclass(value):
                check_constructor(name, value)
            if inspect.isclass(value):
                yield from members(name, value, first_owners)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, page = parser.parse_args().check, "\n\n".join(paragraphs()) + "\n"
    if not check:
        PAGE.write_text(page, "utf-8")
    elif PAGE.read_text("utf-8") != page:
        sys.exit("docs/reference.md is out of date. Run `nox -s docs -- --update`, and commit it.")
