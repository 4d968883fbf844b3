"""Reads XML, but none that declares entities or is nested deeply."""

from typing import Any, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ...aliases import Pathish

_DEEPEST = 64


def read_xml(path: Pathish) -> Element:
    parser, builder, depth = expat.ParserCreate(), TreeBuilder(), 0

    def refuse(problem: str) -> NoReturn:
        raise ValueError(f"{path}, line {parser.CurrentLineNumber}: {problem}") from None

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > _DEEPEST:
            refuse("nested too deeply to be labels")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def entity(*_: Any) -> None:
        refuse("XML with entities is not read")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, entity
    parser.AttlistDeclHandler = lambda *_: refuse("XML with attribute declarations is not read")
    parser.buffer_text = True
    with open(path, "rb") as file:
        try:
            parser.ParseFile(file)
        except (expat.ExpatError, LookupError) as error:
            refuse(f"not valid XML, or cut short: {str(error).partition(':')[0]}")
    return builder.close()
