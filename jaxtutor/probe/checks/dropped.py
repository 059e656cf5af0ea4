"""An `.at[...]` update whose result is never used."""

import ast
from types import FrameType

from .. import events, source
from ..owners import READER, owner
from ..places import Site, in_notebook, is_cell, site_at
from .base import Check


class DroppedUpdates(Check):
    subject = "dropped updates"
    needs = ("updates",)

    def prepare(self) -> None:
        self._seen: set[Site | tuple[Site, Site]] = set()

    @events.updated.listener
    def updated(self, frame: FrameType) -> None:
        if owner(frame.f_code.co_filename) != READER:
            return
        if (site := site_at(frame.f_code, frame.f_lasti)) not in self._seen:
            self._seen.add(site)
            is_script = frame.f_globals.get("__name__") == "__main__" and not is_cell(site.file)
            if evidence := _fate(source.node_at(site), site, is_script):
                self.flag("at-result-discarded", (site,), evidence)
        if (back := frame.f_back) is None or owner(back.f_code.co_filename) != READER:
            return
        if (site, outer := site_at(back.f_code, back.f_lasti)) not in self._seen:
            self._seen.add((site, outer))
            if _is_returned_in_vain(source.node_at(site), outer):
                evidence = f"`{frame.f_code.co_name}` returns the array that it updates on "
                evidence += f"{site.seen_from(outer)}, and this call throws it away"
                self.flag("at-result-discarded", (outer,), evidence)


def _is_returned_in_vain(update: ast.AST, caller: Site) -> bool:
    """Whether a function does nothing but return an update, to a caller that ignores it."""
    call = source.node_at(caller)
    line = source.parent(call)
    if not isinstance(line, ast.Expr) or _is_displayed(line, caller):
        return False
    acts = any(
        (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
        or (isinstance(node, ast.Attribute | ast.Subscript) and source.is_store(node))
        or isinstance(node, ast.Global | ast.Nonlocal)
        for node in ast.walk(source.scope(update))
    )
    tried = any(isinstance(node, ast.Try | ast.With) for node in source.outwards(call))
    timed = source.words(ast.walk(source.parent(line) or line)) & {"time", "perf_counter"}
    returned = any(isinstance(step, ast.Return) for step in source.reach(update))
    given = (ast.unparse(argument) for argument in getattr(call, "args", ()))
    used = any(source.later_reads(name, line) for name in given)
    return returned and used and not (acts or tried or timed)


def _fate(update: ast.AST, site: Site, is_script: bool) -> str:
    """How the new array is lost, if it is."""
    match update:
        case ast.Call(ast.Attribute(ast.Subscript(ast.Attribute(array, "at"), index))):
            name = ast.unparse(array)
        case _:
            return ""
    holder = source.parent(update)
    if isinstance(holder, ast.ListComp | ast.IfExp):
        holder = source.parent(holder)
    match holder:
        case ast.Expr() if not _is_displayed(holder, site):
            return f"the updated array is thrown away, and `{name}` stays as it was"
        case ast.Assign([ast.Name(target)]) if not target.startswith("_"):
            forgotten = is_script and holder.value is update and source.later_reads(name, holder)
            if _is_never_read(target, holder, bool(forgotten)) or _is_replaced(target, holder):
                return (
                    f"the updated array is assigned to `{target}`, which is never read afterwards"
                )
            if _is_overwritten(target, name, index, holder):
                return f"each turn of the loop starts again from `{name}`, so only the last is kept"
    return ""


def _is_displayed(statement: ast.Expr, site: Site) -> bool:
    """Whether this is the last expression in a notebook's cell."""
    block = getattr(source.parent(statement), "body", [])
    if statement not in block:
        return False
    following = block[block.index(statement) + 1 :]
    if (cell := in_notebook(site.file, statement.lineno)[0]) is None:
        return is_cell(site.file) and not following
    ends = not following or in_notebook(site.file, following[0].lineno)[0] != cell
    return ends and isinstance(source.parent(statement), ast.Module)


def _is_replaced(name: str, statement: ast.Assign) -> bool:
    """Whether the next statement assigns another update to the variable, without reading it."""
    block = getattr(source.parent(statement), "body", [])
    match block[block.index(statement) + 1 :] if statement in block else []:
        case [ast.Assign([ast.Name(target)], ast.Call(ast.Attribute(ast.Subscript())) as new), *_]:
            return target == name and not source.mentions(new, name)
    return False


def _is_never_read(name: str, statement: ast.Assign, even_global: bool) -> bool:
    scope = source.scope(statement)
    if any(name in getattr(node, "names", ()) for node in ast.walk(scope)):  # global or nonlocal
        return False
    reads = [node for node in source.mentions(scope, name) if not source.is_store(node)]
    loops = source.loops_around(statement)
    if loops and name == getattr(getattr(loops[0], "target", None), "id", None):
        inside = [node for node in reads if loops[0] in source.outwards(node)]
        return all(source.start(node) < source.end(statement) for node in inside)
    elsewhere = any(source.scope(node) is not scope for node in reads)
    if isinstance(scope, ast.Module):  # Another cell, or another module, may read it.
        return even_global and not reads and not source.words(ast.walk(scope)) & {"time", "timeit"}
    if elsewhere:
        return False
    return not any(source.start(node) > source.end(statement) for node in reads) and not (
        loops and reads
    )


def _is_overwritten(target: str, array: str, index: ast.AST, statement: ast.Assign) -> bool:
    loop = next(iter(source.loops_around(statement)), None)
    if not isinstance(loop, ast.For) or target == array or not array.isidentifier():
        return False
    moves = source.words(ast.walk(loop.target)) & source.words(ast.walk(index))
    unused = all(map(source.is_store, source.mentions(loop, target)))
    leaves = any(isinstance(node, ast.Break) for node in ast.walk(loop))
    fresh = any(map(source.is_store, source.mentions(loop, array)))
    return bool(moves) and unused and not (leaves or fresh)
