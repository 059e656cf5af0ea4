"""Look up an expression such as `self.config["rate"]` without running any of the reader's code."""

import ast
import collections
import inspect
from types import FrameType, MemberDescriptorType
from typing import Any

MISSING: Any = object()
Step = tuple[str, Any]  # (".", "name") or ("[", key)
_FIELDS = (MemberDescriptorType, type(collections.namedtuple("Pair", "first").first))  # type: ignore[attr-defined]


def chain(node: ast.AST) -> tuple[str, list[Step]] | None:
    """Split an expression into a variable and the steps from it, if it is as simple as that."""
    steps: list[Step] = []
    while not isinstance(node, ast.Name):
        match node:
            case ast.Attribute(inner, name):
                steps.insert(0, (".", name))
            case ast.Subscript(inner, ast.Constant(key)):
                steps.insert(0, ("[", key))
            case _:
                return None
        node = inner
    return node.id, steps


def variable(frame: FrameType, name: str) -> Any:
    code = frame.f_code
    local = name in code.co_varnames + code.co_cellvars + code.co_freevars
    return (frame.f_locals if local else frame.f_globals).get(name, MISSING)


def follow(value: Any, steps: list[Step]) -> tuple[Any, int]:
    """Take as many steps as are plain look-ups. Return the value reached, and how many that is."""
    for taken, (kind, key) in enumerate(steps):
        if kind == ".":
            found = inspect.getattr_static(value, key, MISSING)
            if isinstance(found, _FIELDS):
                found = getattr(value, key, MISSING)
            elif hasattr(type(found), "__get__") and found is getattr(type(value), key, None):
                found = MISSING  # A method or a property.
        elif isinstance(value, dict):
            found = dict.get(value, key, MISSING)
        else:
            listed = type(value) in (list, tuple) and isinstance(key, int) and key < len(value)
            found = value[key] if listed else MISSING
        if found is MISSING:
            return value, taken
        value = found
    return value, len(steps)


def evaluate(node: ast.AST, frame: FrameType) -> Any:
    if (parts := chain(node)) is None:
        return MISSING
    value, taken = follow(variable(frame, parts[0]), parts[1])
    return value if taken == len(parts[1]) else MISSING


def fields(value: Any) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return {}
