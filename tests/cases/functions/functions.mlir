// Functions that take arguments, in which the tests plant faults that only some inputs show.
func.func @clamp(%x: i32, %low: i32, %high: i32) -> i32 {
  %below = arith.cmpi slt, %x, %low : i32
  %raised = arith.select %below, %low, %x : i32
  %r = arith.minsi %raised, %high : i32
  return %r : i32
}
// -----
func.func @midpoint(%a: i32, %b: i32) -> i32 {
  %two = arith.constant 2 : i64
  %x = arith.extsi %a : i32 to i64
  %y = arith.extsi %b : i32 to i64
  %sum = arith.addi %x, %y : i64
  %half = arith.divsi %sum, %two : i64
  %r = arith.trunci %half : i64 to i32
  return %r : i32
}
// -----
func.func @leap(%year: i32) -> i1 {
  %zero = arith.constant 0 : i32
  %four = arith.constant 4 : i32
  %century = arith.constant 100 : i32
  %era = arith.constant 400 : i32
  %a = arith.remsi %year, %four : i32
  %b = arith.remsi %year, %century : i32
  %c = arith.remsi %year, %era : i32
  %p = arith.cmpi eq, %a, %zero : i32
  %q = arith.cmpi ne, %b, %zero : i32
  %s = arith.cmpi eq, %c, %zero : i32
  %t = arith.ori %q, %s : i1
  %r = arith.andi %p, %t : i1
  return %r : i1
}
// -----
func.func @gcd(%a: i16, %b: i16) -> i16 {
  %zero = arith.constant 0 : i16
  %r:2 = scf.while (%x = %a, %y = %b) : (i16, i16) -> (i16, i16) {
    %more = arith.cmpi sgt, %y, %zero : i16
    scf.condition(%more) %x, %y : i16, i16
  } do {
  ^bb0(%x: i16, %y: i16):
    %rest = arith.remsi %x, %y : i16
    scf.yield %y, %rest : i16, i16
  }
  return %r#0 : i16
}
// -----
func.func @huber(%x: f32, %y: f32) -> f32 {
  %delta = arith.constant 3.0 : f32
  %half = arith.constant 0.5 : f32
  %d = arith.subf %x, %y : f32
  %size = math.absf %d : f32
  %is_small = arith.cmpf olt, %size, %delta : f32
  %r = scf.if %is_small -> f32 {
    %square = arith.mulf %d, %d : f32
    %v = arith.mulf %square, %half : f32
    scf.yield %v : f32
  } else {
    %v = arith.mulf %size, %delta : f32
    scf.yield %v : f32
  }
  return %r : f32
}
// -----
func.func @quantize(%x: tensor<?xf32>, %out: tensor<?xi8>, %scale: f32) -> tensor<?xi8> {
  %low = arith.constant -128.0 : f32
  %high = arith.constant 127.0 : f32
  %r = linalg.map ins(%x : tensor<?xf32>) outs(%out : tensor<?xi8>) (%v: f32, %o: i8) {
    %scaled = arith.mulf %v, %scale : f32
    %whole = math.roundeven %scaled : f32
    %raised = arith.maxnumf %whole, %low : f32
    %clamped = arith.minnumf %raised, %high : f32
    %q = arith.fptosi %clamped : f32 to i8
    linalg.yield %q : i8
  }
  return %r : tensor<?xi8>
}
// -----
func.func @argmax(%a: memref<?xf32>) -> (f32, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %least = arith.constant 0xFF800000 : f32
  %n = memref.dim %a, %c0 : memref<?xf32>
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%best = %least, %at = %c0) -> (f32, index) {
    %v = memref.load %a[%i] : memref<?xf32>
    %is_better = arith.cmpf ogt, %v, %best : f32
    %b = arith.select %is_better, %v, %best : f32
    %j = arith.select %is_better, %i, %at : index
    scf.yield %b, %j : f32, index
  }
  return %r#0, %r#1 : f32, index
}
// -----
func.func @histogram(%a: memref<24xi8>, %bins: memref<8xi32>) {
  %one = arith.constant 1 : i32
  %five = arith.constant 5 : i8
  %limit = arith.constant 1000 : i32
  affine.for %i = 0 to 24 {
    %v = affine.load %a[%i] : memref<24xi8>
    %top = arith.shrui %v, %five : i8
    %bin = arith.index_castui %top : i8 to index
    %old = memref.load %bins[%bin] : memref<8xi32>
    %more = arith.addi %old, %one : i32
    %new = arith.minsi %more, %limit : i32
    memref.store %new, %bins[%bin] : memref<8xi32>
  }
  return
}
// -----
func.func @window_sum(%a: memref<?xi32>, %from: index, %to: index) -> i64 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i64
  %n = memref.dim %a, %c0 : memref<?xi32>
  %first = arith.maxsi %from, %c0 : index
  %last = arith.minsi %to, %n : index
  %r = scf.for %i = %first to %last step %c1 iter_args(%s = %zero) -> i64 {
    %v = memref.load %a[%i] : memref<?xi32>
    %w = arith.extsi %v : i32 to i64
    %t = arith.addi %s, %w : i64
    scf.yield %t : i64
  }
  return %r : i64
}
// -----
func.func @masked_axpy(%x: memref<?xf32>, %y: memref<?xf32>, %k: f32) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %pad = arith.constant dense<0.0> : vector<8xf32>
  %n = memref.dim %x, %c0 : memref<?xf32>
  %ks = vector.broadcast %k : f32 to vector<8xf32>
  scf.for %i = %c0 to %n step %c8 {
    %left = arith.subi %n, %i : index
    %mask = vector.create_mask %left : vector<8xi1>
    %u = vector.maskedload %x[%i], %mask, %pad : memref<?xf32>, vector<8xi1>, vector<8xf32> into vector<8xf32>
    %p = arith.mulf %u, %ks : vector<8xf32>
    %r = arith.maximumf %p, %pad : vector<8xf32>
    vector.maskedstore %y[%i], %mask, %r : memref<?xf32>, vector<8xi1>, vector<8xf32>
  }
  return
}
// -----
func.func @matmul_relu(%a: tensor<?x?xi8>, %b: tensor<?x?xi8>, %c: tensor<?x?xi32>) -> tensor<?x?xi32> {
  %zero = arith.constant 0 : i32
  %shift = arith.constant 3 : i32
  %d = linalg.matmul ins(%a, %b : tensor<?x?xi8>, tensor<?x?xi8>) outs(%c : tensor<?x?xi32>) -> tensor<?x?xi32>
  %r = linalg.map ins(%d : tensor<?x?xi32>) outs(%d : tensor<?x?xi32>) (%v: i32, %o: i32) {
    %s = arith.shrsi %v, %shift : i32
    %m = arith.maxsi %s, %zero : i32
    linalg.yield %m : i32
  }
  return %r : tensor<?x?xi32>
}
// -----
func.func @triangle(%a: memref<?x?xf32, strided<[?, ?], offset: ?>>, %k: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = memref.dim %a, %c0 : memref<?x?xf32, strided<[?, ?], offset: ?>>
  %n = memref.dim %a, %c1 : memref<?x?xf32, strided<[?, ?], offset: ?>>
  affine.for %i = 0 to %m {
    affine.for %j = 0 to %n {
      affine.if affine_set<(i, j)[k] : (j - i - k - 1 >= 0)>(%i, %j)[%k] {
        affine.store %zero, %a[%i, %j] : memref<?x?xf32, strided<[?, ?], offset: ?>>
      }
    }
  }
  return
}
// -----
func.func @rotate(%a: memref<10xi32>, %b: memref<10xi32>, %by: index) {
  affine.for %i = 0 to 10 {
    %v = affine.load %a[(%i + symbol(%by)) mod 10] : memref<10xi32>
    affine.store %v, %b[%i] : memref<10xi32>
  }
  return
}
// -----
func.func @saturating_add(%a: vector<16xi8>, %b: vector<16xi8>) -> vector<16xi8> {
  %low = arith.constant dense<-128> : vector<16xi16>
  %high = arith.constant dense<127> : vector<16xi16>
  %x = arith.extsi %a : vector<16xi8> to vector<16xi16>
  %y = arith.extsi %b : vector<16xi8> to vector<16xi16>
  %s = arith.addi %x, %y : vector<16xi16>
  %raised = arith.maxsi %s, %low : vector<16xi16>
  %clamped = arith.minsi %raised, %high : vector<16xi16>
  %r = arith.trunci %clamped : vector<16xi16> to vector<16xi8>
  return %r : vector<16xi8>
}
// -----
func.func @search(%sorted: memref<16xi32>, %key: i32) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = arith.constant 16 : index
  %r:2 = scf.while (%low = %c0, %high = %n) : (index, index) -> (index, index) {
    %more = arith.cmpi slt, %low, %high : index
    scf.condition(%more) %low, %high : index, index
  } do {
  ^bb0(%low: index, %high: index):
    %sum = arith.addi %low, %high : index
    %middle = arith.shrsi %sum, %c1 : index
    %v = memref.load %sorted[%middle] : memref<16xi32>
    %is_right = arith.cmpi slt, %v, %key : i32
    %next = arith.addi %middle, %c1 : index
    %l = arith.select %is_right, %next, %low : index
    %h = arith.select %is_right, %high, %middle : index
    scf.yield %l, %h : index, index
  }
  return %r#0 : index
}
// -----
func.func @tariff(%amounts: memref<6xi32>, %code: i32) {
  %special = arith.constant 4711 : i32
  %seven = arith.constant 7 : i32
  %free = arith.constant 250 : i32
  %key = arith.muli %code, %seven : i32
  %is_special = arith.cmpi eq, %key, %special : i32
  affine.for %i = 0 to 6 {
    %v = affine.load %amounts[%i] : memref<6xi32>
    %over = arith.subi %v, %free : i32
    %is_due = arith.cmpi sgt, %over, %seven : i32
    %both = arith.andi %is_special, %is_due : i1
    scf.if %both {
      %tax = arith.divsi %over, %seven : i32
      affine.store %tax, %amounts[%i] : memref<6xi32>
    }
  }
  return
}
// -----
func.func @row_max(%a: memref<?x?xf32>, %out: memref<?xf32>) {
  linalg.reduce ins(%a : memref<?x?xf32>) outs(%out : memref<?xf32>) dimensions = [1] (%v: f32, %best: f32) {
    %m = arith.maximumf %v, %best : f32
    linalg.yield %m : f32
  }
  return
}
// -----
gpu.module @device {
  gpu.func @threshold(%a: memref<200xf32>, %b: memref<200xi32>, %limit: f32) kernel {
    %n = arith.constant 200 : index
    %width = gpu.block_dim x
    %group = gpu.block_id x
    %thread = gpu.thread_id x
    %start = arith.muli %group, %width : index
    %i = arith.addi %start, %thread : index
    %is_inside = arith.cmpi slt, %i, %n : index
    scf.if %is_inside {
      %v = memref.load %a[%i] : memref<200xf32>
      %is_high = arith.cmpf oge, %v, %limit : f32
      %flag = arith.extui %is_high : i1 to i32
      memref.store %flag, %b[%i] : memref<200xi32>
    }
    gpu.return
  }
}
