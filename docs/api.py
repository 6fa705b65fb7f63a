"""Write docs/api.md from the docstrings: ``python docs/api.py``."""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import probreg
import probreg.estimators

PAGE = Path(__file__).with_name("api.md")
FIRST = ("LinearModel", "LogisticModel", "Model", "Comparison", "Fit", "Estimate", "Posterior")
# Private classes whose members are shown under a public one.
BASES = {
    "Model": "Statement",
    "Fit": "Questions",
    "ProbregClassifier": "_Estimator",
    "ProbregRegressor": "_Estimator",
}


def public() -> Iterator[tuple[str, Any]]:
    """Every public class and function, each class followed by its own members."""
    for module in (probreg, probreg.baselines, probreg.estimators):
        for name in sorted(module.__all__, key=lambda n: (*FIRST, n).index(n)):
            if not callable(item := getattr(module, name)):
                continue
            yield f"{module.__name__}.{name}", item
            shown = [
                k
                for k in getattr(item, "__mro__", ())
                if k is item or k.__name__ == BASES.get(name)
            ]
            for member in (member for owner in shown for member in vars(owner)):
                value = getattr(item, member, None)
                is_code = inspect.isroutine(value) or isinstance(value, property)
                if is_code and not member.startswith(("_", "set_")):
                    yield f"{name}.{member}", value


def signature(item: Any) -> str:
    """The call without its annotations, for whatever users call themselves."""
    if isinstance(item, property) or (inspect.isclass(item) and "Parameters" not in item.__doc__):
        return ""
    given = inspect.signature(item).parameters.values()
    plain = [p.replace(annotation=p.empty) for p in given if p.name != "self"]
    return str(inspect.Signature(plain))


def page() -> str:
    """The whole reference, as Markdown."""
    parts = ["# API\n\nMade from the docstrings by `python docs/api.py`."]
    for name, item in public():
        summary, _, details = inspect.getdoc(item).partition("\n\n")
        heading = "##" if name.startswith("probreg") else "###"
        parts += [f"{heading} `{name}{signature(item)}`", summary]
        parts += [textwrap.indent(details, "    ")] if details else []
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
