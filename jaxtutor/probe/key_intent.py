"""Tell a key that is used again by mistake from one that is used again on purpose.

An evaluation, a benchmark, a sweep over settings and a test of repeatability all want the same
numbers twice. They are recognised by their names, their loops, and where their results go.
"""

import ast
from typing import Any

from . import key_alignment, source
from .internals.names import JACOBIAN, LOOPS, TREE_MAP, VMAP
from .places import Origin, Site, line_name
from .source import callee, node_at, vocabulary

REPEATING = vocabulary(
    "same again replay repro reproduce reproducible repeatable common crn shared tied fixed frozen"
    " reference ref baseline antithetic expected finite fd numerical bench benchmark timeit timed"
    " timing warm warmup block_until_ready"
)
JUDGING = vocabulary(
    "eval evaluate evaluation valid validate validation test val_loss val_key val_rng val_acc"
    " holdout heldout plot show preview visualize visualise monitor probe compare check verify"
    " projection proj fourier calibrate"
)
WANTING = REPEATING | JUDGING
EQUALITIES = vocabulary("allclose isclose array_equal array_equiv equal tree_equal")
EXPERIMENTS = vocabulary("run train fit simulate estimate price loss solve rollout experiment grad")
BUILDING = vocabulary("make data dataset generate init")
PLAIN = {"flax", "equinox", "optax", "tqdm"}  # Other libraries repeat keys for their own reasons.


def variable(site: Site) -> Any:
    """Identifies the key that a call was given, so that a third use is not a second finding."""
    node = node_at(site)
    names = [name for name in _arguments(node) if "key" in name or "rng" in name]
    return (source.scope(node), min(names)) if names else site


def is_given_key(call: ast.AST, among: set[ast.AST]) -> bool:
    """Whether one of these expressions is a key that is passed to a call."""
    given = [*getattr(call, "args", ()), *getattr(call, "keywords", ())]
    return any(n in among and source.words(ast.walk(n)) & {"key", "subkey", "rng"} for n in given)


def _arguments(node: ast.AST) -> set[str]:
    given = [*getattr(node, "args", ()), *getattr(node, "keywords", ())]
    parts = (part for argument in given for part in ast.walk(argument))
    found = (part for part in parts if isinstance(part, ast.Name | ast.Attribute))
    return {text for text in map(ast.unparse, found) if not text.startswith(("jax", "jnp", "nn"))}


def _names(sites: tuple[Site, ...]) -> set[str]:
    return set().union(*map(source.words_at, sites))


def mistaken_pair(
    first: Origin, second: Origin, related: bool, alike: bool
) -> tuple[Site, tuple[Site, ...]] | None:
    """Judge two uses from different stacks. Return the first's site, and the second's sites.

    They are `related` if they descend from one seeding, and `alike` unless only one is a split.
    """
    pairs = list(zip(reversed(first.sites), reversed(second.sites)))
    common = next((index for index, (a, b) in enumerate(pairs) if a is not b), None)
    if common is None or not (first.is_plain and second.is_plain):
        return None
    a, b = pairs[common]  # Where the two stacks part.
    own = first.sites[: len(first.sites) - common], second.sites[: len(second.sites) - common]
    one, two = node_at(a), node_at(b)
    names = _names(own[0] + own[1])
    if source.scope(one) is not source.scope(two) or one is two or names & REPEATING:
        return None
    if key_alignment.aligns_a_pair(first, second, one, two):
        return None
    if not alike and (_only_moves_on(one) or _only_moves_on(two)):
        return None
    if source.end(two) < source.start(one) and not set().union(*second.between) <= PLAIN:
        return None  # These are two calls of one function, with keys that a library has chosen.
    direct = len(own[0]) == len(own[1]) == 1
    by_library = bool(first.library or second.library)
    if by_library and not _arguments(one) & _arguments(two):
        return None
    meetings = _meetings(one, two, subtraction_compares=not direct)
    if not (related and alike) and (by_library or not direct):
        return None
    if not (related and alike) and (_is_shown(one) or _is_shown(two)):
        return None
    if not related and (ast.unparse(one) != ast.unparse(two) or "combined" not in meetings):
        return None  # A seed that is written out again begins a new experiment.
    if direct and not (by_library and a.code is b.code and _is_experiment(two)):
        mistaken = "combined" in meetings or "compared" not in meetings
        return (a, second.sites) if mistaken else None
    if callee(one) == callee(two) and (_is_differenced(one) or _is_differenced(two)):
        return None
    building = source.words(ast.walk(_function(two))) & BUILDING
    if "compared" in meetings or "combined" not in meetings or (names & JUDGING and not building):
        return None
    if first.site is not second.site:
        return None if _is_experiment(one) and _is_experiment(two) else (first.site, second.sites)
    # One function was called twice, so the fault is in the second call.
    mistaken = callee(one) == callee(two) and not _is_experiment(two)
    return (a, second.sites[len(own[1]) - 1 :]) if mistaken else None


