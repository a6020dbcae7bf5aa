// The per-thread level. Internal: nothing here is kept stable between releases.

#ifndef TILE_DIALECT_SIMT_IR_SIMTOPS_TD
#define TILE_DIALECT_SIMT_IR_SIMTOPS_TD

include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Simt_Dialect : Dialect {
  let name = "simt";
  let cppNamespace = "::mlir::tile::simt";
  let summary = "Internal. What one GPU thread does, for any vendor";
  let description = [{
    A kernel at this level is a `func.func` over scalars, with `arith`, `math`, `scf`, the scalar
    forms of `tile.div` and its kin, and `llvm` pointers, `getelementptr`, `alloca` and short
    vectors. Address space 1 is global memory, 3 is shared memory, and 7 is the shared memory of any
    CTA of the cluster.

    The function carries `simt.threads`, `simt.cluster` (the hardware cluster's size, 1 for none),
    `simt.shared_bytes` and optionally `simt.min_ctas` (CTAs that should fit one multiprocessor).
    An argument marked `simt.tensor_map` is a generic pointer to a 128-byte map passed by value.
  }];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

class Simt_Op<string mnemonic, list<Trait> traits = []> : Op<Simt_Dialect, mnemonic, traits>;

// An op without operands or results.
class Simt_Statement<string mnemonic> : Simt_Op<mnemonic> {
  let assemblyFormat = "attr-dict";
}

// An op that waits until at most `pending` committed groups are in flight.
class Simt_Wait<string mnemonic> : Simt_Op<mnemonic> {
  let arguments = (ins I32Attr:$pending);
  let assemblyFormat = "$pending attr-dict";
}

def Simt_Pointer : Type<CPred<"::llvm::isa<::mlir::LLVM::LLVMPointerType>($_self)">, "pointer">;
class Simt_PointerIn<int space, string what> : Type<
    CPred<"$_self == ::mlir::LLVM::LLVMPointerType::get($_self.getContext(), " # space # ")">,
    "pointer to " # what>,
  BuildableType<"::mlir::LLVM::LLVMPointerType::get($_builder.getContext(), " # space # ")">;
def Simt_MapPointer : Simt_PointerIn<0, "a tensor map">;
def Simt_GlobalPointer : Simt_PointerIn<1, "global memory">;
def Simt_SharedPointer : Simt_PointerIn<3, "shared memory">;
def Simt_PeerPointer : Simt_PointerIn<7, "a cluster's shared memory">;

def Simt_Word : AnyTypeOf<[I8, I16, I32, I64, FixedVectorOfLengthAndType<[2, 4], [I32]>]>;

class Simt_Enum<string name, list<string> cases> : I32EnumAttr<name, name,
    !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::mlir::tile::simt";
}
def Simt_Ordering : Simt_Enum<"Ordering", ["Relaxed", "Acquire", "Release"]>;
def Simt_ShuffleMode : Simt_Enum<"ShuffleMode", ["Xor", "Index"]>;
def Simt_AtomicOperation : Simt_Enum<"AtomicOperation",
                                     ["Add", "Max", "Min", "UMax", "UMin", "Exchange",
                                      "And", "Or", "Xor"]>;
def Simt_Operand : Simt_Enum<"OperandKind",
                             ["F16", "BF16", "E4M3", "E5M2", "S8", "U8", "TF32", "F32", "F64",
                              "E2M1"]>;
// A scale serves 32 elements if it is an E8M0, and 16 if it is an E4M3.
def Simt_Scale : Simt_Enum<"ScaleKind", ["E8M0", "E4M3"]>;

//===------------------------------------------------------------------------------------------===//
// Position
//===------------------------------------------------------------------------------------------===//

def Simt_ThreadIdOp : Simt_Op<"thread_id", [Pure]> {
  let summary = "The thread's number in its CTA";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_WarpIdOp : Simt_Op<"warp_id", [Pure]> {
  let summary = "The warp's number in its CTA, in a scalar register, for the tensor mover";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_CtaIdOp : Simt_Op<"cta_id", [Pure]> {
  let summary = "The CTA's number in the launch, whose low bits are its rank in the cluster";
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_SharedBaseOp : Simt_Op<"shared_base", [Pure]> {
  let summary = "The start of the CTA's shared memory, aligned to 1,024 bytes";
  let results = (outs Simt_SharedPointer:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_PeerAddressOp : Simt_Op<"peer_address", [Pure]> {
  let summary = "The same place in the shared memory of the cluster's CTA with this rank";
  let arguments = (ins Simt_SharedPointer:$address, I32:$rank);
  let results = (outs Simt_PeerPointer:$result);
  let assemblyFormat = "$address `,` $rank attr-dict";
}

//===------------------------------------------------------------------------------------------===//
// Memory
//===------------------------------------------------------------------------------------------===//

def Simt_LoadOp : Simt_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "Reads a naturally aligned word, or gives `otherwise` if the predicate is false";
  let description = "With an ordering, a word of up to 8 bytes is read atomically, device-wide.";
  let arguments = (ins Simt_Pointer:$address, Optional<I1>:$predicate,
                       Optional<Simt_Word>:$otherwise, OptionalAttr<Simt_Ordering>:$ordering);
  let results = (outs Simt_Word:$result);
  let assemblyFormat = [{
    ($ordering^)? $address (`if` $predicate^ `else` $otherwise `:` type($otherwise))? attr-dict
    `from` type($address) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Simt_StoreOp : Simt_Op<"store"> {
  let summary = "Writes a naturally aligned word, unless the predicate is false";
  let description = "With an ordering, a word of up to 8 bytes is written atomically, device-wide.";
  let arguments = (ins Simt_Word:$value, Simt_Pointer:$address, Optional<I1>:$predicate,
                       OptionalAttr<Simt_Ordering>:$ordering);
  let assemblyFormat = [{
    ($ordering^)? $value `,` $address (`if` $predicate^)? attr-dict
    `:` type($value) `,` type($address)
  }];
}

def Simt_BufferLoadOp : Simt_Op<"buffer_load"> {
  let summary = "Reads the aligned word `offset` bytes after a base that the warp has in common";
  let description = "The offset is unsigned. From `kBufferBytes` up, nothing is read and the word is 0.";
  let arguments = (ins Simt_GlobalPointer:$base, I32:$offset);
  let results = (outs Simt_Word:$result);
  let assemblyFormat = "$base `[` $offset `]` attr-dict `:` type($result)";
}

def Simt_BufferStoreOp : Simt_Op<"buffer_store"> {
  let summary = "Writes the word that `buffer_load` would read, if there is one";
  let arguments = (ins Simt_Word:$value, Simt_GlobalPointer:$base, I32:$offset);
  let assemblyFormat = "$value `,` $base `[` $offset `]` attr-dict `:` type($value)";
}

def Simt_AtomicOp : Simt_Op<"atomic", [AllTypesMatch<["value", "result"]>]> {
  let summary = "A relaxed, device-wide update that gives the old value";
  let description = "On floats, `max` and `min` propagate NaN.";
  let arguments = (ins Simt_AtomicOperation:$kind, Simt_Pointer:$address,
                       AnyTypeOf<[I32, I64, F16, BF16, F32, F64]>:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$kind $address `,` $value attr-dict `:` type($address) `,` type($value)";
}

def Simt_AddWordOp : Simt_Op<"add_word"> {
  let summary = "Adds neighbouring floats to an aligned word, each as by a relaxed `simt.atomic`";
  let description = "It does nothing if the predicate is false, and may flush subnormal `f32`s.";
  let arguments = (ins Simt_GlobalPointer:$address, I1:$predicate,
                       Variadic<AnyTypeOf<[F16, BF16, F32]>>:$values);
  let assemblyFormat = "$values `to` $address `if` $predicate attr-dict `:` type($values)";
}

def Simt_CompareExchangeOp : Simt_Op<"compare_exchange",
                                     [AllTypesMatch<["expected", "value", "result"]>]> {
  let summary = "A relaxed, device-wide compare-and-swap that gives the old value";
  let arguments = (ins Simt_Pointer:$address, AnyTypeOf<[I32, I64]>:$expected, AnyType:$value);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $address `,` $expected `,` $value attr-dict `:` type($address) `,` type($value)
  }];
}

def Simt_FenceOp : Simt_Statement<"fence"> {
  let summary = "Acquires and releases across the device, or does only one of the two";
  let arguments = (ins UnitAttr:$only_acquires, UnitAttr:$only_releases);
}

def Simt_SharedFenceOp : Simt_Statement<"shared_fence"> {
  let summary = "Releases the thread's accesses to its CTA's shared memory to the cluster";
  let description = "With a relaxed `cluster_arrive` after it, it does not wait for global memory.";
}

def Simt_ProxyFenceOp : Simt_Statement<"proxy_fence"> {
  let summary = "Orders the thread's accesses to shared memory before later asynchronous ones";
}

//===------------------------------------------------------------------------------------------===//
// Cooperation
//===------------------------------------------------------------------------------------------===//

def Simt_ShuffleOp : Simt_Op<"shuffle", [SameOperandsAndResultType]> {
  let summary = "Reads the value of lane `lane`, or of the own lane xor `lane`; all lanes take part";
  let arguments = (ins Simt_ShuffleMode:$mode, I32:$value, I32:$lane);
  let results = (outs I32:$result);
  let assemblyFormat = "$mode $value `,` $lane attr-dict `:` type($result)";
}

def Simt_BallotOp : Simt_Op<"ballot"> {
  let summary = "The warp's predicates, with lane 0 in the lowest bit; all lanes take part";
  let arguments = (ins I1:$predicate);
  let results = (outs I64:$result);
  let assemblyFormat = "$predicate attr-dict";
}

def Simt_ElectOp : Simt_Op<"elect"> {
  let summary = "True in one lane of the warp, always the same; all lanes take part";
  let results = (outs I1:$result);
  let assemblyFormat = "attr-dict";
}

def Simt_WarpBarrierOp : Simt_Statement<"warp_barrier"> {
  let summary = "Joins the warp's lanes and orders their accesses";
}

def Simt_BarrierOp : Simt_Op<"barrier"> {
  let summary = "Joins the CTA's threads, or only its first `threads`, and orders their accesses";
  let arguments = (ins OptionalAttr<I32Attr>:$threads);
  let assemblyFormat = "($threads^)? attr-dict";
}

def Simt_NamedBarrierOp : Simt_Op<"named_barrier"> {
  let summary = "Waits at barrier `id` until `threads` have come, or with `arrive` only counts";
  let description = "`simt.barrier` uses the ids below 2.";
  let arguments = (ins I32:$id, I32Attr:$threads, UnitAttr:$arrive);
  let assemblyFormat = "(`arrive` $arrive^)? $id `of` $threads attr-dict";
}

def Simt_ClusterArriveOp : Simt_Op<"cluster_arrive"> {
  let summary = "Arrives at the hardware cluster's barrier, releasing unless it is `relaxed`";
  let arguments = (ins UnitAttr:$relaxed);
  let assemblyFormat = "(`relaxed` $relaxed^)? attr-dict";
}

def Simt_ClusterWaitOp : Simt_Statement<"cluster_wait"> {
  let summary = "Waits for every thread of the hardware cluster to arrive, and acquires";
}

def Simt_PauseOp : Simt_Statement<"pause"> {
  let summary = "Lets other warps run for a moment, in a polling loop that holds the whole warp";
}

def Simt_SetRegistersOp : Simt_Op<"set_registers"> {
  let summary = "Raises or lowers the registers of each thread of a warp group";
  let arguments = (ins I32Attr:$count, UnitAttr:$raise);
  let assemblyFormat = "(`raise` $raise^)? $count attr-dict";
}

//===------------------------------------------------------------------------------------------===//
// Asynchronous copies
//===------------------------------------------------------------------------------------------===//

def Simt_CopyAsyncOp : Simt_Op<"copy_async"> {
  let summary = "Starts to fill 4, 8 or 16 bytes of shared memory";
  let description = "Only the first `valid` bytes are read; the rest become zero.";
  let arguments = (ins Simt_SharedPointer:$destination, Simt_GlobalPointer:$source, I32Attr:$bytes,
                       I32:$valid);
  let assemblyFormat = "$destination `,` $source `,` $valid `of` $bytes attr-dict";
}

def Simt_CopyCommitOp : Simt_Statement<"copy_commit"> {
  let summary = "Closes a group of the thread's `copy_async`s";
}

def Simt_CopyWaitOp : Simt_Wait<"copy_wait"> {
  let summary = "Waits until at most `pending` of the thread's groups of copies are in flight";
}

def Simt_MbarrierInitOp : Simt_Op<"mbarrier_init"> {
  let summary = "Sets up an 8-byte barrier whose phases each take `count` arrivals";
  let arguments = (ins Simt_SharedPointer:$barrier, I32Attr:$count);
  let assemblyFormat = "$barrier `,` $count attr-dict";
}

def Simt_MbarrierArriveOp : Simt_Op<"mbarrier_arrive"> {
  let summary = "Arrives, after adding `bytes` to what the phase expects from bulk copies";
  let description = "The barrier may be a peer's, and then there are no `bytes`.";
  let arguments = (ins AnyTypeOf<[Simt_SharedPointer, Simt_PeerPointer]>:$barrier,
                       OptionalAttr<I32Attr>:$bytes);
  let assemblyFormat = "$barrier (`expect` $bytes^)? attr-dict `:` type($barrier)";
}

def Simt_MbarrierWaitOp : Simt_Op<"mbarrier_wait"> {
  let summary = "Waits until the phase with this parity is complete";
  let arguments = (ins Simt_SharedPointer:$barrier, I32:$parity);
  let assemblyFormat = "$barrier `,` $parity attr-dict";
}

def Simt_BulkLoadOp : Simt_Op<"bulk_load", [AttrSizedOperandSegments]> {
  let summary = "Starts to copy one box of a tensor map, which completes on a barrier";
  let description = [{
    Coordinates run from the innermost axis. With `multicast`, the box and the completion reach the
    same places in each CTA of the cluster whose bit is set.
  }];
  let arguments = (ins Simt_SharedPointer:$destination, Simt_MapPointer:$map,
                       Simt_SharedPointer:$barrier, Variadic<I32>:$coordinates,
                       Optional<I16>:$multicast);
  let assemblyFormat = [{
    $destination `,` $map `[` $coordinates `]` `on` $barrier (`multicast` $multicast^)? attr-dict
  }];
}

def Simt_BulkStoreOp : Simt_Op<"bulk_store"> {
  let summary = "Starts to copy one box from shared memory to a tensor map";
  let arguments = (ins Simt_SharedPointer:$source, Simt_MapPointer:$map,
                       Variadic<I32>:$coordinates);
  let assemblyFormat = "$source `,` $map `[` $coordinates `]` attr-dict";
}

def Simt_BulkCommitOp : Simt_Statement<"bulk_commit"> {
  let summary = "Closes a group of the thread's bulk stores";
}

def Simt_BulkWaitOp : Simt_Wait<"bulk_wait"> {
  let summary = "Waits until at most `pending` groups of bulk stores still read shared memory";
}

class Simt_BoxOp<string mnemonic> : Simt_Op<mnemonic, [AttrSizedOperandSegments]> {
  dag box = (ins Simt_SharedPointer:$shared, Simt_GlobalPointer:$global, Variadic<I32>:$extents,
                 Variadic<I32>:$strides, DenseI64ArrayAttr:$box, I32Attr:$element_bytes);
  string boxFormat = [{
    $shared `,` $global `[` $extents `]` `by` `[` $strides `]` `in` $box `of` $element_bytes
  }];
}

def Simt_BoxLoadOp : Simt_BoxOp<"box_load"> {
  let summary = "The warp has the tensor mover start to copy a box to shared memory";
  let description = [{
    Axes run from the innermost, which is contiguous. The others have unsigned strides in elements.
    Each extent, at most the box's side, is how much of it is in the array; the rest becomes zero.
    After each `interval` bytes of shared memory, `gap` bytes are skipped. With `multicast`, the same
    warp of each CTA whose bit is set asks for the same box, and memory is read once.
  }];
  let arguments = !con(box, (ins DefaultValuedAttr<I32Attr, "0">:$gap,
                                 DefaultValuedAttr<I32Attr, "0">:$interval,
                                 Optional<I16>:$multicast));
  let assemblyFormat = boxFormat # "(`multicast` $multicast^)? attr-dict";
}

def Simt_BoxStoreOp : Simt_BoxOp<"box_store"> {
  let summary = "The inverse of `box_load`, without gaps; what is beyond an extent is not written";
  let arguments = box;
  let assemblyFormat = boxFormat # "attr-dict";
}

def Simt_BoxWaitOp : Simt_Wait<"box_wait"> {
  let summary = "Waits until at most `pending` of the warp's boxes, the newest, are in flight";
}

//===------------------------------------------------------------------------------------------===//
// Matrix units
//===------------------------------------------------------------------------------------------===//

def Simt_LoadMatrixOp : Simt_Op<"load_matrix"> {
  let summary = "The warp reads 1, 2 or 4 matrices of 8 x 8 16-bit elements";
  let description = [{
    Lane 8m + r gives the address of row r of matrix m. In result m, lane l gets elements
    2 (l % 4) and 2 (l % 4) + 1 of row l / 4 of that matrix, or of its transpose.
  }];
  let arguments = (ins Simt_SharedPointer:$address, UnitAttr:$transposed);
  let results = (outs Variadic<I32>:$results);
  let assemblyFormat = "(`transposed` $transposed^)? $address attr-dict `:` type($results)";
}

def Simt_LoadTransposedOp : Simt_Op<"load_transposed"> {
  let summary = "Each eight lanes name the rows of a matrix of 16-bit elements, and get its columns";
  let arguments = (ins Simt_SharedPointer:$address);
  let results = (outs FixedVectorOfLengthAndType<[4], [I32]>:$result);
  let assemblyFormat = "$address attr-dict `:` type($result)";
}

def Simt_StoreMatrixOp : Simt_Op<"store_matrix"> {
  let summary = "The inverse of `load_matrix`";
  let arguments = (ins Simt_SharedPointer:$address, Variadic<I32>:$values, UnitAttr:$transposed);
  let assemblyFormat = "(`transposed` $transposed^)? $address `,` $values attr-dict";
}

def Simt_MmaOp : Simt_Op<"mma", [AttrSizedOperandSegments]> {
  let summary = "One warp's matrix instruction of shape [m, n, k]";
  let description = [{
    `a` and `b` are the lane's fragments packed into `i32`s (`f64`s for that type), in the
    instruction's own order. The accumulators are `f32`, `i32` or `f64` scalars.
  }];
  let arguments = (ins DenseI64ArrayAttr:$shape, Simt_Operand:$a_kind, Simt_Operand:$b_kind,
                       Variadic<AnyTypeOf<[I32, F64]>>:$a, Variadic<AnyTypeOf<[I32, F64]>>:$b,
                       Variadic<AnyTypeOf<[F32, I32, F64]>>:$acc);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    $shape $a_kind `(` $a `)` $b_kind `(` $b `)` `(` $acc `)` attr-dict
    `:` functional-type(operands, results)
  }];
}

def Simt_ScaledMmaOp : Simt_Op<"scaled_mma", [AttrSizedOperandSegments]> {
  let summary = "One warp's instruction with block scales, 16 x 8 and 32 bytes deep";
  let description = "Each operand's scales are in a word, from `byte` on. The rest is as in `mma`.";
  let arguments = (ins Simt_Operand:$a_kind, Simt_Operand:$b_kind, Simt_Scale:$scale_kind,
                       Variadic<I32>:$a, Variadic<I32>:$b, Variadic<F32>:$acc, I32:$a_scales,
                       I32:$b_scales, I32Attr:$byte);
  let results = (outs Variadic<F32>:$results);
  let assemblyFormat = [{
    $a_kind `(` $a `)` $b_kind `(` $b `)` `(` $acc `)` $scale_kind `(` $a_scales `,` $b_scales `)`
    `from` $byte attr-dict `:` type($results)
  }];
}

def Simt_MatrixDescriptorOp : Simt_Op<"matrix_descriptor", [Pure]> {
  let summary = "Describes an operand of `group_mma` or `tensor_mma` in shared memory";
  let description = [{
    `leading` and `stride` are the instruction's two byte offsets, and `swizzle` is 0, 32, 64 or 128
    bytes. Adding n to the result moves the address by 16 n bytes.
  }];
  let arguments = (ins Simt_SharedPointer:$address, I32Attr:$leading, I32Attr:$stride,
                       I32Attr:$swizzle);
  let results = (outs I64:$result);
  let assemblyFormat = "$address `leading` $leading `stride` $stride `swizzle` $swizzle attr-dict";
}

def Simt_GroupMmaOp : Simt_Op<"group_mma", [AttrSizedOperandSegments]> {
  let summary = "Starts a warp group's matrix instruction of shape [m, n, k]";
  let description = [{
    `a` is one descriptor or four `i32`s, and `b` is a descriptor. An operand in shared memory is
    contiguous along k unless it is transposed. If `accumulate` is false, `acc` counts as zero.
    Until `group_mma_wait` hands the results on, only another `group_mma` may use them.
  }];
  let arguments = (ins DenseI64ArrayAttr:$shape, Simt_Operand:$a_kind, Simt_Operand:$b_kind,
                       Variadic<AnyTypeOf<[I32, I64]>>:$a, I64:$b,
                       Variadic<AnyTypeOf<[F32, I32]>>:$acc, I1:$accumulate,
                       UnitAttr:$a_transposed, UnitAttr:$b_transposed);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    $shape $a_kind `(` $a `)` $b_kind `(` $b `)` `(` $acc `)` `if` $accumulate attr-dict
    `:` `(` type($a) `)` `,` `(` type($acc) `)` `->` type($results)
  }];
}

def Simt_GroupMmaFenceOp : Simt_Statement<"group_mma_fence"> {
  let summary = "Orders the thread's register accesses before later `group_mma`s";
}

def Simt_GroupMmaCommitOp : Simt_Statement<"group_mma_commit"> {
  let summary = "Closes a group of `group_mma`s";
}

def Simt_GroupMmaWaitOp : Simt_Op<"group_mma_wait"> {
  let summary = "Waits until at most `pending` groups of `group_mma`s are in flight";
  let description = "It takes and returns the accumulators, so that no use can move above it.";
  let arguments = (ins I32Attr:$pending, Variadic<AnyTypeOf<[F32, I32]>>:$values);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = "$pending `(` $values `)` attr-dict `:` functional-type($values, $results)";
}

//===------------------------------------------------------------------------------------------===//
// Tensor memory
//
// An address is a lane times 65,536, plus a column. With `paired`, an op works on behalf of two CTAs.
//===------------------------------------------------------------------------------------------===//

def Simt_TensorAllocOp : Simt_Op<"tensor_alloc"> {
  let summary = "The warp makes its CTA's only allocation, and writes the address to shared memory";
  let arguments = (ins Simt_SharedPointer:$destination, I32Attr:$columns, UnitAttr:$paired);
  let assemblyFormat = "(`paired` $paired^)? $columns `to` $destination attr-dict";
}

def Simt_TensorFreeOp : Simt_Op<"tensor_free"> {
  let summary = "The warp gives that allocation back";
  let arguments = (ins I32:$address, I32Attr:$columns, UnitAttr:$paired);
  let assemblyFormat = "(`paired` $paired^)? $columns `at` $address attr-dict";
}

def Simt_TensorLoadOp : Simt_Op<"tensor_load"> {
  let summary = "The warp starts to read blocks of tensor memory that lie side by side";
  let description = [{
    A block is `columns` wide. One of 1 column has 32 lanes, one for each thread. One of 4 or 8 has 16
    lanes: thread t gets its quarter t % 4 of lane t / 4, and then of the lane 8 further on.
  }];
  let arguments = (ins I32:$address, I32Attr:$columns);
  let results = (outs Variadic<I32>:$results);
  let assemblyFormat = "$address `by` $columns attr-dict `:` type($results)";
}

def Simt_TensorStoreOp : Simt_Op<"tensor_store"> {
  let summary = "The inverse of `tensor_load`";
  let arguments = (ins I32:$address, I32Attr:$columns, Variadic<I32>:$values);
  let assemblyFormat = "$address `by` $columns `,` $values attr-dict";
}

def Simt_TensorWaitOp : Simt_Op<"tensor_wait"> {
  let summary = "Waits for the warp's loads from tensor memory, or for its `stores`";
  let arguments = (ins UnitAttr:$stores);
  let assemblyFormat = "(`stores` $stores^)? attr-dict";
}

def Simt_TensorFenceOp : Simt_Op<"tensor_fence"> {
  let summary = "Orders the use of tensor memory before a later barrier, or `after` an earlier one";
  let arguments = (ins UnitAttr:$after);
  let assemblyFormat = "(`after` $after^)? attr-dict";
}

def Simt_TensorMmaOp : Simt_Op<"tensor_mma"> {
  let summary = "The thread starts a matrix instruction with m x n sums, 32 bytes deep";
  let description = [{
    `a` is an address in tensor memory or a descriptor, and `b` is a descriptor. With 256 rows, it
    is that of a pair of CTAs, each of which holds half of the rows and half of `b`'s columns. With a
    `scale_kind`, it takes the addresses of both operands' scales, and reads each word from `byte` on.
  }];
  let arguments = (ins I32Attr:$m, I32Attr:$n, Simt_Operand:$a_kind, Simt_Operand:$b_kind,
                       AnyTypeOf<[I32, I64]>:$a, I64:$b, I32:$sums, I1:$accumulate,
                       UnitAttr:$a_transposed, UnitAttr:$b_transposed,
                       OptionalAttr<Simt_Scale>:$scale_kind, Variadic<I32>:$scales,
                       DefaultValuedAttr<I32Attr, "0">:$byte);
  let assemblyFormat = [{
    $m `by` $n $a_kind `(` $a `:` type($a) `)` $b_kind `(` $b `)` `to` $sums `if` $accumulate
    (`scales` $scale_kind^ `(` $scales `)`)? attr-dict
  }];
}

def Simt_TensorCommitOp : Simt_Op<"tensor_commit"> {
  let summary = "Has the end of the thread's `tensor_mma`s arrive at a barrier";
  let description = "With `multicast`, it does so in each CTA of the cluster whose bit is set.";
  let arguments = (ins Simt_SharedPointer:$barrier, Optional<I16>:$multicast, UnitAttr:$paired);
  let assemblyFormat = "(`paired` $paired^)? $barrier (`multicast` $multicast^)? attr-dict";
}

#endif // TILE_DIALECT_SIMT_IR_SIMTOPS_TD
