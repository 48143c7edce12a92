// In each case the passes, or the second program, are wrong on some inputs only.

// CASE: ceil-zero
// PASSES: math-expand-ops
func.func @f(%a: f32) -> (f32) {
  %r = math.ceil %a : f32
  return %r : f32
}

// CASE: cadd-zero
// PASSES: canonicalize
func.func @f(%a: complex<f32>) -> (complex<f32>) {
  %k = complex.constant [0.0 : f32, 0.0 : f32] : complex<f32>
  %r = complex.add %a, %k : complex<f32>
  return %r : complex<f32>
}

// CASE: cmul-one
// PASSES: canonicalize
func.func @f(%a: complex<f32>) -> (complex<f32>) {
  %k = complex.constant [1.0 : f32, 0.0 : f32] : complex<f32>
  %r = complex.mul %a, %k : complex<f32>
  return %r : complex<f32>
}

// CASE: licm-zero
// PASSES: affine-loop-invariant-code-motion
func.func @f(%m: memref<1xf32>, %n: index) -> () {
  %one = arith.constant 1.0 : f32
  affine.for %i = 0 to %n { affine.store %one, %m[0] : memref<1xf32> }
  return
}

// CASE: switch-trunc
// PASSES: convert-scf-to-cf
func.func @f(%a: index) -> (f32) {
  %z = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %r = scf.index_switch %a -> f32 case 2 { scf.yield %one : f32 } default { scf.yield %z : f32 }
  return %r : f32
}

// CASE: index32-arr
// PASSES: canonicalize
func.func @f(%m: memref<4xindex>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = memref.load %m[%c1] : memref<4xindex>
  %s = arith.index_cast %a : index to i32
  %r = arith.index_cast %s : i32 to index
  memref.store %r, %m[%c0] : memref<4xindex>
  return
}

// CASE: div-shift
func.func @f(%m: memref<?xi32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<?xi32>
  scf.for %i = %c0 to %n step %c1 {%a = memref.load %m[%i] : memref<?xi32>
  %k = arith.constant 8 : i32
  %r = arith.divsi %a, %k : i32
  memref.store %r, %m[%i] : memref<?xi32>}
  return
}
// -----
func.func @f(%m: memref<?xi32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<?xi32>
  scf.for %i = %c0 to %n step %c1 {%a = memref.load %m[%i] : memref<?xi32>
  %k = arith.constant 3 : i32
  %r = arith.shrsi %a, %k : i32
  memref.store %r, %m[%i] : memref<?xi32>}
  return
}

// CASE: neg-sub
func.func @f(%m: memref<?xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %z = arith.constant 0.0 : f32
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {%a = memref.load %m[%i] : memref<?xf32>
  %r = arith.negf %a : f32
  memref.store %r, %m[%i] : memref<?xf32>}
  return
}
// -----
func.func @f(%m: memref<?xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %z = arith.constant 0.0 : f32
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {%a = memref.load %m[%i] : memref<?xf32>
  %r = arith.subf %z, %a : f32
  memref.store %r, %m[%i] : memref<?xf32>}
  return
}

// CASE: trunc-ext
func.func @f(%m: memref<?xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {%a = memref.load %m[%i] : memref<?xf32>
  %h = arith.truncf %a : f32 to f16
  %r = arith.extf %h : f16 to f32
  memref.store %r, %m[%i] : memref<?xf32>}
  return
}
// -----
func.func @f(%m: memref<?xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {%a = memref.load %m[%i] : memref<?xf32>
  %h = arith.truncf %a : f32 to f16
  %r = arith.extf %h : f16 to f32
  memref.store %a, %m[%i] : memref<?xf32>}
  return
}

// CASE: softmax-nomax
func.func @f(%v: vector<8xf32>) -> (vector<8xf32>) {
  %m = vector.reduction <maximumf>, %v : vector<8xf32> into f32
  %b = vector.broadcast %m : f32 to vector<8xf32>
  %d = arith.subf %v, %b : vector<8xf32>
  %e = math.exp %d : vector<8xf32>
  %s = vector.reduction <add>, %e : vector<8xf32> into f32
  %t = vector.broadcast %s : f32 to vector<8xf32>
  %r = arith.divf %e, %t : vector<8xf32>
  return %r : vector<8xf32>
}
// -----
func.func @f(%v: vector<8xf32>) -> (vector<8xf32>) {
  %m = vector.reduction <maximumf>, %v : vector<8xf32> into f32
  %b = vector.broadcast %m : f32 to vector<8xf32>
  %d = arith.subf %v, %b : vector<8xf32>
  %e = math.exp %v : vector<8xf32>
  %s = vector.reduction <add>, %e : vector<8xf32> into f32
  %t = vector.broadcast %s : f32 to vector<8xf32>
  %r = arith.divf %e, %t : vector<8xf32>
  return %r : vector<8xf32>
}

