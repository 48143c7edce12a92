"""Small kernels whose memory accesses can be worked out by hand."""

import numpy as np

import workbench as wb


def scatter(offsets, mask=None, element="f32", shared=False, chunk=1):
    """One subgroup stores ones at these offsets of a buffer of 4,096 elements."""
    count = len(offsets)
    mask = [True] * count if mask is None else mask
    buffer = f"memref<4096x{element}{', 3' * shared}>"
    value = f"vector<{count}x{f'{chunk}x' * (chunk > 1)}{element}>"
    return wb.load(f"""
gpu.module @m {{
  gpu.func @k({"" if shared else f"%m: {buffer}"}) kernel {{
    {f"%m = memref.alloc() : {buffer}" if shared else ""}
    %at = arith.constant dense<{np.asarray(offsets).tolist()}> : vector<{count}xindex>
    %on = arith.constant dense<{str(np.asarray(mask).tolist()).lower()}> : vector<{count}xi1>
    %one = arith.constant dense<1.0> : {value}
    xegpu.store %one, %m[%at], %on {f"<{{chunk_size = {chunk}}}>" * (chunk > 1)}
      : {value}, {buffer}, vector<{count}xindex>, vector<{count}xi1>
    gpu.return
  }}
}}""")


def tile_copy(layout, size=32, tile="32x32", column=0):
    """Each workgroup copies one tile of a square f32 matrix, along x."""
    rows = tile.split("x")[0]
    buffer, descriptor = f"memref<{size}x{size}xf32>", f"!xegpu.tensor_desc<{tile}xf32, #layout>"
    return wb.load(f"""
#layout = #xegpu.layout<{layout}>
gpu.module @m {{
  gpu.func @k(%a: {buffer}, %b: {buffer}) kernel {{
    %x = gpu.block_id x
    %rows = arith.constant {rows} : index
    %column = arith.constant {column} : index
    %row = arith.muli %x, %rows : index
    %from = xegpu.create_nd_tdesc %a : {buffer} -> {descriptor}
    %to = xegpu.create_nd_tdesc %b : {buffer} -> {descriptor}
    %v = xegpu.load_nd %from[%row, %column] {{layout = #layout}} : {descriptor} -> vector<{tile}xf32>
    xegpu.store_nd %v, %to[%row, %column] {{layout = #layout}} : vector<{tile}xf32>, {descriptor}
    gpu.return
  }}
}}""")


def transpose(pitch=16, barrier=True):
    """16×16 threads transpose through workgroup memory whose rows are `pitch` apart."""
    shared = f"memref<16x{pitch}xf32, #gpu.address_space<workgroup>>"
    return wb.load(f"""
gpu.module @m {{
  gpu.func @k(%a: memref<16x16xf32>, %b: memref<16x16xf32>) workgroup(%s: {shared}) kernel
      attributes {{known_block_size = array<i32: 16, 16, 1>}} {{
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %v = memref.load %a[%y, %x] : memref<16x16xf32>
    memref.store %v, %s[%y, %x] : {shared}
    {"gpu.barrier" * barrier}
    %w = memref.load %s[%x, %y] : {shared}
    memref.store %w, %b[%y, %x] : memref<16x16xf32>
    gpu.return
  }}
}}""")


def through_slm(rows, columns):
    """Lowered by linalg-to-xegpu: into shared local memory and out again."""
    plain, shared = f"memref<{rows}x{columns}xf16>", f"memref<{rows}x{columns}xf16, 3>"
    return wb.load(f"""
gpu.module @m {{
  gpu.func @k(%a: {plain}, %b: {plain}) kernel {{
    %s = memref.alloc() : {shared}
    linalg.copy ins(%a : {plain}) outs(%s : {shared})
    linalg.copy ins(%s : {shared}) outs(%b : {plain})
    gpu.return
  }}
}}""").lower("linalg-to-xegpu")[-1]


def line_of(program, text):
    return next(n for n, line in enumerate(program.text.split("\n"), 1) if text in line)
