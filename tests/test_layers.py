import ast
from pathlib import Path

import ctxdet

# A module imports only from its own layer, and from those after it.
LAYERS = """
    __main__ cli demo report io scenes detectors rescore adapters cues learn evaluation search
    features data _utils errors _core
""".split()  # noqa: SIM905
PACKAGE = Path(ctxdet.__file__).parent


def imported_layers(path):
    """None stands for the package's root."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = [node.module] if "module" in node._fields else [a.name for a in node.names]
            for top, layer, *_ in ([*module.split("."), None] for module in modules):
                if top == "ctxdet":
                    yield layer


def test_imports_point_one_way():
    upwards = []
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        allowed = LAYERS[LAYERS.index(own) :] + ([None] if own == "cli" else [])
        upwards += [(path.name, layer) for layer in imported_layers(path) if layer not in allowed]
    assert upwards == []
