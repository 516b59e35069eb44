"""Build docs/reference.md from the docstrings of the names in ``rumorsift/api.py``."""

import tomllib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import griffe
from jinja2 import Environment, FileSystemLoader, StrictUndefined

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/reference.md"
GROUPS = {
    "Active learning": ("rumorsift.learner.", "rumorsift.callback.", "rumorsift.energy.", "rumorsift_core.costs."),
    "Data": ("datamodules.", "rumorsift_core.errors.", "rumorsift_core.posts."),
    "Models": ("lightning_modules.", "rumorsift_core.task.", "datamodules.batches.", "datamodules.features."),
    "Exports and scikit-learn": ("rumorsift.exporting.", "rumorsift.text_classifier."),
    "Query strategies": ("strategies.",),
    "Oracles": ("rumorsift.oracles.",),
    "Claims, stories and briefings": (
        "rumorsift.learner.claims.",
        "rumorsift.learner.stories.",
        "rumorsift.stories.",
        "rumorsift.reports.",
    ),
}
"""Each section of the page, and how the paths of its names start. A name goes to the last section that suits it."""
INTERNAL = {
    "ActiveLearning": "check open",
    "Batches": "groups in_order loader ranks shared source_rows steps target_and_source",
    "DDT": "extract losses",
    "Detector": "learn load_weights observe signal",
    "EDDFN": "observe topics",
    "Energy": "host_share running",
    "FinDCL": "on_train_start",
    "PostClassifier": "arithmetic columns_for follow is_loaded read_files start_id started_for "
    "suits_eight_bits takes_times version weight_changes",
    "PostsDataModule": "follows_seed is_read_once show",
    "Table": "with_table",
    "TextEncoder": "settings",
    "TQS": "domainness score votes",
}
"""Each class's members that only rumorsift itself uses, which the page leaves out."""
PARTS = ("Reader", "WithSettings", "WithSteps")
"""Base classes that have no entry, and whose members are listed as those of the class that they are a part of."""
STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}
WIDTH = 100


def public_objects() -> list[griffe.Object]:
    """Return what ``rumorsift.api`` exports, in alphabetical order."""
    loader = griffe.GriffeLoader(search_paths=[ROOT], docstring_parser="google", allow_inspection=False)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for package in settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        loader.load(package, try_relative_path=False)
    api = loader.modules_collection["rumorsift.api"]
    return [api[name].final_target for name in sorted(api.exports, key=str.lower)]


def signature(item: griffe.Object) -> str:
    """Return a call with its types and defaults, with a line for each argument if it is long."""
    parts = []
    for parameter in item.parameters:
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        part = f"{STARS.get(parameter.kind, '')}{parameter.name}: {parameter.annotation}"
        if not parameter.required and parameter.kind not in STARS:
            part += f" = {default(parameter)}"
        parts.append(part)
    result = ""
    if item.is_function:
        result = f" -> {item.returns}"
    line = f"{item.name}({', '.join(parts)}){result}"
    if len(line) <= WIDTH:
        return line
    return "\n".join([f"{item.name}(", *(f"    {part}," for part in parts), f"){result}"])


def default(parameter: griffe.Parameter) -> str:
    """Return a default as it is written, or the value of the constant that it names."""
    written = str(parameter.default).replace("list()", "[]")  # a dataclass's default factory
    if not (written.isidentifier() and written.isupper()):
        return written
    value = getattr(import_module(parameter.function.module.path), written)
    if type(value).__repr__ is object.__repr__:
        return f"{type(value).__name__}()"
    return repr(value)


def sections(item: griffe.Object, kind: str) -> list:
    """Return the docstring's parts of one kind: ``text``, ``parameters`` or ``attributes``."""
    return [section.value for section in item.docstring.parse(warnings=False) if section.kind.value == kind]


def arguments(item: griffe.Object) -> list[tuple[str, str]]:
    """Return the described arguments. A class that inherits its constructor inherits their descriptions too."""
    constructor = item.all_members.get("__init__")
    described = item
    if constructor is not None and constructor.inherited:
        described = constructor.final_target.parent
    return [(entry.name, entry.description) for section in sections(described, "parameters") for entry in section]


def attributes(item: griffe.Object) -> list[tuple[str, str]]:
    """Return the attributes that the class's docstring describes, and then those with docstrings of their own."""
    listed = [(entry.name, entry.description) for section in sections(item, "attributes") for entry in section]
    return listed + [(member.name, member.docstring.value) for member in members(item) if member.is_attribute]


def members(item: griffe.Object) -> Iterator[griffe.Object]:
    """Yield the public methods and attributes that the class itself defines and describes."""
    internal = INTERNAL.get(item.name, "").split()
    for kind in (item, *(base for base in item.resolved_bases if base.name in PARTS)):
        for name, member in kind.members.items():
            if member.docstring and not name.startswith("_") and name not in internal:
                yield member


def build() -> str:
    """Return the page."""
    objects = public_objects()
    groups: dict[str, list[griffe.Object]] = {title: [] for title in GROUPS}
    for item in objects:
        titles = [title for title, starts in GROUPS.items() if item.path.startswith(starts)]
        if not titles:
            raise ValueError(f"{item.path} is public, but GROUPS has no section for it")
        groups[titles[-1]].append(item)
    options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), **options)
    templates.filters |= {
        function.__name__: function for function in (signature, sections, arguments, attributes, members)
    }
    page = templates.get_template("reference.md.jinja").render(groups=groups, public=[item.path for item in objects])
    return page.rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8", newline="\n")