def _is_differenced(call: ast.AST) -> bool:
    """Whether this call and another of its function are subtracted, as in a finite difference."""
    for node in ast.walk(source.scope(call)):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub):
            left, right = (
                {part for part in _made_from(side) if callee(part) == callee(call)}
                for side in (node.left, node.right)
            )
            if left - right and right - left and call in left | right:
                return True
    return False


def _made_from(node: ast.AST) -> list[ast.AST]:
    return [inner for part in source.made_from(node) for inner in source.made_from(part)]


def _only_moves_on(call: ast.AST) -> bool:
    """Whether a split does no more than replace its key, as in `(key,) = split(key, 1)`."""
    stores = filter(source.is_store, source.header(source.statement(call)))
    kept = {ast.unparse(n) for n in stores if isinstance(n, ast.Name | ast.Attribute)} - {"_"}
    return callee(call) == "split" and len(kept) == 1 and kept <= _arguments(call)


def _is_shown(node: ast.AST) -> bool:
    around = source.outwards(node)
    return any(callee(n) in source.SHOWING or isinstance(n, ast.JoinedStr) for n in around)


def _is_experiment(node: ast.AST) -> bool:
    return bool(source.words(ast.walk(_function(node))) & (EXPERIMENTS | {"apply"}))


def _meetings(one: ast.AST, two: ast.AST, subtraction_compares: bool) -> set[str]:
    """What is done where the results of two calls first come together."""
    first, second = source.reach(one), source.reach(two)
    if two in first:
        return {"combined"}
    both, kinds = first & second, set()
    for node in both:
        if isinstance(node, ast.Name) or not both.isdisjoint(ast.iter_child_nodes(node)):
            continue
        operator = getattr(node, "op", None) or getattr(node, "ops", [None])[0]
        around = list(source.outwards(node))
        if (
            callee(node) in EQUALITIES
            or isinstance(operator, ast.Eq | ast.NotEq)
            or (isinstance(operator, ast.Sub) and subtraction_compares)
            or any(isinstance(n, ast.Assert) or "assert" in callee(n) for n in around)
            or any(source.words([part]) & EQUALITIES for part in getattr(node, "args", ()))
        ):
            kinds.add("compared")
        elif not _is_shown(node):
            kinds.add("combined")
    return kinds


