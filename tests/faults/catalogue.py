from tests.faults import failovers, faults

FAULTS = {fault.name: fault for fault in (*faults.SINGLE, *faults.PAIRS, *failovers.FAILOVERS)}
