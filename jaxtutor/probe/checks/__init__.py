"""One module for each kind of fault."""

from .broadcasts import Broadcasts
from .dropped import DroppedUpdates
from .frozen import FrozenValues
from .indices import Indices
from .keys import Keys
from .nans import Nans
from .precision import Precision
from .recompiles import Recompiles
from .size import ProgramSize
from .stale import StaleValues
from .timers import Timers
from .waits import Waits

# Worst first: wrong results, then wrong measurements, then lost time.
ALL = (
    Nans,
    Indices,
    Broadcasts,
    DroppedUpdates,
    StaleValues,
    Keys,
    FrozenValues,
    Precision,
    Timers,
    Recompiles,
    ProgramSize,
    Waits,
)
