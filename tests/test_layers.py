import ast
from pathlib import Path

import ctxdet

LAYERS = [
    *(
        "__main__",
        "cli",
        "demo",
        "report",
        "io",
        "adapters",
        "scenes",
        "rescore",
        "localize",
        "learn",
    ),
    *(
        "evaluation",
        "features",
        "model",
        "store",
        "search",
        "groups",
        "dataset",
        "detections",
        "conventions",
        "images",
        "boxes",
    ),
    *("parallel", "outputs", "files", "tables", "arrays", "errors", "_core"),
]


def test_imports_point_one_way():
    package, upwards = Path(ctxdet.__file__).parent, []
    for path in set(package.rglob("*.py")) - {package / "__init__.py"}:
        own = LAYERS.index(path.relative_to(package).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ctxdet"):
                names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                upwards += [(path.name, name) for name in names if LAYERS.index(name) < own]
    assert upwards == []
