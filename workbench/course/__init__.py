"""The course: a learner's copy of the lessons, and their exercises."""

from workbench.course.copying import copy_course

__all__ = ["copy_course"]
