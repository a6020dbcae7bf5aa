// Lowers a kernel's accesses to memory, and its calls, to calls of models.

#include "Host/Lowering.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"

namespace mlir::tile::sim {

using namespace llvm;

Value *Lowering::callModel(const Model &model, Type *result, ArrayRef<Value *> arguments) {
  SmallVector<Value *> all;
  if (model.call != Model::Call::Pure) {
    Site &site = program.sites.emplace_back(model.site);
    site.location = location;
    all = {host.getArg(0), builder.getAddress(reinterpret_cast<uintptr_t>(&site))};
  }
  append_range(all, arguments);
  return builder.callHost(model.function, result, all);
}

void Lowering::check(Promise promise, Value *a, Value *b) {
  callModel(
      Model(checkPromise, {.bits = a->getType()->getIntegerBitWidth(), .form = unsigned(promise)}),
      builder.getVoidTy(), {builder.toInteger(a, 64), builder.toInteger(b, 64)});
}

//===------------------------------------------------------------------------------------------===//
// Memory
//===------------------------------------------------------------------------------------------===//

static Ordering getOrdering(Instruction &instruction, AtomicOrdering ordering) {
  SyncScope::ID id = getAtomicSyncScopeID(&instruction).value_or(SyncScope::System);
  StringRef name = instruction.getContext().getSyncScopeName(id).value_or("").split('-').first;
  Scope scope = name == "wavefront" || name == "singlethread" ? Scope::Warp
                : name == "workgroup" || name == "block"      ? Scope::Cta
                : name == "cluster"                           ? Scope::Cluster
                                                              : Scope::Device;
  return {ordering != AtomicOrdering::NotAtomic, isAcquireOrStronger(ordering),
          isReleaseOrStronger(ordering), scope};
}

static Site getSite(const DataLayout &layout, Value *address, Type *type, MaybeAlign alignment,
                    Ordering ordering) {
  unsigned space = address->getType()->getPointerAddressSpace();
  uint32_t bytes = layout.getTypeStoreSize(type);
  Number format = type->isHalfTy()     ? Number::F16
                  : type->isBFloatTy() ? Number::BF16
                  : type->isFloatTy()  ? Number::F32
                                       : Number::F64;
  return {.bits = 8 * bytes,
          .alignment = alignment ? uint32_t(alignment->value()) : bytes,
          .space = space == 1                 ? Space::Global
                   : space == 3 || space == 7 ? Space::Shared
                                              : Space::Generic,
          .ordering = ordering,
          .product = {.a = format}};
}

static std::optional<Update> getUpdate(AtomicRMWInst::BinOp operation) {
  constexpr std::pair<AtomicRMWInst::BinOp, Update> updates[] = {
      {AtomicRMWInst::Xchg, Update::Exchange}, {AtomicRMWInst::Add, Update::Add},
      {AtomicRMWInst::Sub, Update::Subtract},  {AtomicRMWInst::And, Update::And},
      {AtomicRMWInst::Or, Update::Or},         {AtomicRMWInst::Xor, Update::Xor},
      {AtomicRMWInst::Max, Update::Max},       {AtomicRMWInst::Min, Update::Min},
      {AtomicRMWInst::UMax, Update::UMax},     {AtomicRMWInst::UMin, Update::UMin},
      {AtomicRMWInst::FAdd, Update::FloatAdd}};
  for (auto [known, update] : updates)
    if (operation == known)
      return update;
  return std::nullopt;
}

Scalars Lowering::load(Site site, Value *address, Type *type, Value *predicate) {
  Value *memory = callModel(Model(beginLoad, site), builder.getPtrTy(), {address, predicate});
  Scalars parts;
  for (auto [index, part] : enumerate(builder.getPackedTypes(type)))
    parts.push_back(
        builder.CreateAlignedLoad(part, builder.CreateConstGEP1_64(part, memory, index), Align(1)));
  return builder.regroup(parts, builder.getScalarTypes(type));
}

void Lowering::store(Site site, Value *address, Value *value, Value *predicate) {
  Scalars parts = builder.regroup(get(value), builder.getPackedTypes(value->getType()));
  wordCount = std::max(wordCount, divideCeil(site.bits, uint64_t{32}));
  for (auto [index, part] : enumerate(parts))
    builder.CreateAlignedStore(part, builder.CreateConstGEP1_64(part->getType(), words, index),
                               Align(1));
  callModel(Model(storeBits, site), builder.getVoidTy(), {address, predicate, words});
}

Value *Lowering::update(Site site, Update kind, Value *address, Value *value, Value *expected) {
  site.form = unsigned(kind);
  Value *old = callModel(Model(updateAtomically, site), builder.getInt64Ty(),
                         {getScalar(address), builder.toInteger(getScalar(value), 64),
                          builder.toInteger(getScalar(expected), 64)});
  return builder.fromInteger(old, getScalar(value)->getType());
}

Lowering::Lowered Lowering::lowerMemory(Instruction &instruction) {
  const DataLayout &layout = kernel.getDataLayout();
  auto describe = [&](auto *access, Type *type, AtomicOrdering ordering) {
    return getSite(layout, access->getPointerOperand(), type, access->getAlign(),
                   getOrdering(instruction, ordering));
  };
  if (auto *allocation = dyn_cast<AllocaInst>(&instruction)) {
    std::optional<TypeSize> bytes = allocation->getAllocationSize(layout);
    if (!bytes)
      return std::nullopt;
    uint64_t offset = alignTo(program.privateBytes, allocation->getAlign());
    program.privateBytes = alignTo(offset + *bytes, 16);
    return Scalars{builder.getInt64(kPrivateBase + offset)};
  }
  if (auto *barrier = dyn_cast<FenceInst>(&instruction)) {
    callModel(Model(fence, {.ordering = getOrdering(instruction, barrier->getOrdering())}),
              builder.getVoidTy(), {});
    return Scalars();
  }
  Type *type = instruction.getAccessType();
  if (!type || type->isAggregateType())
    return std::nullopt;
  if (auto *read = dyn_cast<LoadInst>(&instruction))
    return load(describe(read, type, read->getOrdering()), getScalar(read->getPointerOperand()),
                type, builder.getTrue());
  if (auto *write = dyn_cast<StoreInst>(&instruction)) {
    store(describe(write, type, write->getOrdering()), getScalar(write->getPointerOperand()),
          write->getValueOperand(), builder.getTrue());
    return Scalars();
  }
  if (type->isVectorTy() || layout.getTypeStoreSize(type) > 8)
    return std::nullopt;
  if (auto *swap = dyn_cast<AtomicCmpXchgInst>(&instruction)) {
    Value *old =
        update(describe(swap, type, swap->getSuccessOrdering()), Update::CompareExchange,
               swap->getPointerOperand(), swap->getNewValOperand(), swap->getCompareOperand());
    return Scalars{old, builder.CreateICmpEQ(old, getScalar(swap->getCompareOperand()))};
  }
  auto *atomic = dyn_cast<AtomicRMWInst>(&instruction);
  std::optional<Update> kind = atomic ? getUpdate(atomic->getOperation()) : std::nullopt;
  if (!kind)
    return std::nullopt;
  return Scalars{update(describe(atomic, type, atomic->getOrdering()), *kind,
                        atomic->getPointerOperand(), atomic->getValOperand(),
                        atomic->getValOperand())};
}

/// The call of a `ptx.load` or a `ptx.store` has the ordering, and then the op's operands.
Lowering::Lowered Lowering::lowerPredicated(CallInst &call, bool isLoad) {
  auto isSet = [&](unsigned index) {
    return cast<ConstantInt>(call.getArgOperand(index))->isOne();
  };
  Value *value = call.getArgOperand(isLoad ? 5 : 3), *address = call.getArgOperand(isLoad ? 3 : 4);
  Value *predicate = getScalar(call.getArgOperand(isLoad ? 4 : 5));
  Site site = getSite(kernel.getDataLayout(), address, value->getType(), {},
                      {isSet(0), isSet(1), isSet(2)});
  if (!isLoad) {
    store(site, getScalar(address), value, predicate);
    return Scalars();
  }
  Scalars scalars = load(site, getScalar(address), value->getType(), predicate);
  for (auto [scalar, otherwise] : zip_equal(scalars, get(value)))
    scalar = builder.select(predicate, scalar, otherwise);
  return scalars;
}

//===------------------------------------------------------------------------------------------===//
// Calls
//===------------------------------------------------------------------------------------------===//

constexpr StringLiteral kMakeBuffer = "llvm.amdgcn.make.buffer.rsrc.";

static std::optional<Model> findModel(StringRef name) {
  for (auto find : {findLaneModel, findBarrierModel, findCopyModel, findMoverModel, findMatrixModel,
                    findGroupMatrixModel, findScaledMatrixModel, findTensorMemoryModel,
                    findTensorMatrixModel, findNumberModel})
    if (std::optional<Model> model = find(name))
      return model;
  return std::nullopt;
}

/// The name of the intrinsic, the library function or the `ptx` op that a value calls, if any.
static StringRef getCallee(Value *value) {
  auto *call = dyn_cast<CallInst>(value);
  return call && call->getCalledFunction() ? call->getCalledFunction()->getName().split('#').first
                                           : "";
}

/// Whether an instruction may take an unfinished accumulator, which it then hands on.
static bool handsOn(Value *value) {
  return isa<PHINode, SelectInst, ExtractValueInst>(value) ||
         getCallee(value).starts_with("ptx.wgmma");
}

void Lowering::findUnfinished() {
  SmallVector<Value *> work;
  for (Instruction &instruction : instructions(kernel))
    if (getCallee(&instruction) == "ptx.wgmma")
      work.push_back(&instruction);
  while (!work.empty())
    if (Value *value = work.pop_back_val(); handsOn(value) && unfinished.insert(value).second)
      append_range(work, value->users());
}

void Lowering::checkUses(Instruction &instruction) {
  if (unfinished.empty() || handsOn(&instruction))
    return;
  for (Value *operand : instruction.operands())
    if (unfinished.contains(operand))
      callModel(checkFinished, builder.getVoidTy(), builder.toInteger(getScalar(operand), 32));
}

Scalars Lowering::callPacked(const Model &model, CallInst &call) {
  uint64_t count = 0;
  auto getSlot = [&](Type *type) {
    Value *slot = builder.CreateConstGEP1_64(builder.getInt32Ty(), words, count);
    count += divideCeil(type->getScalarSizeInBits(), 32);
    wordCount = std::max(wordCount, count);
    return slot;
  };
  for (Value *argument : call.args())
    for (Value *part : builder.regroup(get(argument), builder.getPackedTypes(argument->getType())))
      builder.CreateAlignedStore(
          part->getType()->getScalarSizeInBits() < 32 ? builder.toInteger(part, 32) : part,
          getSlot(part->getType()), Align(4));
  Model counted = model;
  counted.site.operandWords = std::exchange(count, 0);
  callModel(counted, builder.getVoidTy(), words);
  Scalars parts;
  for (Type *type : builder.getPackedTypes(call.getType()))
    parts.push_back(builder.CreateAlignedLoad(type, getSlot(type), Align(4)));
  return builder.regroup(parts, builder.getScalarTypes(call.getType()));
}

/// A descriptor stands for its base here, so its other fields come from the call that makes it.
Lowering::Lowered Lowering::lowerBuffered(CallInst &call, bool isLoad) {
  Use *operands = call.arg_begin() + !isLoad;
  if (!getCallee(operands[0]).starts_with(kMakeBuffer))
    return std::nullopt;
  auto *buffer = cast<CallInst>(operands[0]);
  Type *type = isLoad ? call.getType() : call.getArgOperand(0)->getType();
  Site site = getSite(kernel.getDataLayout(), buffer->getArgOperand(0), type, {}, {});
  Value *offset = getScalar(operands[1]);
  Value *isInside = builder.CreateIsNotNull(
      callModel(Model(isInBuffer, site), builder.getInt32Ty(),
                {getScalar(buffer->getArgOperand(2)), offset, getScalar(operands[2])}));
  Value *address = builder.CreateAdd(getScalar(buffer), builder.toInteger(offset, 64));
  if (!isLoad) {
    store(site, address, call.getArgOperand(0), isInside);
    return Scalars();
  }
  Scalars scalars = load(site, address, type, isInside);
  for (Value *&scalar : scalars)
    scalar = builder.select(isInside, scalar, Constant::getNullValue(scalar->getType()));
  return scalars;
}

Lowering::Lowered Lowering::lowerCall(CallInst &call) {
  Function *callee = call.getCalledFunction();
  if (!callee || !callee->isDeclaration())
    return std::nullopt;
  StringRef name = getCallee(&call);
  if (name == "ptx.load" || name == "ptx.store")
    return lowerPredicated(call, name == "ptx.load");
  if (name.starts_with(kMakeBuffer))
    return get(call.getArgOperand(0));
  if (name.starts_with("llvm.amdgcn.raw.ptr.buffer.load.") ||
      name.starts_with("llvm.amdgcn.raw.ptr.buffer.store."))
    return lowerBuffered(call, !call.getType()->isVoidTy());
  if (isa<AssumeInst>(call)) {
    check(Promise::Assumption, getScalar(call.getArgOperand(0)), builder.getFalse());
    return Scalars();
  }
  if (call.isLifetimeStartOrEnd())
    return Scalars();

  auto [entry, isNew] = models.try_emplace(name);
  if (isNew)
    entry->second = findModel(name);
  const std::optional<Model> &model = entry->second;
  if (!model) {
    bool hasElements = !call.getType()->isVoidTy() && !call.getType()->isAggregateType();
    return hasElements && !call.arg_empty() ? lowerElementwise(call, call.args()) : std::nullopt;
  }
  if (model->call == Model::Call::Packed)
    return callPacked(*model, call);

  Scalars arguments;
  for (Value *argument : call.args())
    append_range(arguments, get(argument));
  ScalarTypes types = builder.getScalarTypes(call.getType());
  Value *result = callModel(*model, types.empty() ? builder.getVoidTy() : types[0], arguments);
  return Scalars(types.size(), result);
}

Value *Lowering::callMath(StringRef name, Type *type, ArrayRef<Value *> operands) {
  std::optional<Model> model = findMathModel(name);
  if (!model)
    return nullptr;
  // Through doubles, a fused multiply-add of floats would round twice.
  if (operands.size() == 3 && type->isFloatTy())
    return callModel(fuseMultiplyAdd, type, operands);
  Scalars numbers;
  for (Value *operand : operands)
    numbers.push_back(builder.CreateFPCast(builder.widen(operand, type), builder.getDoubleTy()));
  return builder.narrow(callModel(*model, builder.getDoubleTy(), numbers), type);
}

/// The `exp` of `llvm.exp.f32`, `__nv_expf` or `__ocml_exp_f32`.
static StringRef getStem(StringRef name, Type *type) {
  if (name.consume_front("llvm."))
    return name.split('.').first;
  if (name.consume_front("__ocml_"))
    return name.rsplit('_').first;
  return name.consume_front("__nv_") ? name.drop_back(type->isFloatTy()) : "";
}

Value *Lowering::lowerScalarCall(CallInst &call, ArrayRef<Value *> operands) {
  Function &callee = *call.getCalledFunction();
  Type *result = call.getType()->getScalarType();
  auto hasResultType = [&](Value *argument) { return argument->getType() == call.getType(); };
  if (result->isFloatingPointTy() && all_of(call.args(), hasResultType))
    return callMath(getStem(callee.getName(), result), result, operands);
  if (getStem(callee.getName(), result) == "ldexp")
    return callMath("ldexp", result, {operands[0], builder.CreateSIToFP(operands[1], result)});
  if (auto *extremum = dyn_cast<MinMaxIntrinsic>(&call))
    return builder.select(builder.CreateICmp(extremum->getPredicate(), operands[0], operands[1]),
                          operands[0], operands[1]);

  // The host's code generator has the rest of LLVM's functions of numbers.
  Intrinsic::ID id = callee.getIntrinsicID();
  if (!callee.isIntrinsic() || callee.isTargetIntrinsic() || !callee.doesNotAccessMemory() ||
      !result->isIntegerTy() || callee.getName().starts_with("llvm.vector."))
    return nullptr;
  Scalars numbers;
  for (auto [operand, argument] : zip_equal(operands, call.args())) {
    Type *type = argument->getType()->getScalarType();
    if (type->isPointerTy())
      return nullptr;
    numbers.push_back(builder.widen(operand, type));
  }
  return builder.CreateIntrinsic(result, id, numbers);
}

} // namespace mlir::tile::sim
