"""Hot loops that must run one iteration at a time, written out as plain Python.

Here an integer or a pointer is a Python `int`, and loops and branches are Python's own. A template
spells out only the plainly correct case of its op. Every other op, and every case that makes a
template raise, goes to the op's general meaning, so faults and poison have one home.
"""
