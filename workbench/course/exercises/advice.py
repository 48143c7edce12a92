"""MLIR's messages as a learner needs them: the usual cause, and no advice on other compilers."""

import re

# An exercise has one release of MLIR, and takes no opt=.
_ON_OTHER_COMPILERS = re.compile(
    r"\s*(The syntax may be that of another release|XeGPU's rules change|If it is from a newer)"
    r".*|, or from another release(?=\.)"
)
_USUAL_CAUSES = {
    r"expected SSA operand": (
        "A value is needed here, and its name starts with %. To use a number, first make a "
        "value of it with arith.constant."
    ),
    r"redefinition of SSA value": "A value never changes, so give the new one a name of its own.",
    r"must be (signless-integer|floating-point)-like": (
        "Ops whose names end in i take integers, and those that end in f take floats."
    ),
    r"integer literal not valid for specified type\n.*vector<": (
        "A vector that has the number 8 in every element is written dense<8>."
    ),
    r"\n\s*#(?!\w).*\n\s*\^": "A comment starts with //.",
    r"\n\s*%%mlir": "Leave out the %%mlir line. It is for a cell that holds nothing but IR.",
    r"block with no terminator": (
        "The last op between the braces is missing. A function ends with return, as in "
        "`return %x : f32`, and a loop that carries a value ends with scf.yield."
    ),
    r"expected ':'": "An op ends with a colon and its type, as in `return %x : f32`.",
    r"'func\.return' op has \d+ operands": (
        "The function's first line must list the type of each value that it returns, after a ->."
    ),
    r"'vector\.broadcast' expected 'to'": (
        "The mistake is at the end of the line before. A broadcast names the type that it takes "
        "and the type that it gives, as in `: i32 to vector<2xi32>`."
    ),
    r"expected number of loops to tile|defines \d+ results but was provided": (
        "Tiling gives one handle for the tile, and one for each size that is not 0. For three "
        "such sizes, write %tile, %loops:3, and list four handles after the arrow."
    ),
    r"uses a handle invalidated": (
        "An earlier step replaced the op that this handle pointed to. Use the handle that the "
        "earlier step gave, such as %tile."
    ),
    r"Attempted to vectorize, but failed": (
        "Either choose tile sizes that divide the loops, or give vector_sizes with the size of a "
        "full tile along each loop."
    ),
    r"no pass named bufferize\b": (
        'bufferize is a Python variable, so it takes no quotes: [bufferize, "another-pass"].'
    ),
    r"pipeline cannot be read": "Passes need commas between them.",
    r"\{parent\}": "Python fills in {parent} only if an f stands before the opening quote.",
}


def for_a_learner(message: str) -> str:
    message = _ON_OTHER_COMPILERS.sub("", message)
    causes = (cause for pattern, cause in _USUAL_CAUSES.items() if re.search(pattern, message))
    return f"{message}\n{next(causes, '')}".rstrip()