def mistaken_repeat(origin: Origin, run: int, count: int, looped: bool) -> tuple[Any, str] | None:
    """Judge a key that one stack has drawn from `count` times, the last `run` of them in a row.

    Return what repeats it, and words for that. `looped` says that it is inside a compiled loop.
    """
    if not origin.is_plain:
        return None
    loops = source.loops_of(origin)
    for depth, site in enumerate(origin.sites):
        through, node = origin.through[depth], node_at(site)
        above = source.words(_function(node_at(s)) for s in origin.sites[depth + 1 : depth + 2])
        if _wants_the_same(source.words_at(site)) or _wants_the_same(above):
            return None
        if not origin.between[depth] <= PLAIN or _is_compared(node):
            return None
        if run > 1 and depth and TREE_MAP in through:
            if key_alignment.selects(origin):
                return None
            return site, f"for each leaf of the tree on {site.seen_from(origin.site)}"
        if run > 1 and looped and through & LOOPS:
            if callee(node) == "map" and not source.words(ast.walk(node)) & source.DATA:
                return None
            return site, f"at each step of the loop on {site.seen_from(origin.site)}"
        for loop in (loop for loop in loops if loops[loop] == depth):
            sweeps = source.is_sweep(loop) and not _repeats_exactly(loop)
            if sweeps or _is_occasional(node, loop) or _is_timed(loop):
                return None
            if key_alignment.selects(origin) and key_alignment.is_over_fields(loop):
                return None
            # If other keys came in between, an inner loop moves on and an outer one starts again.
            inner = looped or loop is not next(iter(loops)) or TREE_MAP in origin.through[1]
            steps = source.carries_state(loop) or source.loop_words(loop) & {"epoch", "step"}
            if run >= (3 if depth else 2) or (count > 2 and inner and steps):
                line = line_name(site.file, source.start(loop)[0])
                name = "" if site.file == origin.site.file else " of the caller's file"
                return loop, f"in each turn of the loop on {line}{name}"
    return None


def _function(call: ast.AST) -> ast.AST:
    return getattr(call, "func", call)


def _wants_the_same(words: set[str]) -> bool:
    """Whether some code is an evaluation or the like. `train_and_evaluate` is not one."""
    mixed = (name for name in words if "train_and_" in name)
    return bool((words - {part for name in mixed for part in name.split("_")}) & WANTING)


def _is_compared(node: ast.AST) -> bool:
    """Whether a call is one side of a difference with another call of the same function."""
    above = source.parent(node)
    return (
        isinstance(above, ast.BinOp)
        and callee(above.left) == callee(above.right) != "normal"
        and isinstance(above.op, ast.Sub)
    )


def _repeats_exactly(loop: ast.AST) -> bool:
    """Whether a loop of trials changes nothing from one to the next, not even a key."""
    head: Any = getattr(loop, "generators", [loop])[0]
    if callee(head.iter) != "range" or not isinstance(head.target, ast.Name):
        return False
    for use in source.mentions(loop, head.target.id):
        if not (_is_shown(use) or any(map(source.is_store, source.outwards(use)))):
            return False
    return not source.words(ast.walk(loop)) & vocabulary("split fold_in next time rngs")


def _is_occasional(node: ast.AST, loop: ast.AST) -> bool:
    around = list(source.outwards(node))
    tests = (step.test for step in around[: around.index(loop)] if isinstance(step, ast.If))
    return any(" % " in ast.unparse(test) or " in " in ast.unparse(test) for test in tests)


def _is_timed(loop: ast.AST) -> bool:
    timing = source.words(ast.walk(loop)) & {"perf_counter", "block_until_ready"}
    return bool(timing) and not source.carries_state(loop)


def mistaken_batch(origin: Origin, keys: int) -> Site | None:
    """The `vmap` over examples inside which a draw has only one key, if there is one."""
    if not origin.is_plain or _names(origin.sites) & REPEATING:
        return None
    for site, through in zip(origin.sites, origin.through):
        if VMAP in through and JACOBIAN not in through:
            node = node_at(site)
            given = source.words(
                part for arg in getattr(node, "args", ()) for part in ast.walk(arg)
            )
            settings = vocabulary("lr lrs rates sigmas scales strikes temperatures thetas grid")
            over_examples = given & source.DATA or (keys > 1 and "keys" in given)
            last = next(iter(getattr(node, "args", [])[-1:]), None)
            if isinstance(last, ast.Name):
                last = getattr(source.assignment(last), "value", None)
            counted = callee(last) in ("arange", "ones", "zeros", "full", "tile")
            return site if (over_examples or counted) and not given & settings else None
    return None
