"""Prints the public names and signatures of the packages in a folder, without importing them."""

import ast
import copy
import sys
from collections.abc import Iterator
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = tuple[str, list[ast.stmt]]  # A module, and the statements in it that define one name.

# Their presence and their forms are not promises.
INTERNAL = {"__getstate__", "__post_init__", "__reduce__", "__setstate__", "__slots__"}


def is_public(name: str) -> bool:
    is_special = name.startswith("__") and name.endswith("__") and name not in INTERNAL
    return is_special or not name.startswith("_")


def bindings(body: list[ast.stmt]) -> dict[str, list[ast.stmt]]:
    """The statements that bind each name. Overloads and properties have several."""
    found: dict[str, list[ast.stmt]] = {}
    for node in body:
        names = []
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names = [node.name]
            case ast.AnnAssign(target=ast.Name(id=name)):
                names = [name]
            case ast.Assign():
                names = [target.id for target in node.targets if isinstance(target, ast.Name)]
            case ast.ImportFrom():
                names = [alias.asname or alias.name for alias in node.names]
        for name in names:
            found.setdefault(name, []).append(node)
    return found


def signature(path: str, node: Function) -> Iterator[str]:
    """An optional keyword has a line of its own, so that a new one is an addition."""
    if node.name == "__init__" and (ast.get_docstring(node) or "").startswith("Private"):
        return
    arguments = copy.copy(node.args)
    arguments.kwonlyargs, arguments.kw_defaults = [], []
    for keyword, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
        if default is None:
            arguments.kwonlyargs.append(keyword)
            arguments.kw_defaults.append(None)
        else:
            yield f"{path} takes {ast.unparse(keyword)} = {ast.unparse(default)}"
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    yield f"{path}({ast.unparse(arguments)}){returns}{decorators(node)}"


def decorators(node: Function | ast.ClassDef) -> str:
    return "".join(f" @{ast.unparse(decorator)}" for decorator in node.decorator_list)


def attributes(node: ast.ClassDef) -> Iterator[str]:
    """What the methods assign to `self`."""
    for inner in ast.walk(node):
        match inner:
            case ast.Attribute(value=ast.Name(id="self"), ctx=ast.Store()) if is_public(inner.attr):
                yield inner.attr


class Sources:
    def __init__(self, root: Path) -> None:
        self.modules = {}
        for file in [*root.rglob("*.pyi"), *root.rglob("*.py")]:
            name = ".".join(file.relative_to(root).with_suffix("").parts)
            body = ast.parse(file.read_text(encoding="utf-8")).body
            self.modules[name.removesuffix(".__init__")] = bindings(body)
        self.public = [name for name in self.modules if "._" not in f".{name}"]

    def lines(self) -> Iterator[str]:
        for module in self.public:
            yield f"{module} is a module"
            for name in self.exported(module):
                if f"{module}.{name}" in self.modules:
                    continue
                definition = self.resolve(module, name)
                if definition is None:
                    sys.exit(f"{module} exports {name}, whose definition was not found")
                yield from self.describe(f"{module}.{name}", definition)

    def exported(self, module: str) -> list[str]:
        names = self.modules[module]
        if "__all__" in names:
            return ast.literal_eval(names["__all__"][-1].value)
        own = (name for name, nodes in names.items() if not isinstance(nodes[-1], ast.ImportFrom))
        return [name for name in own if is_public(name)]

    def resolve(self, module: str, name: str) -> Definition | None:
        """Follows imports to the definition, if it is among the sources."""
        nodes = self.modules.get(module, {}).get(name)
        if nodes and isinstance(last := nodes[-1], ast.ImportFrom):
            original = next(one.name for one in last.names if (one.asname or one.name) == name)
            return self.resolve(last.module, original)
        return (module, nodes) if nodes else None

    def describe(self, path: str, definition: Definition) -> Iterator[str]:
        module, nodes = definition
        for node in nodes:
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    yield from signature(path, node)
                case ast.ClassDef():
                    yield f"{path} is a class{decorators(node)}"
                    yield from self.describe_class(path, module, node, set())
                case ast.AnnAssign():
                    yield f"{path}: {ast.unparse(node.annotation)}"
                case _:
                    yield path

    def describe_class(
        self, path: str, module: str, node: ast.ClassDef, overridden: set[str]
    ) -> Iterator[str]:
        """With what it inherits, since a base may be private."""
        members = bindings(node.body)
        for name, nodes in members.items():
            if is_public(name) and name not in overridden:
                yield from self.describe(f"{path}.{name}", (module, nodes))
        yield from (f"{path}.{name}" for name in attributes(node) if name not in members)
        fields = [name for name, nodes in members.items() if isinstance(nodes[0], ast.AnnAssign)]
        fields = [name for name in fields if "init=False" not in ast.unparse(members[name][0])]
        for position, name in enumerate(fields if takes_fields(node) else []):
            default = members[name][0].value
            value = f" = {ast.unparse(default)}" if default else ""
            place = "" if "kw_only=True" in decorators(node) else f" at position {position}"
            yield f"{path} takes {name}{value}{place}"
        for base in map(ast.unparse, node.bases):
            definition = self.resolve(module, base)
            if definition is None or any(base in self.exported(one) for one in self.public):
                yield f"{path} derives from {base}"
            match definition:
                case (home, [ast.ClassDef() as parent]):
                    yield from self.describe_class(path, home, parent, overridden | set(members))


def takes_fields(node: ast.ClassDef) -> bool:
    return "dataclass" in decorators(node) or "NamedTuple" in map(ast.unparse, node.bases)


if __name__ == "__main__":
    print(*sorted(set(Sources(Path(sys.argv[1])).lines())), sep="\n")
