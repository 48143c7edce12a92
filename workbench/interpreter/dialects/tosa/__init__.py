"""TOSA 1.0's integer and floating-point profiles, as the specification's pseudocode gives them.

Where that says REQUIRE of a value, an element that breaks it is poison. A zero divisor and an index
that is out of range are faults, as they are in every lowering.
"""
