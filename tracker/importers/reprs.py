"""Parses the arguments of a printed dataclass, without evaluating anything."""

import ast
import re
from typing import Any

_FIELD = re.compile(r"\s*+(\w{1,200})=")
_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|[][(){},'"]""")
_INTEGER = re.compile(r"-?[0-9]{1,30}")
_FLOAT = re.compile(r"-?[0-9]++\.?[0-9]*+(?:e[-+]?[0-9]++)?")
_CONSTANTS = {"None": None, "True": True, "False": False}
_MAX_TOKENS = 20_000
# A syntax tree takes hundreds of times the memory of its text, unless that is one string.
_MAX_LITERAL_CHARS = 2**18


def parse_fields(text: str, start: int) -> tuple[dict[str, Any], int] | None:
    """From just after the opening bracket: the fields and where they end, or None if they are not whole."""
    fields: dict[str, Any] = {}
    field = _FIELD.match(text, start)
    depth = 0
    for _, token in zip(range(_MAX_TOKENS), _TOKEN.finditer(text, start), strict=False):
        mark = token[0]
        if field is None or field[1] in fields or mark in ("'", '"'):
            return None
        if depth == 0 and mark in (",", ")"):
            fields[field[1]] = _value(text[field.end() : token.start()].strip())
            if mark == ")":
                return fields, token.end()
            field = _FIELD.match(text, token.end())
        elif len(mark) == 1:
            depth += (mark in "([{") - (mark in ")]}")
    return None


def _value(text: str) -> Any:
    """What is no literal, such as <class 'int'>, stays text."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    is_string = bool(_TOKEN.fullmatch(text))
    if is_string and "\\" not in text:
        return text[1:-1]
    try:
        return _as_json(ast.literal_eval(text)) if is_string or len(text) < _MAX_LITERAL_CHARS else text
    except (ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError):
        return text


def _as_json(value: Any) -> Any:
    if isinstance(value, set):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, dict):
        return {_as_json(str(key)): _as_json(item) for key, item in value.items()}
    if value is None or isinstance(value, int | float):
        return value
    return str(value).encode(errors="backslashreplace").decode()  # JSON cannot hold a lone surrogate
