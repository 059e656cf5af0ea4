"""A vector of shape (n,) that meets a column of shape (n, 1), and makes a square by accident."""

import ast
from collections.abc import Iterator
from typing import Any

from .. import events, source
from ..events import Locate
from ..internals import names
from ..places import Origin
from ..source import vocabulary
from .base import Check

REDUCTIONS = vocabulary("mean sum average norm median nanmean nansum std var count_nonzero")
GUESSES = vocabulary("pred preds prediction predictions predict predicted logits hat model apply")
TRUTHS = vocabulary("y ys yb target targets label labels true truth")
LOSSES = vocabulary(
    "loss losses error errors err residual residuals mse mae rmse accuracy acc metric nll"
    " likelihood advantage advantages td correct"
)
NOISE = vocabulary("noise normal randn standard_normal")
RESHAPING = vocabulary("take_along_axis dot matmul einsum vmap")
SQUARES = vocabulary("pairwise pair pairs outer kernel gram grid table matrix contrastive")


class Broadcasts(Check):
    subject = "square broadcasts"

    def prepare(self) -> None:
        self._seen: set[Any] = set()

    @events.operation.listener
    def operation(self, name: str, inputs: list[Any], locate: Locate) -> None:
        if name not in names.ELEMENTWISE:
            return
        shapes: list[Any] = [getattr(value, "shape", ()) for value in inputs]
        for flat in shapes:
            is_vector = len(flat) == 1 and isinstance(flat[0], int)  # An export's may be a symbol.
            if is_vector and flat[0] > 1 and (column := (*flat, 1)) in shapes:
                origin = locate()
                if origin.is_plain and origin.sites not in self._seen:
                    self._seen.add(origin.sites)
                    self._judge(origin, flat, shapes.index(column))

    def _judge(self, origin: Origin, flat: tuple[int, ...], position: int) -> None:
        node = source.node_at(origin.site)
        operands = _operands(node)
        column = operands[position] if position < len(operands) else node
        if origin.library.startswith("optax/losses") or (
            not origin.library and _is_accident(origin, operands, column)
        ):
            evidence = f"shapes {flat} and {(*flat, 1)} were broadcast to {flat * 2}"
            is_target = source.words(ast.walk(column)) & TRUTHS
            fault = (flat, ast.unparse(column)) if is_target else None
            self.flag("accidental-broadcast", origin.sites, evidence, fault)


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left, _, right) | ast.AugAssign(left, _, right):
            return [left, right]
        case ast.Compare(left, _, others):
            return [left, *others]
    return list(getattr(node, "args", []))


def _is_accident(origin: Origin, operands: list[ast.expr], column: ast.AST) -> bool:
    node, words = source.node_at(origin.site), source.words_at(origin.site)
    reductions = [step for step in source.reach(node) if source.callee(step) in REDUCTIONS]
    first = min(reductions, key=source.end, default=None)
    whole = first is not None and not _has_axis(first)
    sides = [source.words(ast.walk(operand)) for operand in operands]
    if words & SQUARES or _joins_a_product(node):
        return False
    noisy = isinstance(getattr(node, "op", None), ast.Add) and set().union(*sides) & NOISE
    if noisy and not any(map(_adds_axis, ast.walk(node))) and _assigned(node) & TRUTHS:
        return True  # Made-up targets, with noise of the wrong shape.
    if len(sides) == 2 and whole and not isinstance(getattr(node, "op", None), ast.Mult):
        guess, truth = sorted(sides, key=lambda side: not side & GUESSES)
        if guess & GUESSES and truth & TRUTHS and not truth & GUESSES:
            return True  # Every prediction against every target is never what was meant.
    if _gains_axis(column, origin, 0):
        return False
    return whole or (first is None and bool(words & (LOSSES | GUESSES))) or bool(words & LOSSES)


def _assigned(node: ast.AST) -> set[str]:
    return source.words(filter(source.is_store, source.header(source.statement(node))))


def _joins_a_product(node: ast.AST) -> bool:
    """Whether the square is added to one that was surely meant, as in `a + b - 2 * x @ y.T`."""
    above = source.parent(node)
    beside = set(ast.walk(above)) - set(ast.walk(node)) if isinstance(above, ast.BinOp) else ()
    return any(getattr(part, "attr", "") == "T" for part in beside)


def _passed_through(node: ast.AST) -> Iterator[ast.AST]:
    """The parts of an expression whose shape it keeps. A model's output has a shape of its own."""
    yield node
    if isinstance(node, ast.Call):
        module = ast.unparse(node.func).partition(".")[0] in ("jnp", "np", "jax")
        if module and source.callee(node) not in RESHAPING:
            parts: list[ast.expr] = node.args
        else:
            parts = [] if module or isinstance(node.func, ast.Name) else [node.func]
    elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        parts = [node.right]
    else:
        parts = [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    for part in parts:
        yield from _passed_through(part)


def _has_axis(call: Any) -> bool:
    method = isinstance(call.func, ast.Attribute) and not ast.unparse(call.func.value).endswith(
        ("np", "numpy", "linalg")
    )
    return len(call.args) > (not method) or any(word.arg == "axis" for word in call.keywords)


def _gains_axis(node: ast.AST, origin: Origin, depth: int, hops: int = 3) -> bool:
    """Whether the reader made this column on purpose, here or just before."""
    if any(map(_adds_axis, _passed_through(node))):
        return True
    for name in (n for n in _passed_through(node) if isinstance(n, ast.Name) and hops):
        if source.words([name]) & (TRUTHS | GUESSES) and source.words_at(origin.site) & LOSSES:
            continue  # Targets are often stored as a column, and then forgotten.
        if made := source.assignment(name):
            if _gains_axis(getattr(made, "value", None) or name, origin, depth, hops - 1):
                return True
        elif depth + 1 < len(origin.sites) and _gains_axis(
            source.node_at(origin.sites[depth + 1]), origin, depth + 1, 0
        ):
            return True
    return False


def _adds_axis(node: ast.AST) -> bool:
    if isinstance(node, ast.Subscript):
        return ast.unparse(node.slice).rstrip(")").endswith(("None", "newaxis"))
    reshapes = source.callee(node) == "reshape" and ast.unparse(node).rstrip(")").endswith(", 1")
    return reshapes or source.callee(node) == "expand_dims"
