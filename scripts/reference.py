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
    "Active learning": ("rumorsift.learner.", "rumorsift.callback.", "rumorsift.energy."),
    "Data": ("datamodules.", "rumorsift_core."),
    "Models": ("lightning_modules.",),
    "Query strategies": ("strategies.",),
    "Oracles": ("rumorsift.oracles.",),
    "Stories and briefings": ("rumorsift.stories.", "rumorsift.reports."),
}
"""Each section of the page, and how the paths of its names start."""
INTERNAL = {
    "ActiveLearner": "fit new_trainer pick_first",
    "ActiveLearning": "check open",
    "DDT": "extract losses",
    "Detector": "load_weights",
    "EDDFN": "observe topics",
    "Energy": "host_share running",
    "FinDCL": "on_train_start",
    "PostClassifier": "arithmetic featurize first_recipe follow_recipe is_loaded kept_from_first_recipe pretrain "
    "require_classes start started_for suits_eight_bits takes_times",
    "PostsDataModule": "divide extend featurize follows_seed is_live known_times posts_of prepare_for take_seed "
    "teaching training_batches unprepared",
    "Table": "earlier has_posts held_out more read_run recall take_texts_as_written with_posts",
    "Task": "of",
    "TQS": "domainness score votes",
}
"""Each class's members that only rumorsift itself uses, which the page leaves out."""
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


def signature(own: griffe.Object) -> str:
    """Return a call with its types and defaults, with a line for each argument if it is long."""
    parts = []
    for parameter in own.parameters:
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        part = f"{STARS.get(parameter.kind, '')}{parameter.name}: {parameter.annotation}"
        parts.append(part if parameter.required or parameter.kind in STARS else f"{part} = {default(parameter)}")
    result = f" -> {own.returns}" if own.is_function else ""
    line = f"{own.name}({', '.join(parts)}){result}"
    return (
        line if len(line) <= WIDTH else "\n".join([f"{own.name}(", *(f"    {part}," for part in parts), f"){result}"])
    )


def default(parameter: griffe.Parameter) -> str:
    """Return a default as it is written, or the value of the constant that it names."""
    written = str(parameter.default).replace("list()", "[]")  # a dataclass's default factory
    if not (written.isidentifier() and written.isupper()):
        return written
    value = getattr(import_module(parameter.function.module.path), written)
    return f"{type(value).__name__}()" if type(value).__repr__ is object.__repr__ else repr(value)


def sections(own: griffe.Object, kind: str) -> list:
    """Return the docstring's parts of one kind: ``text``, ``parameters`` or ``attributes``."""
    return [section.value for section in own.docstring.parse(warnings=False) if section.kind.value == kind]


def arguments(own: griffe.Object) -> list[tuple[str, str]]:
    """Return the described arguments. A class that inherits its constructor inherits their descriptions too."""
    constructor = own.all_members.get("__init__")
    described = constructor.final_target.parent if constructor is not None and constructor.inherited else own
    return [(entry.name, entry.description) for section in sections(described, "parameters") for entry in section]


def attributes(own: griffe.Object) -> list[tuple[str, str]]:
    """Return the attributes that the class's docstring describes, and then those with docstrings of their own."""
    listed = [(entry.name, entry.description) for section in sections(own, "attributes") for entry in section]
    return listed + [(member.name, member.docstring.value) for member in members(own) if member.is_attribute]


def members(own: griffe.Object) -> Iterator[griffe.Object]:
    """Yield the public methods and attributes that the class itself defines and describes."""
    internal = INTERNAL.get(own.name, "").split()
    public = (member for name, member in own.members.items() if not name.startswith("_") and name not in internal)
    return (member for member in public if member.docstring)


def build() -> str:
    """Return the page."""
    objects, groups = public_objects(), {title: [] for title in GROUPS}
    for own in objects:
        titles = [title for title, starts in GROUPS.items() if own.path.startswith(starts)]
        if not titles:
            raise ValueError(f"{own.path} is public, but GROUPS has no section for it")
        groups[titles[0]].append(own)
    options = {"trim_blocks": True, "lstrip_blocks": True, "undefined": StrictUndefined}
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), **options)
    templates.filters |= {own.__name__: own for own in (signature, sections, arguments, attributes, members)}
    page = templates.get_template("reference.md.jinja").render(groups=groups, public=[own.path for own in objects])
    return page.rstrip() + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8", newline="\n")
