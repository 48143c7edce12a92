"""Runs other compilers' tools and reads their dumps."""