// CASE: max-initlow
func.func @f(%m: memref<64xf32>) -> (f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<64xf32>
  %i0 = arith.constant 0xFF800000 : f32
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %i0) -> f32 {%a = memref.load %m[%i] : memref<64xf32>
  %t = arith.maximumf %s, %a : f32
  scf.yield %t : f32}
  return %r : f32
}
// -----
func.func @f(%m: memref<64xf32>) -> (f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = memref.dim %m, %c0 : memref<64xf32>
  %i0 = arith.constant -3.40282347E+38 : f32
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %i0) -> f32 {%a = memref.load %m[%i] : memref<64xf32>
  %t = arith.maximumf %s, %a : f32
  scf.yield %t : f32}
  return %r : f32
}

// CASE: imin-init
func.func @f(%v: vector<64xi32>) -> (i32) {
  %k = arith.constant 2147483647 : i32
  %r = vector.reduction <minsi>, %v, %k : vector<64xi32> into i32
  return %r : i32
}
// -----
func.func @f(%v: vector<64xi32>) -> (i32) {
  %k = arith.constant 2147483646 : i32
  %r = vector.reduction <minsi>, %v, %k : vector<64xi32> into i32
  return %r : i32
}

// CASE: argmax-tie
func.func @f(%m: memref<32xf32>) -> (index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %i0 = arith.constant 0xFF800000 : f32
  %r:2 = scf.for %i = %c0 to %c32 step %c1 iter_args(%s = %i0, %j = %c0) -> (f32, index) {%a = memref.load %m[%i] : memref<32xf32>
  %g = arith.cmpf ogt, %a, %s : f32
  %t = arith.select %g, %a, %s : f32
  %k = arith.select %g, %i, %j : index
  scf.yield %t, %k : f32, index}
  return %r#1 : index
}
// -----
func.func @f(%m: memref<32xf32>) -> (index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %i0 = arith.constant 0xFF800000 : f32
  %r:2 = scf.for %i = %c0 to %c32 step %c1 iter_args(%s = %i0, %j = %c0) -> (f32, index) {%a = memref.load %m[%i] : memref<32xf32>
  %g = arith.cmpf oge, %a, %s : f32
  %t = arith.select %g, %a, %s : f32
  %k = arith.select %g, %i, %j : index
  scf.yield %t, %k : f32, index}
  return %r#1 : index
}

// CASE: sum-mid-f16
func.func @f(%m: memref<8192xf16>) -> (f16) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %h = arith.constant 0.0 : f16
  %n = arith.constant 8192 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %h) -> f16 {%a = memref.load %m[%i] : memref<8192xf16>
  %j = arith.muli %i, %i : index
  %q = arith.constant 99999999 : index
  %x = arith.cmpi eq, %j, %q : index
  %b = arith.select %x, %h, %a : f16
  %t = arith.addf %s, %b : f16
  scf.yield %t : f16}
  %e = math.exp %r : f16
  return %e : f16
}
// -----
func.func @f(%m: memref<8192xf16>) -> (f16) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %h = arith.constant 0.0 : f16
  %n = arith.constant 8192 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %h) -> f16 {%a = memref.load %m[%i] : memref<8192xf16>
  %j = arith.muli %i, %i : index
  %q = arith.constant 9006001 : index
  %x = arith.cmpi eq, %j, %q : index
  %b = arith.select %x, %h, %a : f16
  %t = arith.addf %s, %b : f16
  scf.yield %t : f16}
  %e = math.exp %r : f16
  return %e : f16
}

// CASE: size-over-128
func.func @f(%m: memref<?xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %n = memref.dim %m, %c0 : memref<?xf32>
  %big = arith.constant 1000000 : index
  %e = arith.minsi %n, %big : index
  scf.for %i = %c0 to %e step %c1 {%a = memref.load %m[%i] : memref<?xf32>
  %r = arith.addf %a, %one : f32
  memref.store %r, %m[%i] : memref<?xf32>}
  return
}
// -----
func.func @f(%m: memref<?xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1.0 : f32
  %n = memref.dim %m, %c0 : memref<?xf32>
  %big = arith.constant 1024 : index
  %e = arith.minsi %n, %big : index
  scf.for %i = %c0 to %e step %c1 {%a = memref.load %m[%i] : memref<?xf32>
  %r = arith.addf %a, %one : f32
  memref.store %r, %m[%i] : memref<?xf32>}
  return
}

// CASE: dup-index
func.func @f(%ix: memref<16xindex>, %o: memref<16xf32>, %w: memref<16xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.for %i = %c0 to %c16 step %c1 {%j = memref.load %ix[%i] : memref<16xindex>
  %a = memref.load %w[%i] : memref<16xf32>
  memref.store %a, %o[%j] : memref<16xf32> }
  return
}
// -----
func.func @f(%ix: memref<16xindex>, %o: memref<16xf32>, %w: memref<16xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  scf.parallel (%i) = (%c0) to (%c16) step (%c1) {%j = memref.load %ix[%i] : memref<16xindex>
  %a = memref.load %w[%i] : memref<16xf32>
  memref.store %a, %o[%j] : memref<16xf32> }
  return
}

