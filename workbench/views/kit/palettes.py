"""Colours that people with any common colour blindness can tell apart."""

import numpy as np

STEPS = 64
BLANK = "#f1f3f5"
NOT_A_NUMBER = "#c9c9c9"

# Paul Tol's light scheme, made up to eleven: a prime, so that ids a power of two apart differ.
CATEGORIES = (
    *("#77aadd", "#ee8866", "#eedd88", "#44bb99", "#ffaabb", "#99ddff"),
    *("#bbcc33", "#ccbbee", "#aaaa00", "#ffcc99", "#b5b5b5"),
)


def _blend(*stops: str) -> tuple[str, ...]:
    channels = np.array([list(bytes.fromhex(stop[1:])) for stop in stops]).T
    positions = np.linspace(0, len(stops) - 1, STEPS)
    blended = [np.interp(positions, range(len(stops)), channel) for channel in channels]
    return tuple("#" + bytes(colour).hex() for colour in np.rint(blended).astype(np.uint8).T.copy())


# Cynthia Brewer's YlGnBu and a blue to orange scale: both vary steadily in lightness.
SEQUENTIAL = _blend("#ffffd9", "#edf8b1", "#c7e9b4", "#7fcdbb", "#41b6c4", "#1d91c0", "#225ea8")
DIVERGING = _blend("#2166ac", "#67a9cf", "#d1e5f0", "#f7f7f7", "#fee0b6", "#f1a340", "#b35806")


def ink_on(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return "#111111" if 0.299 * red + 0.587 * green + 0.114 * blue > 128 else "#ffffff"
