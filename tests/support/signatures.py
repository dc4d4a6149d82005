"""The names of the public API."""

import importlib
import inspect
import re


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
