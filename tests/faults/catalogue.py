from tests.faults.failovers import FAILOVERS
from tests.faults.faults import PAIRS, SINGLE
from tests.faults.growing import GROWTH

FAULTS = {fault.name: fault for fault in (*SINGLE, *PAIRS, *FAILOVERS, *GROWTH)}
