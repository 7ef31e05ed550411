"""The public surface as it is now, in the listing's terms."""

import ast
import inspect
import re
import textwrap
import tomllib
from enum import Enum
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import typer

import instrgen.cli
from glowpy import graph, ir
from glowpy.cli import commands
from glowpy_backends.cpu.target import known_targets
from tests.surface.listing import entry
from tests.surface.unpromised import unpromised

ROOT = Path(__file__).parents[2]
PACKAGES = [ROOT / "glowpy", ROOT / "instrgen", ROOT / "backends" / "glowpy_backends"]

# Classes that public functions return. Their members are public, and their homes are not.
RESULTS = {
    "glowpy": {
        "glowpy.runtime.memory_plan": "MemoryPlan Placement",
        "glowpy.types.ports": "AnyRank MapOf OptionalOf SequenceOf StringTensor",
        "glowpy.ort.metadata": "ModelMetadata NodeArg",
    },
    "glowpy.quantization": {"glowpy.quantization.report": "Report LayerReport"},
    "glowpy.tools": {
        "glowpy.tools.benchmarking": "Benchmark Latency",
        "glowpy.tools.comparing.findings": "Comparison Finding NodeName Difference",
        "glowpy.tools.listing": "Listing",
        "glowpy.tools.profiling.results": "Profile InstructionRow NodeRow GroupRow Limits",
        "glowpy.tools.reporting.page": "Report StagePlan Block",
        "glowpy.tools.summarising": "Info Call",
    },
}
CHOICES = {
    "weights": "glowpy.compiler.options:WEIGHT_FORMATS",
    "precision": "glowpy.compiler.options:_PRECISIONS",
    "stage": "glowpy.tools.listing:_PASS_BEFORE",
    "peers": "glowpy.tools.peers:_PEERS",
    "schema": "glowpy.quantization.schemas:SCHEMAS",
    "ranges": "glowpy.quantization.ranges:RANGES",
    "a spec's checks": "glowpy.ir.checks:CHECKS",
    "a spec's member types": "glowpy.ir.members:MEMBER_TYPES",
    "element kinds and groups": "glowpy.types.kinds:KIND_SETS",
}


@cache
def surface():
    described = set()
    sections = {name: list(_module(name, described)) for name in public_modules()}
    sections |= {"commands": _commands(), "choices": _choices(), "instructions": _instructions()}
    return {title: dict(map(entry, lines)) for title, lines in sections.items()}


@cache
def sources():
    return {
        ".".join(path.relative_to(package.parent).with_suffix("").parts): path.read_text()
        for package in PACKAGES
        for path in package.rglob("*.py")
    }


@cache
def public_modules():
    found = (name for name, text in sources().items() if re.search("^__all__", text, re.MULTILINE))
    return sorted(name.removesuffix(".__init__") for name in found)


def _module(title, described):
    module, others = import_module(title), []
    for name in sorted(set(module.__all__) - set(unpromised(module))):
        item = getattr(module, name)
        if inspect.isroutine(item):
            yield name + _signature(item, without=unpromised(item))
        elif not inspect.isclass(item) or item in described:
            others.append(name)
        elif item not in ir.INSTRUCTIONS.values():
            described.add(item)
            yield from _class(item, is_made_by_users="__init__" not in unpromised(item))
    yield from _words("others", others)
    for home, names in RESULTS.get(title, {}).items():
        for name in names.split():
            yield from _class(resolve_name(f"{home}:{name}"), is_made_by_users=False)


def _class(cls, is_made_by_users):
    name, attributes, methods = cls.__name__, [], []
    if issubclass(cls, Enum):
        is_numbered = issubclass(cls, int)
        members = (member for member in cls if member.name not in unpromised(cls))
        attributes += (f"{m.name}={m.value}" if is_numbered else m.name for m in members)
    elif is_made_by_users:
        yield name + _signature(cls, without=unpromised(cls.__init__))
    for member in sorted(_members(cls)):
        if callable(found := getattr(cls, member, None)) and member not in _fields(cls):
            methods.append(f"{name}.{member}{_signature(found)}")
        else:
            attributes.append(member)
    yield from _words(name, attributes) or ([] if is_made_by_users or methods else [name])
    yield from methods


