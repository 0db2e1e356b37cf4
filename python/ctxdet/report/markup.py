"""Pieces of HTML. All text is escaped on its way in."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape


def element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(text)}</{tag}>"


def bullets(items: Iterable[str]) -> str:
    return f"<ul>{''.join(element('li', item) for item in items)}</ul>"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], attributes: str = "") -> str:
    head = "".join(element("th", cell) for cell in header)
    body = "".join(f"<tr>{''.join(element('td', cell) for cell in row)}</tr>" for row in rows)
    return (
        f'<div class="scrolls"><table {attributes}><thead><tr>{head}</tr></thead>'
        f"<tbody>{body}</tbody></table></div>"
    )


def image(buffer: io.BytesIO, kind: str, text: str) -> str:
    data = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{escape(text)}" src="data:image/{kind};base64,{data}">'