// CASE: magic-two
func.func @f(%a: i32, %b: i32, %c: i32) -> (i32) {
  %k = arith.constant 12345 : i32
  %l = arith.constant -777 : i32
  %s = arith.addi %a, %b : i32
  %p = arith.cmpi eq, %s, %k : i32
  %r = scf.if %p -> i32 { %d = arith.subi %c, %a : i32
  %q = arith.cmpi eq, %d, %l : i32
  %t = arith.select %q, %a, %b : i32
  scf.yield %t : i32 } else { scf.yield %k : i32 }
  return %r : i32
}
// -----
func.func @f(%a: i32, %b: i32, %c: i32) -> (i32) {
  %k = arith.constant 12345 : i32
  %l = arith.constant -777 : i32
  %s = arith.addi %a, %b : i32
  %p = arith.cmpi eq, %s, %k : i32
  %r = scf.if %p -> i32 { %d = arith.subi %c, %a : i32
  %q = arith.cmpi eq, %d, %l : i32
  %t = arith.select %q, %b, %b : i32
  scf.yield %t : i32 } else { scf.yield %k : i32 }
  return %r : i32
}

// CASE: magic-xor
func.func @f(%a: i32) -> (i32) {
  %k = arith.constant 305419896 : i32
  %l = arith.constant 1515870810 : i32
  %s = arith.xori %a, %k : i32
  %p = arith.cmpi eq, %s, %l : i32
  %r = arith.select %p, %a, %k : i32
  return %r : i32
}
// -----
func.func @f(%a: i32) -> (i32) {
  %k = arith.constant 305419896 : i32
  %l = arith.constant 1515870810 : i32
  %s = arith.xori %a, %k : i32
  %p = arith.cmpi eq, %s, %l : i32
  %r = arith.select %p, %k, %k : i32
  return %r : i32
}

// CASE: magic-elem
func.func @f(%m: memref<16xi32>) -> (i32) {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %a = memref.load %m[%c2] : memref<16xi32>
  %b = memref.load %m[%c4] : memref<16xi32>
  %k = arith.constant 4321 : i32
  %s = arith.subi %a, %b : i32
  %p = arith.cmpi eq, %s, %k : i32
  %r = arith.select %p, %a, %k : i32
  return %r : i32
}
// -----
func.func @f(%m: memref<16xi32>) -> (i32) {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %a = memref.load %m[%c2] : memref<16xi32>
  %b = memref.load %m[%c4] : memref<16xi32>
  %k = arith.constant 4321 : i32
  %s = arith.subi %a, %b : i32
  %p = arith.cmpi eq, %s, %k : i32
  %r = arith.select %p, %k, %k : i32
  return %r : i32
}

// CASE: mask-mul
func.func @f(%k: vector<8xi1>, %v: vector<8xf32>) -> (f32) {
  %o = arith.constant dense<0.0> : vector<8xf32>
  %s = arith.select %k, %v, %o : vector<8xi1>, vector<8xf32>
  %r = vector.reduction <add>, %s : vector<8xf32> into f32
  return %r : f32
}
// -----
func.func @f(%k: vector<8xi1>, %v: vector<8xf32>) -> (f32) {
  %o = arith.constant dense<0.0> : vector<8xf32>
  %u = arith.uitofp %k : vector<8xi1> to vector<8xf32>
  %s = arith.mulf %u, %v : vector<8xf32>
  %r = vector.reduction <add>, %s : vector<8xf32> into f32
  return %r : f32
}

// CASE: ext-cse
func.func private @next() -> i32
func.func @f() -> (i32) {
  %a = call @next() : () -> i32
  %b = call @next() : () -> i32
  %r = arith.subi %a, %b : i32
  return %r : i32
}
// -----
func.func private @next() -> i32
func.func @f() -> (i32) {
  %a = call @next() : () -> i32
  %b = call @next() : () -> i32
  %r = arith.subi %a, %a : i32
  return %r : i32
}

// CASE: ext-edge
func.func private @next() -> i32
func.func @f() -> (i32) {
  %a = call @next() : () -> i32
  %k = arith.constant 1 : i32
  %b = arith.addi %a, %k : i32
  %p = arith.cmpi sgt, %b, %a : i32
  %r = arith.extui %p : i1 to i32
  return %r : i32
}
// -----
func.func private @next() -> i32
func.func @f() -> (i32) {
  %a = call @next() : () -> i32
  %k = arith.constant 1 : i32
  %b = arith.addi %a, %k : i32
  %p = arith.cmpi sgt, %b, %a : i32
  %r = arith.extui %p : i1 to i32
  return %k : i32
}

