"""What the reader's source says about their intent: its names, its loops, where a value goes."""

import ast
import linecache
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from types import CodeType

from .places import Origin, Site

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_parents: dict[ast.AST, ast.AST] = {}


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


SHOWING = vocabulary("print pprint info debug warning warn log_message write plot hist scatter")
DATA = vocabulary(
    "batch batches minibatch loader dataloader dataset data ds x xs xb inputs image images img imgs"
    " example examples token tokens sentence sentences sequence sequences seq row rows obs state"
    " states particles positions walkers chains paths agents envs layer layers step steps epoch"
    " epochs doc docs documents text texts prompt prompts graph graphs request requests query"
    " queries molecule molecules clip clips chunk chunks record records corpus episode episodes"
)


@cache
def _nodes_by_line(file: str) -> dict[int, list[ast.expr | ast.stmt]]:
    """A file's nodes under the line on which each ends, outer ones first."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return {}
    lines: dict[int, list[ast.expr | ast.stmt]] = {}
    for node in ast.walk(tree):
        _parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
        if isinstance(node, ast.expr | ast.stmt):
            lines.setdefault(node.end_lineno or 0, []).append(node)
    return lines


def nodes_on(file: str, line: int) -> list[ast.expr | ast.stmt]:
    return _nodes_by_line(file).get(line, [])


@cache
def node_at(site: Site) -> ast.AST:
    """The expression that is being evaluated at a site, or a `pass` if its source is missing."""
    line, last, column, end = site.span
    ending = [node for node in nodes_on(site.file, last or 0) if node.end_col_offset == end]
    exact = [node for node in ending if (node.lineno, node.col_offset) == (line, column)]
    return (exact or ending or [ast.Pass(lineno=site.line, end_lineno=site.line)])[-1]


def parent(node: ast.AST) -> ast.AST | None:
    return _parents.get(node)


def outwards(node: ast.AST) -> Iterator[ast.AST]:
    """A node and those around it, up to and including its function or module."""
    yield node
    while node in _parents:
        yield (node := _parents[node])
        if isinstance(node, FUNCTIONS):
            return


def scope(node: ast.AST) -> ast.AST:
    return list(outwards(node))[-1]


def statement(node: ast.AST) -> ast.AST:
    while not isinstance(node, ast.stmt) and node in _parents:
        node = _parents[node]
    return node


def header(node: ast.AST) -> list[ast.AST]:
    """The nodes of a statement, less those of any block under it."""
    parts = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt)]
    return [inner for part in parts for inner in ast.walk(part)]


def start(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def callee(node: ast.AST | None) -> str:
    """The last name of the function that a node calls: `mean` for `jnp.mean(x)`."""
    if not isinstance(node, ast.Call):
        return ""
    return getattr(node.func, "attr", "") or getattr(node.func, "id", "") or callee(node.func)


def words(nodes: Iterable[ast.AST]) -> set[str]:
    """The identifiers in some nodes, whole and in parts: `y_pred`, `y` and `pred`."""
    fields = ("id", "attr", "arg", "name")
    names = {name for node in nodes for field in fields if (name := getattr(node, field, None))}
    parts = {part for name in names for part in re.findall("[A-Z]?[a-z]+|[A-Z]+", name)}
    return {word.lower() for word in names | parts}


@cache
def words_at(site: Site) -> set[str]:
    """The words of a site's statement, and of its function's name."""
    node = statement(node_at(site))
    return words([*header(node), scope(node)])


@cache
def words_in(file: str) -> set[str]:
    """Every word of a file, with those in its comments."""
    return set(re.findall("[a-z]+", "".join(linecache.getlines(file)).lower()))


@cache
def mentions(within: ast.AST, name: str) -> list[ast.Name | ast.Attribute]:
    """Where a variable, such as `x` or `self.x`, is read or assigned, in the order of the text."""
    last = name.rpartition(".")[2]
    found = [n for n in ast.walk(within) if isinstance(n, ast.Name | ast.Attribute)]
    found = [n for n in found if getattr(n, "id", None) == last or getattr(n, "attr", None) == last]
    return sorted((n for n in found if ast.unparse(n) == name), key=start)


def is_store(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def later_reads(name: str, after: ast.AST) -> list[ast.AST]:
    """The reads that may see the value which the statement `after` gives to a variable."""
    every = mentions(scope(after), name)
    blocks = set(outwards(after))
    stores = (statement(node) for node in every if is_store(node) and start(node) > end(after))
    again = (s for s in stores if parent(s) in blocks and not isinstance(parent(s), ast.If))
    stop = min(map(end, again), default=(10**9, 0))
    loops = [loop for loop in loops_around(after) if end(loop) < stop]
    return [
        node
        for node in every
        if (not is_store(node) or isinstance(parent(node), ast.AugAssign))
        and (end(after) <= start(node) < stop or any(loop in outwards(node) for loop in loops))
    ]


def assignment(name: ast.Name) -> ast.AST | None:
    """The statement that last assigned a variable before this use, in the same function."""
    here = scope(name)
    stores = [statement(n) for n in mentions(here, name.id) if is_store(n) and scope(n) is here]
    return next((store for store in reversed(stores) if end(store) <= start(name)), None)


def made_from(node: ast.AST) -> list[ast.AST]:
    """The parts of an expression, and of the statements that assigned its variables."""
    parts = list(ast.walk(node))
    made = (assignment(part) for part in parts if isinstance(part, ast.Name))
    return parts + [part for statement in made if statement for part in header(statement)]


@cache
def reach(node: ast.AST) -> set[ast.AST]:
    """The expressions and statements in its function that a node's value flows into."""
    found: set[ast.AST] = set()
    waiting = [node]
    while waiting:
        step = waiting.pop()
        if step in found:
            continue
        found.add(step)
        above = parent(step)
        if isinstance(step, ast.stmt):
            waiting += [read for name in _filled(step) for read in later_reads(name, step)]
        elif target := _own_target(step):
            waiting += later_reads(ast.unparse(target), statement(step))
        elif above and getattr(above, "attr", "") not in ("shape", "dtype", "ndim", "size"):
            waiting.append(above)
    return found


