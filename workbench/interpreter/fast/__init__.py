"""Optional fast paths. Each gives the plain path's results and faults."""