// CASE: ext-nan
func.func private @next() -> f32
func.func @f() -> (f32) {
  %z = arith.constant 0.0 : f32
  %a = call @next() : () -> f32
  %r = arith.maximumf %a, %z : f32
  return %r : f32
}
// -----
func.func private @next() -> f32
func.func @f() -> (f32) {
  %z = arith.constant 0.0 : f32
  %a = call @next() : () -> f32
  %r = arith.maxnumf %a, %z : f32
  return %r : f32
}

// CASE: global-store-gone
memref.global @g : memref<i32> = dense<0>
func.func @f(%a: i32) -> (i32) {
  %g = memref.get_global @g : memref<i32>
  memref.store %a, %g[] : memref<i32>
  return %a : i32
}
// -----
memref.global @g : memref<i32> = dense<0>
func.func @f(%a: i32) -> (i32) {
  return %a : i32
}

// CASE: f8-twice
func.func @f(%a: f8E5M2, %b: f8E5M2) -> (f8E5M2) {
  %s = arith.mulf %a, %b : f8E5M2
  return %s : f8E5M2
}
// -----
func.func @f(%a: f8E5M2, %b: f8E5M2) -> (f8E5M2) {
  %s = arith.mulf %a, %b : f8E5M2
  %t = arith.addf %s, %s : f8E5M2
  return %t : f8E5M2
}

// CASE: exact-added
func.func @f(%a: i32) -> (i32) {
  %k = arith.constant 2 : i32
  %r = arith.shrsi %a, %k : i32
  return %r : i32
}
// -----
func.func @f(%a: i32) -> (i32) {
  %k = arith.constant 2 : i32
  %r = arith.shrsi %a, %k exact : i32
  return %r : i32
}

// CASE: k-guard
gpu.module @m { gpu.func @k(%a: memref<?xf32>)  kernel {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %n = memref.dim %a, %c0 : memref<?xf32>
  %p = arith.cmpi ult, %g, %n : index
  scf.if %p { memref.store %one, %a[%g] : memref<?xf32> }
  gpu.return } }
// -----
gpu.module @m { gpu.func @k(%a: memref<?xf32>)  kernel {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %n = memref.dim %a, %c0 : memref<?xf32>
  %p = arith.cmpi ule, %g, %n : index
  scf.if %p { memref.store %one, %a[%g] : memref<?xf32> }
  gpu.return } }

// CASE: k-guard-gone-even
gpu.module @m { gpu.func @k(%a: memref<1024xf32>)  kernel {
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %n = arith.constant 1024 : index
  %p = arith.cmpi ult, %g, %n : index
  scf.if %p { memref.store %one, %a[%g] : memref<1024xf32> }
  gpu.return } }
// -----
gpu.module @m { gpu.func @k(%a: memref<1024xf32>)  kernel {
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %n = arith.constant 1024 : index
  %p = arith.constant true
  scf.if %p { memref.store %one, %a[%g] : memref<1024xf32> }
  gpu.return } }

// CASE: k-dim-swap
gpu.module @m { gpu.func @k(%a: memref<1024xf32>)  kernel {
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  memref.store %one, %a[%g] : memref<1024xf32>
  gpu.return } }
// -----
gpu.module @m { gpu.func @k(%a: memref<1024xf32>)  kernel {
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %gd : index
  %g = arith.addi %o, %t : index
  memref.store %one, %a[%g] : memref<1024xf32>
  gpu.return } }

// CASE: k-dim-const
gpu.module @m { gpu.func @k(%a: memref<1024xf32>)  kernel {
  %c32 = arith.constant 32 : index
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  memref.store %one, %a[%g] : memref<1024xf32>
  gpu.return } }
// -----
gpu.module @m { gpu.func @k(%a: memref<1024xf32>)  kernel {
  %c32 = arith.constant 32 : index
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %c32 : index
  %g = arith.addi %o, %t : index
  memref.store %one, %a[%g] : memref<1024xf32>
  gpu.return } }

// CASE: k-gridstride
gpu.module @m { gpu.func @k(%a: memref<256xf32>)  kernel {
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %n = arith.constant 256 : index
  %st = arith.muli %d, %gd : index
  scf.for %i = %g to %n step %st { %v = memref.load %a[%i] : memref<256xf32>
  %w = arith.addf %v, %one : f32
  memref.store %w, %a[%i] : memref<256xf32> }
  gpu.return } }
// -----
gpu.module @m { gpu.func @k(%a: memref<256xf32>)  kernel {
  %one = arith.constant 1.0 : f32
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %n = arith.constant 256 : index
  %st = arith.muli %d, %gd : index
  scf.for %i = %g to %n step %d { %v = memref.load %a[%i] : memref<256xf32>
  %w = arith.addf %v, %one : f32
  memref.store %w, %a[%i] : memref<256xf32> }
  gpu.return } }

// CASE: k-count
gpu.module @m { gpu.func @k(%r: memref<1xf32>)  kernel {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %q = memref.atomic_rmw addf %one, %r[%c0] : (f32, memref<1xf32>) -> f32
  gpu.return } }
