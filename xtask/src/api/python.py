"""Prints the public names and parameters of the packages in a folder, without importing them."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(sys.argv[1])
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        file.read_bytes()
    ).body
    for file in [*ROOT.rglob("*.pyi"), *ROOT.rglob("*.py")]
}


def bindings(body: list[ast.stmt]) -> Iterator[tuple[str, ast.AST]]:
    for node in body:
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                yield name, node
            case ast.AnnAssign(target=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                yield name, node


def definitions(module: str, name: str) -> Iterator[tuple[str, ast.AST]]:
    """The modules and the nodes that define a name, behind any imports."""
    body = MODULES.get(module, [])
    yield from ((module, node) for bound, node in bindings(body) if bound == name)
    for node in body:
        if isinstance(node, ast.ImportFrom) and node.module != module:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    yield from definitions(node.module, alias.name)


def describe(path: str, module: str, node: ast.AST) -> Iterator[str]:
    yield path
    if isinstance(node, ast.FunctionDef):
        parameters = [*node.args.args, *node.args.kwonlyargs]
        yield from (f"{path}({one.arg}=)" for one in parameters if one.arg not in ("self", "cls"))
        match node.args.kwarg and node.args.kwarg.annotation:
            case ast.Subscript(value=ast.Name(id="Unpack"), slice=ast.Attribute(attr=name)):
                for home, keywords in definitions("feedline.keywords", name):
                    fields = (line.partition(".")[2] for line in describe("", home, keywords))
                    yield from (f"{path}({field}=)" for field in fields if field)
    if isinstance(node, ast.ClassDef):
        for name, member in bindings(node.body):
            if name == "__init__" or not name.startswith("_"):
                yield from describe(f"{path}.{name}".removesuffix(".__init__"), module, member)
        for base in node.bases:
            for home, parent in definitions(module, ast.unparse(base).partition("[")[0]):
                yield from describe(path, home, parent)


for module, body in MODULES.items():
    own = dict(bindings(body))
    names = ast.literal_eval(own["__all__"].value) if "__all__" in own else own
    for name in names:
        if "._" not in f"{module}.{name}":
            for home, node in definitions(module, name):
                print(*(f"{module}: {line}" for line in describe(name, home, node)), sep="\n")