def _members(cls):
    """Without those of its public bases, and without the builders' methods for instructions."""
    found = set()
    for base in cls.__mro__:
        if base.__module__.startswith("glowpy") and (base is cls or base is not graph.Graph):
            found |= {*vars(base), *vars(base).get("__annotations__", ()), *_assigned(base)}
    found -= {*unpromised(cls), *getattr(cls, "__members__", ())}
    if issubclass(cls, ir.Builder | graph.Builder):
        found -= {op.mnemonic for op in ir.INSTRUCTIONS.values()}
    return {name for name in found if not name.startswith("_") or name in ("__call__", "__iter__")}


def _fields(cls):
    return getattr(cls, "__dataclass_fields__", ())


def _assigned(cls):
    """The attributes that its constructor sets."""
    constructor = vars(cls).get("__init__")
    if not inspect.isfunction(constructor) or not Path(constructor.__code__.co_filename).exists():
        return
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(constructor)))):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                yield name


def _signature(function, without=(), roles=None):
    words, previous = [], None
    for p in inspect.signature(function).parameters.values():
        if p.name == "self" or p.name in without:
            continue
        if previous is p.POSITIONAL_ONLY and p.kind is not previous:
            words.append("/")
        if p.kind is p.KEYWORD_ONLY and previous not in (p.KEYWORD_ONLY, p.VAR_POSITIONAL):
            words.append("*")
        stars = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**"}.get(p.kind, "")
        default = "" if p.default is p.empty else f"={_literal(p.default)}"
        words.append((roles or {}).get(p.name, "") + stars + p.name + default)
        previous = p.kind
    return f"({', '.join(words)})"


def _literal(value):
    """With no ", " in it, which separates the parameters."""
    match value:
        case Enum():
            return value.name
        case tuple() if not any(map(callable, value)):
            return f"({','.join(map(_literal, value))})"
        case None | int() | float() | str() | Path():
            return repr(str(value) if isinstance(value, Path) else value)
    return "..."


def _words(name, words):
    return [f"{name}: {', '.join(words)}"] if words else []


def _instructions():
    for name, op in sorted(ir.INSTRUCTIONS.items()):
        if op.__module__.startswith(("glowpy.", "glowpy_backends.")):
            roles = {field.attribute: _role(field) for field in op.operand_fields}
            signatures = [_signature(getattr(ir.Builder, op.mnemonic), ["name"], roles)]
            if method := getattr(graph.Builder, op.mnemonic, None):
                members = [field.attribute for field in op.member_fields]
                signatures.append(_signature(method, ["name", *members]))
            yield f"{name} {op.mnemonic}{' | '.join(signatures)}"


def _role(field):
    role = "scratch" if field.scratch else field.role.value.lower()
    return "" if role == "in" else f"{role} "


def _commands():
    root = typer.main.get_command(commands.app)
    every = {
        "glowpy": root,
        **{f"glowpy {name}": command for name, command in root.commands.items()},
        "instrgen": typer.main.get_command(instrgen.cli.app),
    }
    for name, command in every.items():
        arguments = [p for p in command.params if p.param_type_name == "argument"]
        words = [*(_typed(p.name.upper(), p, p.default) for p in arguments), "*"]
        for p in (p for p in command.params if p not in arguments):
            words += (_typed(flag, p, p.default) for flag in p.opts)
            words += (_typed(flag, p, not p.default) for flag in p.secondary_opts)
        yield f"{name}({', '.join(words)})"


def _typed(word, parameter, default):
    return word if parameter.required else f"{word}={_literal(default)}"


def _choices():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    variables = set(re.findall(r'"(GLOWPY_\w+)"', "".join(sources().values())))
    choices = {
        "environment variables": sorted(variables),
        "GLOWPY_TARGET": sorted(known_targets()),
        "scripts": project["scripts"],
        "entry-point groups": project["entry-points"],
        "backend": project["entry-points"]["glowpy.backends"],
        **{name: resolve_name(home) for name, home in CHOICES.items()},
    }
    return [line for name, words in choices.items() for line in _words(name, words)]
