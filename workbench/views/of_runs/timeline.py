"""A workgroup's accesses in order, one track for each buffer: to scrub, or as a still grid."""

import numpy as np

from workbench.traffic.traffic import Traffic, place_of
from workbench.views.blocks import ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.wording import counted

_MOST_TRACKS = 10


class Timeline(ViewBlock):
    front = "timeline"

    def __init__(self, traffic: Traffic, index: int) -> None:
        accesses, buffers = traffic.accesses, traffic.buffers
        self.name, self.value = "access", index
        self.caption = f"{index} of 0–{len(accesses) - 1}"
        if traffic.barriers:
            self.caption += f", after {counted(accesses[index].epoch, 'barrier')}"
        self.tracks = list(map(place_of, buffers))
        if len(buffers) > _MOST_TRACKS:
            self.tracks[_MOST_TRACKS - 1 :] = [f"{len(buffers) - _MOST_TRACKS + 1} others"]
        tracks = {buffer: min(at, _MOST_TRACKS - 1) for at, buffer in enumerate(buffers)}
        self.rows = np.array([tracks[access.buffer] for access in accesses], np.uint8)
        self.writes = np.array([access.kind != "read" for access in accesses], np.uint8)
        self.lines = np.array([access.line for access in accesses], np.int32)
        self.barriers = np.array(traffic.barriers, np.int32)

    def grid(self) -> Grid:
        times = np.arange(len(self.rows))
        is_used = self.rows == np.arange(len(self.tracks))[:, None]
        marks = [Mark(is_used & (times == self.value), "the access below")]
        if self.barriers.size:
            marks.append(Mark(is_used & np.isin(times, self.barriers), "after a barrier", "dot"))
        return Grid(
            np.where(is_used, self.writes.astype(np.int8), -1),
            f"Loads and stores of {', '.join(self.tracks)}",
            ["buffer", "access"],
            scale="categories",
            names=["L", "S"],
            marks=marks,
        )
