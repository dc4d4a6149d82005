"""The shape of the public API and of the command line. Run with a checkout's path, it prints that release's."""

import importlib
import inspect
import json
import re
import sys
from pathlib import Path

import typer


def public_names(checkout):
    """Each name on the API page, and each member of its classes that the manual names, by its dotted path."""
    page = (checkout / "docs" / "api.md").read_text(encoding="utf-8")
    manual = "".join(path.read_text(encoding="utf-8") for path in checkout.glob("docs/*.md"))
    mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", manual, re.DOTALL))))
    rows = re.findall(r"^\| `(llmabm[\w.]+)`(.*)", page, re.MULTILINE)
    modules = {module: re.findall(r"`(\w+)`", row) for module, row in rows}
    modules["llmabm"] = importlib.import_module("llmabm").__all__
    found = {}
    for module, names in modules.items():
        for name in names:
            found[f"{module}:{name}"] = value = getattr(importlib.import_module(module), name)
            if inspect.isclass(value) and value.__module__.startswith("llmabm"):
                members = mentioned & {each for each in vars(value) if not each.startswith("_")}
                found |= {f"{module}:{name}.{member}": getattr(value, member) for member in members}
    return found


def arguments(value):
    """Each argument's name, kind and default. Anything that cannot be called has none."""
    if not callable(value) or not getattr(value, "__module__", "").startswith("llmabm"):
        return []
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:  # An exception that takes what any other does.
        return []
    return [[each.name, each.kind.name, None if each.default is each.empty else _shown(each.default)] for each in found]


def commands(app):
    """The flags and arguments of each command."""
    group = typer.main.get_command(app)
    return {name: [word for each in command.params for word in each.opts] for name, command in group.commands.items()}


def _shown(default):
    return getattr(default, "__name__", None) or repr(default)


if __name__ == "__main__":
    app = importlib.import_module(importlib.import_module("llmabm.__main__").main.__module__).app
    shapes = {path: arguments(value) for path, value in public_names(Path(sys.argv[1])).items()}
    shapes |= {f"llmabm {name}": words for name, words in commands(app).items()}
    print("{", ",\n".join(f"{json.dumps(key)}: {json.dumps(shapes[key])}" for key in sorted(shapes)), "}", sep="\n")
