"""StableHLO and CHLO, as the specification has them.

Where it leaves a result to the implementation, as for division by zero, these give what XLA does.
Only elementwise ops ever see leading axes: see `regions.scalar_function`.
"""
