// In each case the passes are right, though some inputs make them look wrong.

// CASE: outparams-dyn
// PASSES: one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},buffer-results-to-out-params{modify-public-functions=true hoist-dynamic-allocs=true}
func.func @f(%a: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %e = tensor.empty(%n) : tensor<?xf32>
  %r = linalg.add ins(%a,%a: tensor<?xf32>,tensor<?xf32>) outs(%e: tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32> }

// CASE: deadarg
// PASSES: remove-dead-values
// PASSES: symbol-privatize{exclude=f},inline,symbol-dce
func.func @h(%a: i32, %dead: f32, %b: i32) -> (i32, f32) { %r = arith.subi %a, %b : i32
  return %r, %dead : i32, f32 }
func.func @h2(%a: i32, %dead: f32, %b: i32) -> (i32, f32) { %r = arith.subi %a, %b : i32
  return %r, %dead : i32, f32 }
func.func private @g(%a: i32, %dead: f32, %b: i32) -> (i32, f32) { %r = arith.muli %a, %b : i32
  return %r, %dead : i32, f32 }
func.func @f(%a: i32, %x: f32, %unused: i64) -> i32 { %c = arith.constant 5 : i32
  %r:2 = call @g(%a,%x,%c) : (i32,f32,i32) -> (i32,f32)
  %s:2 = call @h(%r#0,%x,%c) : (i32,f32,i32) -> (i32,f32)
  %t:2 = call @h2(%s#0,%x,%c) : (i32,f32,i32) -> (i32,f32)
  return %t#0 : i32 }

// CASE: normalize-strided
// PASSES: normalize-memrefs
func.func @f(%a: memref<3x4xf32, strided<[8,2], offset: 5>>) -> f32 {
  %v = affine.load %a[1,2] : memref<3x4xf32, strided<[8,2], offset: 5>>
  affine.store %v, %a[2,3] : memref<3x4xf32, strided<[8,2], offset: 5>>
  return %v : f32 }

// CASE: fma
// PASSES: math-uplift-to-fma
func.func @f(%a: f32, %b: f32, %c: f32) -> (f32, i1, i32) { %m = arith.mulf %a,%b fastmath<contract> : f32
  %s = arith.addf %m,%c fastmath<contract> : f32
  %z = arith.constant 0.0 : f32
  %k = arith.cmpf ogt, %s, %z : f32
  %i = arith.fptosi %s : f32 to i32
  return %s, %k, %i : f32, i1, i32 }

// CASE: f16emu-small
// PASSES: arith-emulate-unsupported-floats{source-types=f16 target-type=f32},canonicalize
func.func @f(%a: f16, %b: f16) -> f16 { %s = arith.addf %a,%b : f16
  %t = arith.subf %s,%b : f16
  return %t : f16 }

// CASE: fast-zero
// PASSES: canonicalize
func.func @f(%a: f32, %b: f32) -> (f32, f32) { %z = arith.constant 0.0 : f32
  %s = arith.mulf %a, %z fastmath<nnan,nsz> : f32
  %d = arith.divf %b, %s : f32
  %c = math.copysign %b, %s : f32
  return %d, %c : f32, f32 }

// CASE: maxnum-zero
// PASSES: arith-expand
func.func @f(%a: f32, %b: f32) -> (f32, f32, i32) { %one = arith.constant 1.0 : f32
  %m = arith.maxnumf %a, %b : f32
  %d = arith.divf %one, %m : f32
  %c = math.copysign %one, %m : f32
  %i = arith.bitcast %m : f32 to i32
  return %d, %c, %i : f32, f32, i32 }

// CASE: nan-bits
// PASSES: canonicalize
func.func @f(%a: f32) -> (i32, f32) { %one = arith.constant 1.0 : f32
  %z = arith.constant 0.0 : f32
  %n = arith.divf %z, %z : f32
  %m = arith.mulf %a, %one : f32
  %s = arith.addf %m, %n : f32
  %i = arith.bitcast %s : f32 to i32
  %c = math.copysign %one, %n : f32
  return %i, %c : i32, f32 }

// CASE: nan-neg
// PASSES: canonicalize
func.func @f(%a: f32, %b: f32) -> (f32) { %x = arith.negf %a : f32
  %y = arith.negf %b : f32
  %m = arith.mulf %x, %y : f32
  %c = math.copysign %b, %m : f32
  return %c : f32 }

// CASE: loop-i8
// PASSES: convert-scf-to-cf
func.func @f(%lo: i8, %hi: i8) -> i8 { %st = arith.constant 3 : i8
  %z = arith.constant 0 : i8
  %r = scf.for %i = %lo to %hi step %st iter_args(%s = %z) -> i8 : i8 { %u = arith.addi %i, %s : i8
  scf.yield %u : i8 }
  return %r : i8 }

// CASE: affine-disjoint
// PASSES: canonicalize
func.func @f(%i: index, %j: index) -> (index, index) {
  %l = affine.linearize_index disjoint [%i, %j] by (8, 4) : index
  %d:2 = affine.delinearize_index %l into (8, 4) : index, index
  return %d#0, %d#1 : index, index }

// CASE: assume
// PASSES: generate-runtime-verification
func.func @f(%m: memref<?xf32>, %i: index, %k: i32) -> f32 { %z = arith.constant 0 : i32
  %ok = arith.cmpi sgt, %k, %z : i32
  cf.assert %ok, "positive"
  %a = memref.assume_alignment %m, 64 : memref<?xf32>
  %s = memref.subview %a[%i][2][1] : memref<?xf32> to memref<2xf32, strided<[1], offset: ?>>
  %c1 = arith.constant 1 : index
  %v = memref.load %s[%c1] : memref<2xf32, strided<[1], offset: ?>>
  return %v : f32 }

// CASE: transfer1d
// PASSES: convert-vector-to-llvm
func.func @f(%m: memref<?xf32>, %i: index) -> vector<4xf32> { %p = arith.constant -1.0 : f32
  %v = vector.transfer_read %m[%i], %p : memref<?xf32>, vector<4xf32>
  return %v : vector<4xf32> }

// CASE: mask-only
// PASSES: convert-vector-to-llvm
func.func @f(%i: index) -> vector<4xi1> { %k = vector.create_mask %i : vector<4xi1>
  return %k : vector<4xi1> }

// CASE: par-ticket
// PASSES: scf-parallel-loop-tiling{parallel-loop-tile-sizes=4,2}
func.func @f(%m: memref<6x6xi32>, %cnt: memref<i32>) { %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %one = arith.constant 1 : i32
  scf.parallel (%i,%j) = (%c0,%c0) to (%c6,%c6) step (%c1,%c1) {
  %p = memref.atomic_rmw addi %one, %cnt[] : (i32, memref<i32>) -> i32
  memref.store %p, %m[%i,%j] : memref<6x6xi32>
  scf.reduce }
  return }

// CASE: par-print
// PASSES: scf-parallel-loop-tiling{parallel-loop-tile-sizes=2,2}
func.func @main() { %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 4 : index
  scf.parallel (%i,%j) = (%c0,%c0) to (%c6,%c6) step (%c1,%c1) { vector.print %j : index
  scf.reduce }
  return }

// CASE: affine-gpu
// PASSES: func.func(convert-affine-for-to-gpu{gpu-block-dims=1 gpu-thread-dims=1})
func.func @f(%v: memref<?x?xf32>, %n: index, %m: index) {
  affine.for %i = 0 to %n { affine.for %j = 0 to %m { %x = affine.load %v[%i,%j] : memref<?x?xf32>
  %y = arith.mulf %x, %x : f32
  affine.store %y, %v[%i,%j] : memref<?x?xf32> } }
  return }

// CASE: ext-alloc
// PASSES: buffer-deallocation-pipeline
func.func private @fill(memref<4xf32>)
func.func private @make(index) -> memref<4xf32>
func.func @f(%n: index, %x: f32) -> f32 { %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> f32 { %m = memref.alloc() : memref<4xf32>
  func.call @fill(%m) : (memref<4xf32>) -> ()
  %o = func.call @make(%i) : (index) -> memref<4xf32>
  %v = memref.load %m[%c1] : memref<4xf32>
  %w = memref.load %o[%c1] : memref<4xf32>
  %t = arith.addf %s, %v : f32
  %u = arith.addf %t, %w : f32
  scf.yield %u : f32 }
  return %r : f32 }

// CASE: cast-static
// PASSES: canonicalize,convert-to-llvm
func.func @f(%a: memref<?x?xf32, strided<[?,?], offset: ?>>, %t: tensor<?xf32>) -> (f32, index) { %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %s = memref.cast %a : memref<?x?xf32, strided<[?,?], offset: ?>> to memref<?x4xf32>
  %v = memref.load %s[%c1,%c1] : memref<?x4xf32>
  %d = memref.dim %s, %c1 : memref<?x4xf32>
  return %v, %d : f32, index }

// CASE: dead-loop
// PASSES: canonicalize
func.func @f(%a: i32) -> i32 { %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %r = scf.while (%x = %a) : (i32) -> i32 { %k = arith.cmpi ne, %x, %one : i32
  scf.condition(%k) %x : i32 } do { ^b(%x: i32): %y = arith.subi %x, %two : i32
  scf.yield %y : i32 }
  return %a : i32 }

// CASE: vector-compared
// PASSES: arith-emulate-wide-int{widest-int-supported=16}
func.func @f(%a: vector<3xi32>, %b: vector<3xi32>) -> vector<3xi1> {
  %k = arith.cmpi slt, %a, %b : vector<3xi32>
  return %k : vector<3xi1> }
// CASE: upper-bound
// PASSES: int-range-optimizations,canonicalize
gpu.module @m {
  gpu.func @k(%arg0: memref<256xindex>) kernel {
    %thread_id_x = gpu.thread_id  x upper_bound 32
    %c32 = arith.constant 32 : index
    %0 = arith.remui %thread_id_x, %c32 : index
    memref.store %0, %arg0[%thread_id_x] : memref<256xindex>
    gpu.return
  }
}
// CASE: ext-wide
// PASSES: arith-emulate-wide-int{widest-int-supported=32}
func.func private @ext(i64) -> i64
func.func @f(%arg0: i64) -> i64 {
  %0 = call @ext(%arg0) : (i64) -> i64
  %1 = arith.addi %0, %arg0 : i64
  return %1 : i64
}
// CASE: pointer-passed-on
// PASSES: inline,mem2reg,sroa,canonicalize
llvm.func internal @g(%arg0: !llvm.ptr {llvm.noalias}, %arg1: i32) {
  llvm.store %arg1, %arg0 : i32, !llvm.ptr
  llvm.return
}
llvm.func @f(%arg0: !llvm.ptr, %arg1: i32) -> i32 {
  %0 = llvm.mlir.constant(1 : i32) : i32
  %1 = llvm.alloca %0 x !llvm.struct<(i32, i32)> : (i32) -> !llvm.ptr
  %2 = llvm.getelementptr %1[0, 1] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(i32, i32)>
  llvm.call @g(%2, %arg1) : (!llvm.ptr, i32) -> ()
  llvm.call @g(%arg0, %arg1) : (!llvm.ptr, i32) -> ()
  %3 = llvm.load %2 : !llvm.ptr -> i32
  llvm.return %3 : i32
}
// CASE: ext-takes-a-slot
// PASSES: mem2reg,sroa,canonicalize
llvm.func @fill(!llvm.ptr)
llvm.func @f(%arg0: i32) -> i32 {
  %0 = llvm.mlir.constant(1 : i32) : i32
  %1 = llvm.alloca %0 x i32 : (i32) -> !llvm.ptr
  llvm.store %arg0, %1 : i32, !llvm.ptr
  %2 = llvm.alloca %0 x !llvm.array<4 x i32> : (i32) -> !llvm.ptr
  %3 = llvm.load %1 : !llvm.ptr -> i32
  llvm.store %3, %2 : i32, !llvm.ptr
  llvm.call @fill(%2) : (!llvm.ptr) -> ()
  %4 = llvm.load %2 : !llvm.ptr -> i32
  llvm.return %4 : i32
}
// CASE: sum-of-threads
gpu.module @m {
  gpu.func @k(%a: memref<32xf32>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %x = gpu.thread_id x
    %last = arith.constant 31 : index
    %mirrored = arith.subi %last, %x : index
    %v = memref.load %a[%x] : memref<32xf32>
    %s = gpu.all_reduce add %v uniform {} : (f32) -> f32
    gpu.barrier
    memref.store %s, %a[%x] : memref<32xf32>
    gpu.return
  }
}
// -----
gpu.module @m {
  gpu.func @k(%a: memref<32xf32>) kernel attributes {known_block_size = array<i32: 32, 1, 1>} {
    %x = gpu.thread_id x
    %last = arith.constant 31 : index
    %mirrored = arith.subi %last, %x : index
    %v = memref.load %a[%mirrored] : memref<32xf32>
    %s = gpu.all_reduce add %v uniform {} : (f32) -> f32
    gpu.barrier
    memref.store %s, %a[%x] : memref<32xf32>
    gpu.return
  }
}
// CASE: dead-private
// PASSES: remove-dead-values
func.func private @dead() -> i32 {
  %c2_i32 = arith.constant 2 : i32
  %0 = arith.addi %c2_i32, %c2_i32 : i32
  vector.print %0 : i32
  return %0 : i32
}
func.func private @dead2() {
  %c2_i32 = arith.constant 2 : i32
  %0 = arith.addi %c2_i32, %c2_i32 : i32
  vector.print %0 : i32
  return
}
func.func @f(%arg0: i32) -> i32 {
  return %arg0 : i32
}