// -----
gpu.module @m { gpu.func @k(%r: memref<1xf32>)  kernel {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1.0 : f32
  %q = memref.load %r[%c0] : memref<1xf32>
  %u = arith.addf %q, %one : f32
  memref.store %u, %r[%c0] : memref<1xf32>
  gpu.return } }

// CASE: k-loop-barrier
gpu.module @m { gpu.func @k(%a: memref<64xf32>, %n: index) workgroup(%s: memref<64xf32, 3>) kernel {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %l = arith.constant 63 : index
  %j = arith.subi %l, %t : index
  scf.for %i = %c0 to %n step %c1 { %v = memref.load %a[%t] : memref<64xf32>
  memref.store %v, %s[%t] : memref<64xf32, 3>
  gpu.barrier
  %w = memref.load %s[%j] : memref<64xf32, 3>
  memref.store %w, %a[%t] : memref<64xf32>
  gpu.barrier }
  gpu.return } }
// -----
gpu.module @m { gpu.func @k(%a: memref<64xf32>, %n: index) workgroup(%s: memref<64xf32, 3>) kernel {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %t = gpu.thread_id x
  %b = gpu.block_id x
  %d = gpu.block_dim x
  %gd = gpu.grid_dim x
  %o = arith.muli %b, %d : index
  %g = arith.addi %o, %t : index
  %l = arith.constant 63 : index
  %j = arith.subi %l, %t : index
  scf.for %i = %c0 to %n step %c1 { %v = memref.load %a[%t] : memref<64xf32>
  memref.store %v, %s[%t] : memref<64xf32, 3>
  gpu.barrier
  %w = memref.load %s[%j] : memref<64xf32, 3>
  memref.store %w, %a[%t] : memref<64xf32>
}
  gpu.return } }

// CASE: k-host-and-kernel
module attributes {gpu.container_module} {
gpu.module @m { gpu.func @k(%a: memref<8xi32>)  kernel {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %t = gpu.thread_id x
  %v = memref.load %a[%t] : memref<8xi32>
  %k = arith.constant 2 : i32
  %w = arith.divsi %v, %k : i32
  memref.store %w, %a[%t] : memref<8xi32>
  gpu.return } }
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %m = memref.alloc() : memref<8xi32>
  %k = arith.constant 6 : i32
  linalg.fill ins(%k: i32) outs(%m: memref<8xi32>)
  gpu.launch_func @m::@k blocks in (%c1,%c1,%c1) threads in (%c8,%c1,%c1) args(%m: memref<8xi32>)
  %v = memref.load %m[%c0] : memref<8xi32>
  vector.print %v : i32
  return }}
// -----
module attributes {gpu.container_module} {
gpu.module @m { gpu.func @k(%a: memref<8xi32>)  kernel {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %t = gpu.thread_id x
  %v = memref.load %a[%t] : memref<8xi32>
  %k = arith.constant 2 : i32
  %w = arith.divui %v, %k : i32
  memref.store %w, %a[%t] : memref<8xi32>
  gpu.return } }
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %m = memref.alloc() : memref<8xi32>
  %k = arith.constant 6 : i32
  linalg.fill ins(%k: i32) outs(%m: memref<8xi32>)
  gpu.launch_func @m::@k blocks in (%c1,%c1,%c1) threads in (%c8,%c1,%c1) args(%m: memref<8xi32>)
  %v = memref.load %m[%c0] : memref<8xi32>
  vector.print %v : i32
  return }}

// CASE: omp-conflict
func.func @f(%a: memref<8xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %one = arith.constant 1.0 : f32
  omp.parallel { omp.wsloop { omp.loop_nest (%i) : index = (%c0) to (%c8) step (%c1) { memref.store %one, %a[%i] : memref<8xf32>
  %v = memref.load %a[%i] : memref<8xf32>
  omp.yield } }
  omp.terminator }
  return
}
// -----
func.func @f(%a: memref<8xf32>) -> () {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %one = arith.constant 1.0 : f32
  omp.parallel { omp.wsloop { omp.loop_nest (%i) : index = (%c0) to (%c8) step (%c1) { memref.store %one, %a[%i] : memref<8xf32>
  %v = memref.load %a[%c0] : memref<8xf32>
  omp.yield } }
  omp.terminator }
  return
}

// CASE: affpar-conflict
func.func @f(%a: memref<?xf32>, %n: index) -> () {
  affine.for %i = 0 to %n { %v = affine.load %a[%i + 20] : memref<?xf32>
  affine.store %v, %a[%i] : memref<?xf32> }
  return
}
// -----
func.func @f(%a: memref<?xf32>, %n: index) -> () {
  affine.parallel (%i) = (0) to (symbol(%n)) { %v = affine.load %a[%i + 20] : memref<?xf32>
  affine.store %v, %a[%i] : memref<?xf32> }
  return
}

