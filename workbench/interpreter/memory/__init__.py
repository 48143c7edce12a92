"""Allocations, checked accesses and races."""
