// Smooths twelve samples and sums them up for a packet. MLIR 22.1.8 miscompiles it: llvm-project issue 90296.
// RUN: mlir-opt %s --sccp --loop-invariant-code-motion --cse --canonicalize --symbol-dce --convert-scf-to-cf
func.func private @clamp(%x: i32, %low: i32, %high: i32) -> i32 {
  %is_low = arith.cmpi slt, %x, %low : i32
  %raised = arith.select %is_low, %low, %x : i32
  %is_high = arith.cmpi sgt, %raised, %high : i32
  %clamped = arith.select %is_high, %high, %raised : i32
  return %clamped : i32
}

func.func private @mix(%sum: i32, %x: i32) -> i32 {
  %five = arith.constant 5 : i32
  %shifted = arith.shli %sum, %five : i32
  %scaled = arith.subi %shifted, %sum : i32
  %mixed = arith.addi %scaled, %x : i32
  return %mixed : i32
}

func.func @pack(%samples: memref<12xi32>, %smooth: memref<12xi32>, %first: index) -> (i32, i32, i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c12 = arith.constant 12 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %limit = arith.constant 1000 : i32
  %floor = arith.subi %zero, %limit : i32
  %last = arith.subi %c12, %c1 : index

  // Each sample becomes a weighted mean of itself and its neighbours.
  scf.for %i = %c0 to %c12 step %c1 {
    %before = arith.subi %i, %c1 : index
    %after = arith.addi %i, %c1 : index
    %left_at = arith.maxsi %before, %c0 : index
    %right_at = arith.minsi %after, %last : index
    %left = memref.load %samples[%left_at] : memref<12xi32>
    %middle = memref.load %samples[%i] : memref<12xi32>
    %right = memref.load %samples[%right_at] : memref<12xi32>
    %a = func.call @clamp(%left, %floor, %limit) : (i32, i32, i32) -> i32
    %b = func.call @clamp(%middle, %floor, %limit) : (i32, i32, i32) -> i32
    %c = func.call @clamp(%right, %floor, %limit) : (i32, i32, i32) -> i32
    %weighted_a = arith.muli %a, %one : i32
    %weighted_b = arith.muli %b, %two : i32
    %weighted_c = arith.muli %c, %one : i32
    %part = arith.addi %weighted_a, %weighted_b : i32
    %whole = arith.addi %part, %weighted_c : i32
    %mean = arith.shrsi %whole, %two : i32
    memref.store %mean, %smooth[%i] : memref<12xi32>
  }

  // The largest size, and how often the sign changes.
  %start = memref.load %smooth[%c0] : memref<12xi32>
  %peak, %crossings, %end = scf.for %i = %c0 to %c12 step %c1
      iter_args(%most = %zero, %count = %zero, %previous = %start) -> (i32, i32, i32) {
    %x = memref.load %smooth[%i] : memref<12xi32>
    %negated = arith.subi %zero, %x : i32
    %size = arith.maxsi %x, %negated : i32
    %new_most = arith.maxsi %most, %size : i32
    %signs = arith.xori %x, %previous : i32
    %crosses = arith.cmpi slt, %signs, %zero : i32
    %new_count = scf.if %crosses -> i32 {
      %more = arith.addi %count, %one : i32
      scf.yield %more : i32
    } else {
      scf.yield %count : i32
    }
    scf.yield %new_most, %new_count, %x : i32, i32, i32
  }

  // A checksum of each sample and its serial number, which has to fit in a byte.
  %seed = func.call @mix(%peak, %crossings) : (i32, i32) -> i32
  %checksum = scf.for %i = %c0 to %c12 step %c1 iter_args(%sum = %seed) -> i32 {
    %at = arith.addi %i, %c0 : index
    %x = memref.load %smooth[%at] : memref<12xi32>
    %position = arith.addi %first, %at : index
    %byte = arith.index_cast %position : index to i8
    %serial = arith.index_cast %byte : i8 to index
    %distance = arith.subi %serial, %at : index
    %tag = arith.index_cast %distance : index to i32
    %tagged = arith.xori %x, %tag : i32
    %new_sum = func.call @mix(%sum, %tagged) : (i32, i32) -> i32
    scf.yield %new_sum : i32
  }
  return %peak, %crossings, %checksum : i32, i32, i32
}
