"""Compiles hot loops to WebAssembly, which wasmtime runs in a sandbox.

A rule writes only the ordinary case of an op, behind guards. When a guard fails, or when an op has
no rule, the compiled code hands that one op over to its plain meaning and then goes on. So every
fault is found and worded by the plain meaning.

The sandbox has two memories. Each element in the first has a *note* at the same address in the
second, which is 0 if the element is defined; see `memory/causes.py`.
"""