def _own_target(node: ast.AST) -> ast.AST | None:
    """`b`, for the `y` in `a, b = x, y`."""
    match parent(statement_value := parent(node) or node):
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values) as value):
            return dict(zip(values, targets)).get(node) if value is statement_value else None  # type: ignore[call-overload]
    return None


def _filled(node: ast.stmt) -> list[str]:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(container, "append" | "extend" | "update"))):
            return [ast.unparse(container)]
    stores = (part for part in header(node) if is_store(part))
    return [ast.unparse(n.value if isinstance(n, ast.Subscript) else n) for n in stores]


def shapes_result(node: ast.AST) -> bool:
    """Whether a value can affect what its function returns, and is not merely printed or kept."""
    kinds = (ast.Return, ast.Lambda, ast.If, ast.While, ast.For, ast.Yield, ast.Match)
    changes = (ast.Attribute, ast.Subscript)
    return any(
        isinstance(step, kinds)
        or (isinstance(step, ast.Expr) and callee(step.value) == "update")
        or (isinstance(step, ast.Assign) and isinstance(step.targets[0], changes))
        for step in reach(node)
    )


def loops_around(node: ast.AST) -> list[ast.AST]:
    """The loops in its function that repeat a node, innermost first."""
    around = list(outwards(node))
    loops = [loop for loop in around[1:] if isinstance(loop, (ast.For, ast.While, *COMPREHENSIONS))]
    return [loop for loop in loops if getattr(_head(loop), "iter", None) not in around]


def loops_of(origin: Origin) -> dict[ast.AST, int]:
    """The reader's loops on a stack, innermost first, each with the index of its site."""
    loops: dict[ast.AST, int] = {}
    for depth, site in enumerate(origin.sites):
        for loop in loops_around(node_at(site)):
            loops.setdefault(loop, depth)
    return loops


def _head(loop: ast.AST) -> ast.AST:
    return loop.generators[0] if isinstance(loop, COMPREHENSIONS) else loop


def loop_words(loop: ast.AST) -> set[str]:
    return words(header(_head(loop)))


@cache
def carries_state(loop: ast.AST) -> bool:
    """Whether one turn of a loop reads a variable that the turn before has assigned."""
    if not isinstance(loop, ast.For | ast.While):
        return False
    own = {ast.unparse(node) for node in header(loop) if is_store(node)}
    for name in {ast.unparse(node) for node in ast.walk(loop) if is_store(node)} - own:
        if every := mentions(loop, name):
            first = statement(every[0])
            reads = (node for node in every if statement(node) is first and not is_store(node))
            if isinstance(first, ast.AugAssign) or any(reads):
                return True
    return False


@cache
def is_sweep(loop: ast.AST) -> bool:
    """Whether a loop tries several settings, as against taking steps or going through data."""
    head = _head(loop)
    if not isinstance(head, ast.For | ast.comprehension):
        return False
    if words(ast.walk(head.target)) & vocabulary("seed trial repeat rep run fold restart attempt"):
        return True
    if callee(head.iter) in ("range", "trange", "count") or "range" in loop_words(loop):
        return False
    if any(isinstance(node, ast.Tuple | ast.List) for node in ast.walk(head.iter)):
        return not carries_state(loop)
    settings = vocabulary("lr lrs rate rates size scale scales config configs name")
    if loop_words(loop) & DATA and not loop_words(loop) & settings:
        return False
    return callee(head.iter) != "zip" and not carries_state(loop)


def is_numpy(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).startswith(
        ("np.", "numpy.", "onp.")
    )


def runs_in(node: ast.AST, code: CodeType) -> bool:
    """Whether a node on a running line belongs to this code, and not to a lambda beside it."""
    name = getattr(within := scope(node), "name", "<lambda>")
    comprehension = code.co_name in ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
    if comprehension or code.co_name == "<lambda>":  # There may be several on the line.
        starts = {(line, column) for line, _, column, _ in code.co_positions()}
        return not isinstance(within, ast.Module) and start(node) in starts
    return name == code.co_name


@cache
def home_of(name: str, node: ast.AST) -> ast.AST:
    """The function around a closure whose variable this is."""
    home = scope(node)
    while isinstance(home, FUNCTIONS):
        stored = any(is_store(n) and scope(n) is home for n in mentions(home, name))
        if stored or any(getattr(n, "arg", None) == name for n in ast.walk(home.args)):
            break
        home = scope(home)
    return home


@cache
def is_rebound(name: str, function: ast.AST) -> bool:
    """Whether a function's variable can be given a second value."""
    stores = [node for node in mentions(function, name) if is_store(node)]
    given = any(
        getattr(n, "arg", None) == name for n in ast.walk(getattr(function, "args", function))
    )
    return len(stores) + given > 1 or any(map(loops_around, stores))
