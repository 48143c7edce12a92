"""Pipelines, their stages, the origin of each op, and the rewrites inside a pass."""
