"""Give NumPy what a compiler gives the others: pieces that fit the cache, on every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from jaxtutor.environment import core_count


def in_blocks(work: Callable[[slice], object], length: int, block: int) -> None:
    """Call `work` on slices that cover `range(length)`. Each core takes one stretch of them.

    Threads help because NumPy releases the interpreter's lock inside its loops.
    """
    starts, (pool, cores) = range(0, length, block), _threads()

    def stretch(core: int) -> None:
        for start in starts[core * len(starts) // cores : (core + 1) * len(starts) // cores]:
            work(slice(start, start + block))

    list(pool.map(stretch, range(cores)))


@cache
def _threads() -> tuple[ThreadPoolExecutor, int]:
    cores = core_count()
    return ThreadPoolExecutor(cores), cores
