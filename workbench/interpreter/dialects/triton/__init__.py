"""Triton's dialects: tt, ttg, ttng and amdg.

A program is one thread of the interpreter, and holds whole tensors, so layouts change no value.
A pointer is an address, and a tensor of pointers is an array of them.
"""
