"""Writing YAML, or changing a few values in it and leaving every other character as it was."""

import json
import math
from collections.abc import Mapping

import yaml

from ctxdet.io.folders import folded
from ctxdet.io.yolo.settings import parsable


def new_text(fields: Mapping[str, object]) -> str:
    return yaml.safe_dump(dict(fields), allow_unicode=True, sort_keys=False)


def with_values(text: str, values: Mapping[str, str | int]) -> str:
    """`text` with these top-level keys set."""
    for key, value in values.items():
        root, node = _find(text, key)
        if node is None:
            text = _appended(text, root, [f"{_scalar(key)}: {_scalar(value)}"])
        else:
            start, end = node.start_mark.index, node.end_mark.index
            gap = " " if start == end else ""  # an empty value starts right behind its colon
            text = f"{text[:start]}{gap}{_scalar(value)}{text[end:]}"
    return text


def with_items(text: str, key: str, items: Mapping[str, str]) -> str:
    """`text` with these items at the end of the map under `key`, or their values if a list."""
    if not items:
        return text
    _, node = _find(text, key)
    assert isinstance(node, yaml.CollectionNode), "the caller has read it"
    if isinstance(node, yaml.MappingNode):
        return _appended(text, node, [f"{name}: {_scalar(items[name])}" for name in items])
    dash = "" if node.flow_style else "- "
    return _appended(text, node, [dash + _scalar(value) for value in items.values()])


def _find(text: str, key: str) -> tuple[yaml.MappingNode, yaml.Node | None]:
    root = yaml.compose(parsable(text), yaml.BaseLoader)
    assert isinstance(root, yaml.MappingNode), "the caller has read it"
    nodes = [node for name, node in root.value if folded(str(name.value)) == key]
    return root, nodes[-1] if nodes else None


def _appended(text: str, collection: yaml.CollectionNode, items: list[str]) -> str:
    if not collection.value:  # [] or {}
        end = collection.end_mark.index - 1
        return f"{text[:end]}{', '.join(items)}{text[end:]}"
    end = _end_of(collection.value[-1])
    if collection.flow_style:
        return f"{text[:end]}, {', '.join(items)}{text[end:]}"
    newline = "\r\n" if "\r\n" in text else "\n"
    start = collection.start_mark.index
    first_line = text[text.rfind("\n", 0, start) + 1 : start].lstrip("\ufeff")
    indent = first_line if first_line.isspace() else ""
    # A block of text ends after its line break. Any other value may have a comment behind it.
    line_end = text.find(newline, len(text[:end].removesuffix(newline)))
    line_end = len(text) if line_end < 0 else line_end
    lines = "".join(f"{newline}{indent}{item}" for item in items)
    return f"{text[:line_end]}{lines}{text[line_end:]}"


def _end_of(item: yaml.Node | tuple[yaml.Node, yaml.Node]) -> int:
    node = item[1] if isinstance(item, tuple) else item
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end_of(node.value[-1])  # its own end lies past the comments that follow
    # An alias has the place of the value that it repeats.
    return max(node.end_mark.index, item[0].end_mark.index if isinstance(item, tuple) else 0)


def _scalar(value: str | int) -> str:
    """Plain if it reads back as it is, in a list too; else quoted."""
    listed = yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=math.inf)
    plain = listed.removesuffix("\n")[1:-1]
    return plain if plain.isprintable() else json.dumps(value)