// CASE: llvm-nneg
llvm.func @f(%a: i8) -> i32 { %r = llvm.zext %a : i8 to i32
  llvm.return %r : i32 }
// -----
llvm.func @f(%a: i8) -> i32 { %r = llvm.zext nneg %a : i8 to i32
  llvm.return %r : i32 }
// CASE: two-conditions
func.func @f(%arg0: i32, %arg1: i32, %arg2: i32) -> i32 {
  %0 = arith.addi %arg0, %arg1 : i32
  %c12345_i32 = arith.constant 12345 : i32
  %1 = arith.muli %arg2, %c12345_i32 : i32
  %2 = arith.cmpi slt, %0, %1 : i32
  %3 = arith.cmpi sgt, %arg2, %c12345_i32 : i32
  %4 = arith.andi %2, %3 : i1
  %5 = arith.select %4, %arg0, %arg1 : i32
  return %5 : i32
}
// -----
func.func @f(%arg0: i32, %arg1: i32, %arg2: i32) -> i32 {
  %0 = arith.addi %arg0, %arg1 : i32
  %c12345_i32 = arith.constant 12345 : i32
  %1 = arith.muli %arg2, %c12345_i32 : i32
  %2 = arith.cmpi sle, %0, %1 : i32
  %3 = arith.cmpi sgt, %arg2, %c12345_i32 : i32
  %4 = arith.andi %2, %3 : i1
  %5 = arith.select %4, %arg0, %arg1 : i32
  return %5 : i32
}
// CASE: counts-in-a-byte
func.func @f(%arg0: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %dim = memref.dim %arg0, %c0 : memref<?xi32>
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %0 = scf.for %arg1 = %c0 to %dim step %c1 iter_args(%arg2 = %c0_i32) -> (i32) {
    %1 = arith.addi %arg2, %c1_i32 : i32
    scf.yield %1 : i32
  }
  return %0 : i32
}
// -----
func.func @f(%arg0: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %dim = memref.dim %arg0, %c0 : memref<?xi32>
  %c0_i8 = arith.constant 0 : i8
  %c1_i8 = arith.constant 1 : i8
  %0 = scf.for %arg1 = %c0 to %dim step %c1 iter_args(%arg2 = %c0_i8) -> (i8) {
    %2 = arith.addi %arg2, %c1_i8 : i8
    scf.yield %2 : i8
  }
  %1 = arith.extui %0 : i8 to i32
  return %1 : i32
}
// CASE: second-large-tile
#map = affine_map<(d0)[s0] -> (2048, -d0 + s0)>
func.func @f(%arg0: memref<?xf32>, %arg1: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2048 = arith.constant 2048 : index
  %dim = memref.dim %arg0, %c0 : memref<?xf32>
  scf.for %arg2 = %c0 to %dim step %c2048 {
    %0 = affine.min #map(%arg2)[%dim]
    scf.for %arg3 = %c0 to %0 step %c1 {
      %1 = arith.addi %arg2, %arg3 : index
      %2 = memref.load %arg0[%1] : memref<?xf32>
      memref.store %2, %arg1[%1] : memref<?xf32>
    }
  }
  return
}
// -----
#map = affine_map<(d0)[s0] -> (2048, -d0 + s0)>
func.func @f(%arg0: memref<?xf32>, %arg1: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2048 = arith.constant 2048 : index
  %dim = memref.dim %arg0, %c0 : memref<?xf32>
  scf.for %arg2 = %c0 to %dim step %c2048 {
    %0 = affine.min #map(%arg2)[%dim]
    scf.for %arg3 = %c0 to %0 step %c1 {
      %1 = arith.addi %arg2, %arg3 : index
      %2 = memref.load %arg0[%arg3] : memref<?xf32>
      memref.store %2, %arg1[%1] : memref<?xf32>
    }
  }
  return
}
// CASE: past-4096-trips
func.func @f(%arg0: i32) -> i32 {
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %c4096_i32 = arith.constant 4096 : i32
  %0 = arith.minsi %arg0, %c4096_i32 : i32
  %1 = scf.for %arg1 = %c0_i32 to %arg0 step %c1_i32 iter_args(%arg2 = %c0_i32) -> (i32)  : i32 {
    %2 = arith.addi %arg2, %arg1 : i32
    scf.yield %2 : i32
  }
  return %1 : i32
}
// -----
func.func @f(%arg0: i32) -> i32 {
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %c4096_i32 = arith.constant 4096 : i32
  %0 = arith.minsi %arg0, %c4096_i32 : i32
  %1 = scf.for %arg1 = %c0_i32 to %0 step %c1_i32 iter_args(%arg2 = %c0_i32) -> (i32)  : i32 {
    %2 = arith.addi %arg2, %arg1 : i32
    scf.yield %2 : i32
  }
  return %1 : i32
}
// CASE: max-skips-one
func.func @f(%arg0: memref<512xi32>) -> i32 {
  %c0_i32 = arith.constant 0 : i32
  %0 = affine.for %arg1 = 0 to 256 iter_args(%arg2 = %c0_i32) -> (i32) {
    %2 = affine.load %arg0[%arg1] : memref<512xi32>
    %3 = arith.maxsi %arg2, %2 : i32
    affine.yield %3 : i32
  }
  %1 = affine.for %arg1 = 256 to 512 iter_args(%arg2 = %0) -> (i32) {
    %2 = affine.load %arg0[%arg1] : memref<512xi32>
    %3 = arith.maxsi %arg2, %2 : i32
    affine.yield %3 : i32
  }
  return %1 : i32
}
// -----
func.func @f(%arg0: memref<512xi32>) -> i32 {
  %c0_i32 = arith.constant 0 : i32
  %0 = affine.for %arg1 = 0 to 256 iter_args(%arg2 = %c0_i32) -> (i32) {
    %2 = affine.load %arg0[%arg1] : memref<512xi32>
    %3 = arith.maxsi %arg2, %2 : i32
    affine.yield %3 : i32
  }
  %1 = affine.for %arg1 = 257 to 512 iter_args(%arg2 = %0) -> (i32) {
    %2 = affine.load %arg0[%arg1] : memref<512xi32>
    %3 = arith.maxsi %arg2, %2 : i32
    affine.yield %3 : i32
  }
  return %1 : i32
}
// CASE: rounds-twice
func.func @f(%arg0: f64) -> f16 {
  %0 = arith.truncf %arg0 : f64 to f16
  return %0 : f16
}
// -----
func.func @f(%arg0: f64) -> f16 {
  %0 = arith.truncf %arg0 : f64 to f32
  %1 = arith.truncf %0 : f32 to f16
  return %1 : f16
}
// CASE: any-rank
func.func @f(%arg0: memref<*xf32>) -> index {
  %0 = memref.rank %arg0 : memref<*xf32>
  %c1 = arith.constant 1 : index
  return %0 : index
}
// -----
func.func @f(%arg0: memref<*xf32>) -> index {
  %0 = memref.rank %arg0 : memref<*xf32>
  %c1 = arith.constant 1 : index
  return %c1 : index
}
// CASE: ext-writes-a-slot
llvm.func @fill(!llvm.ptr)
llvm.func @f(%arg0: i32) -> i32 {
  %0 = llvm.mlir.constant(1 : i32) : i32
  %1 = llvm.alloca %0 x i32 : (i32) -> !llvm.ptr
  llvm.store %arg0, %1 : i32, !llvm.ptr
  llvm.call @fill(%1) : (!llvm.ptr) -> ()
  %2 = llvm.load %1 : !llvm.ptr -> i32
  llvm.return %2 : i32
}
// -----
llvm.func @fill(!llvm.ptr)
llvm.func @f(%arg0: i32) -> i32 {
  %0 = llvm.mlir.constant(1 : i32) : i32
  %1 = llvm.alloca %0 x i32 : (i32) -> !llvm.ptr
  llvm.store %arg0, %1 : i32, !llvm.ptr
  llvm.call @fill(%1) : (!llvm.ptr) -> ()
  %2 = llvm.load %1 : !llvm.ptr -> i32
  llvm.return %arg0 : i32
}
// CASE: omp-neutral-element
// PASSES: convert-scf-to-openmp
func.func @f(%arg0: memref<4xf32>, %arg1: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %0 = scf.parallel (%arg2) = (%c0) to (%c4) step (%c1) init (%arg1) -> f32 {
    %1 = memref.load %arg0[%arg2] : memref<4xf32>
    scf.reduce(%1 : f32) {
    ^bb0(%arg3: f32, %arg4: f32):
      %2 = arith.cmpf oge, %arg3, %arg4 : f32
      %3 = arith.select %2, %arg3, %arg4 : f32
      scf.reduce.return %3 : f32
    }
  }
  return %0 : f32
}
// CASE: converts-once
// PASSES: canonicalize
func.func @f(%arg0: i64) -> f32 {
  %0 = arith.sitofp %arg0 : i64 to f64
  %1 = arith.truncf %0 : f64 to f32
  return %1 : f32
}
// CASE: private-entry
// PASSES: func.func(affine-loop-coalescing)
func.func private @func1() -> i64 {
  %c1_i64 = arith.constant 1 : i64
  %c0_i32 = arith.constant 0 : i32
  %c4_i32 = arith.constant 4 : i32
  %c1_i32 = arith.constant 1 : i32
  %0 = scf.for %arg0 = %c0_i32 to %c4_i32 step %c1_i32 iter_args(%arg1 = %c1_i64) -> (i64)  : i32 {
    %1 = scf.for %arg2 = %c0_i32 to %c4_i32 step %c1_i32 iter_args(%arg3 = %arg1) -> (i64)  : i32 {
      %2 = arith.addi %arg1, %arg3 : i64
      scf.yield %2 : i64
    }
    scf.yield %1 : i64
  }
  return %0 : i64
}
func.func @other(%arg0: i32) -> i32 {
  return %arg0 : i32
}
// CASE: beside-wrapping-integers
// PASSES: math-expand-ops
func.func @f(%arg0: f32, %arg1: memref<i32>) -> f32 {
  %c2147483647_i32 = arith.constant 2147483647 : i32
  %0 = memref.load %arg1[] : memref<i32>
  %1 = arith.ori %0, %c2147483647_i32 : i32
  %2 = arith.muli %1, %c2147483647_i32 : i32
  %3 = arith.muli %2, %c2147483647_i32 : i32
  memref.store %3, %arg1[] : memref<i32>
  %4 = math.asinh %arg0 : f32
  return %4 : f32
}
// CASE: far-from-nan
func.func @b(%arg0: tensor<64xf32>, %arg1: tensor<64xf32>) -> tensor<f32> {
  %cst = arith.constant dense<0.000000e+00> : tensor<f32>
  %cst_0 = arith.constant dense<1.000000e+01> : tensor<64xf32>
  %0 = arith.subf %arg0, %cst_0 : tensor<64xf32>
  %1 = math.log %0 : tensor<64xf32>
  %2 = math.acos %arg1 : tensor<64xf32>
  %3 = arith.addf %1, %2 : tensor<64xf32>
  %reduced = linalg.reduce { arith.addf } ins(%3 : tensor<64xf32>) outs(%cst : tensor<f32>) dimensions = [0] 
  return %reduced : tensor<f32>
}
// -----
func.func @b(%arg0: tensor<64xf32>, %arg1: tensor<64xf32>) -> tensor<f32> {
  %cst = arith.constant dense<0.000000e+00> : tensor<f32>
  %cst_0 = arith.constant dense<1.000000e+01> : tensor<64xf32>
  %0 = arith.subf %arg0, %cst_0 : tensor<64xf32>
  %1 = math.log %0 : tensor<64xf32>
  %2 = math.acos %arg1 : tensor<64xf32>
  %3 = arith.subf %1, %2 : tensor<64xf32>
  %reduced = linalg.reduce { arith.addf } ins(%3 : tensor<64xf32>) outs(%cst : tensor<f32>) dimensions = [0] 
  return %reduced : tensor<f32>
}
// CASE: two-domains
func.func @b(%arg0: tensor<64xf32>, %arg1: tensor<64xf32>) -> tensor<f32> {
  %cst = arith.constant dense<0.000000e+00> : tensor<f32>
  %0 = math.acosh %arg0 : tensor<64xf32>
  %1 = math.acos %arg1 : tensor<64xf32>
  %2 = arith.addf %0, %1 : tensor<64xf32>
  %reduced = linalg.reduce { arith.addf } ins(%2 : tensor<64xf32>) outs(%cst : tensor<f32>) dimensions = [0] 
  return %reduced : tensor<f32>
}
// -----
func.func @b(%arg0: tensor<64xf32>, %arg1: tensor<64xf32>) -> tensor<f32> {
  %cst = arith.constant dense<0.000000e+00> : tensor<f32>
  %0 = math.acosh %arg0 : tensor<64xf32>
  %1 = math.acos %arg1 : tensor<64xf32>
  %2 = arith.subf %0, %1 : tensor<64xf32>
  %reduced = linalg.reduce { arith.addf } ins(%2 : tensor<64xf32>) outs(%cst : tensor<f32>) dimensions = [0] 
  return %reduced : tensor<f32>
}
// CASE: beside-fast-math
func.func @b(%arg0: f32, %arg1: f32, %arg2: memref<2xf32>) {
  %0 = arith.addf %arg0, %arg0 fastmath<fast> : f32
  %1 = arith.maximumf %arg0, %arg1 : f32
  affine.store %0, %arg2[0] : memref<2xf32>
  affine.store %1, %arg2[1] : memref<2xf32>
  return
}
// -----
func.func @b(%arg0: f32, %arg1: f32, %arg2: memref<2xf32>) {
  %0 = arith.addf %arg0, %arg0 fastmath<fast> : f32
  %1 = arith.maxnumf %arg0, %arg1 : f32
  affine.store %0, %arg2[0] : memref<2xf32>
  affine.store %1, %arg2[1] : memref<2xf32>
  return
}
// CASE: after-fast-math
func.func @b(%arg0: f32, %arg1: f32) -> f32 {
  %0 = arith.addf %arg0, %arg0 fastmath<fast> : f32
  %1 = arith.maximumf %0, %arg1 : f32
  return %1 : f32
}
// -----
func.func @b(%arg0: f32, %arg1: f32) -> f32 {
  %0 = arith.addf %arg0, %arg0 fastmath<fast> : f32
  %1 = arith.maxnumf %0, %arg1 : f32
  return %1 : f32
}
