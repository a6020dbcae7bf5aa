// Lowers a kernel's control flow and arithmetic to host scalars.

#include "Host/Lowering.h"
#include "Host/Host.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/GetElementPtrTypeIterator.h"
#include "llvm/IR/Module.h"

namespace mlir::tile::sim {

using namespace llvm;

static uint32_t getLocation(const Instruction &instruction) {
  return instruction.getDebugLoc() ? instruction.getDebugLoc().getLine() : 0;
}

Lowering::Lowering(Function &kernel, Function &host, Program &program)
    : kernel(kernel), host(host), program(program), builder(kernel.getContext()) {}

void Lowering::lowerParameters() {
  for (Argument &argument : kernel.args()) {
    Value *slot =
        builder.CreateConstGEP1_32(builder.getPtrTy(), host.getArg(1), argument.getArgNo());
    Value *address = builder.CreateLoad(builder.getPtrTy(), slot);
    Scalars &scalars = values[&argument];
    if (argument.hasByValAttr()) {
      program.tensorMaps.push_back(argument.getArgNo());
      scalars.push_back(builder.CreatePtrToInt(address, builder.getInt64Ty()));
      continue;
    }
    for (auto [index, type] : enumerate(builder.getScalarTypes(argument.getType())))
      scalars.push_back(builder.CreateLoad(type, builder.CreateConstGEP1_64(type, address, index)));
  }
  program.parameterCount = kernel.arg_size();
}

Instruction *Lowering::run() {
  builder.SetInsertPoint(BasicBlock::Create(host.getContext(), "", &host));
  words = builder.CreateAlloca(builder.getInt32Ty());
  words->setAlignment(Align(16));
  lowerParameters();
  findUnfinished();
  ReversePostOrderTraversal<Function *> order(&kernel);
  for (BasicBlock *block : order)
    blocks[block] = BasicBlock::Create(host.getContext(), "", &host);
  builder.CreateBr(blocks[&kernel.getEntryBlock()]);

  for (BasicBlock *block : order) {
    builder.SetInsertPoint(blocks[block]);
    for (Instruction &instruction : *block) {
      location = getLocation(instruction);
      Lowered scalars = lower(instruction);
      if (!scalars)
        return &instruction;
      values[&instruction] = std::move(*scalars);
    }
  }
  for (BasicBlock *block : order)
    for (PHINode &phi : block->phis())
      for (auto [value, from] : zip(phi.incoming_values(), phi.blocks()))
        if (BasicBlock *lowered = blocks.lookup(from))
          for (auto [scalar, incoming] : zip_equal(get(&phi), get(value)))
            cast<PHINode>(scalar)->addIncoming(incoming, lowered);

  words->setOperand(0, builder.getInt32(wordCount));
  // Unoptimised code spills each value to a slot of its own, and some instructions need several.
  program.frameBytes = 4 * wordCount + uint64_t(48) * host.getInstructionCount();
  return nullptr;
}

/// Gives the constants among the operands their scalars.
bool Lowering::lowerOperands(User &user) {
  auto *call = dyn_cast<CallInst>(&user);
  for (Value *operand : call ? call->args() : user.operands()) {
    auto *constant = dyn_cast<Constant>(operand);
    if (!constant && !isa<Argument, Instruction, BasicBlock>(operand))
      return false;
    if (!constant || values.contains(constant))
      continue;
    Lowered scalars = lowerConstant(*constant);
    if (!scalars)
      return false;
    values[constant] = std::move(*scalars);
  }
  return true;
}

Lowering::Lowered Lowering::lowerConstant(Constant &constant) {
  Type *type = constant.getType();
  if (auto *expression = dyn_cast<ConstantExpr>(&constant)) {
    // The builder folds it again, so the result is valid in every block.
    unique_value instruction(expression->getAsInstruction());
    return lower(cast<Instruction>(*instruction));
  }
  if (auto *global = dyn_cast<GlobalValue>(&constant))
    return global->getAddressSpace() == 3 ? Lowered({builder.getInt64(kSharedBase)}) : std::nullopt;

  Scalars scalars;
  if (isa<UndefValue>(constant) || constant.isNullValue()) {
    for (Type *part : builder.getScalarTypes(type))
      scalars.push_back(
          builder.fromInteger(builder.getInt64(constant.isNullValue() ? 0 : kPoison), part));
  } else if (type->isAggregateType() || type->isVectorTy()) {
    for (unsigned index = 0; Constant *element = constant.getAggregateElement(index); ++index) {
      Lowered part = lowerConstant(*element);
      if (!part)
        return std::nullopt;
      append_range(scalars, *part);
    }
  } else {
    scalars.push_back(builder.CreateBitCast(&constant, builder.getScalarTypes(type)[0]));
  }
  return scalars;
}

Lowering::Lowered Lowering::lower(Instruction &instruction) {
  if (!lowerOperands(instruction))
    return std::nullopt;
  checkUses(instruction);
  if (instruction.isTerminator())
    return lowerTerminator(instruction);

  Scalars scalars;
  switch (instruction.getOpcode()) {
  case Instruction::PHI:
    for (Type *type : builder.getScalarTypes(instruction.getType()))
      scalars.push_back(builder.CreatePHI(type, instruction.getNumOperands()));
    return scalars;
  case Instruction::BitCast:
    return builder.regroup(get(instruction.getOperand(0)),
                           builder.getScalarTypes(instruction.getType()));
  case Instruction::ExtractElement:
  case Instruction::InsertElement:
  case Instruction::ShuffleVector:
  case Instruction::ExtractValue:
  case Instruction::InsertValue:
    return lowerElementAccess(instruction);
  case Instruction::GetElementPtr:
    return lowerAddress(cast<GetElementPtrInst>(instruction));
  case Instruction::Call:
    return lowerCall(cast<CallInst>(instruction));
  default:
    if (isa<AllocaInst>(instruction) || instruction.mayReadOrWriteMemory())
      return lowerMemory(instruction);
    return lowerElementwise(instruction, instruction.operands());
  }
}

Lowering::Lowered Lowering::lowerTerminator(Instruction &terminator) {
  // Blocks are lowered in order, so only a way back leads to one that has begun.
  if (any_of(successors(&terminator), [&](BasicBlock *next) {
        return next == terminator.getParent() || !blocks[next]->empty();
      }))
    callModel(repeatLoop, builder.getVoidTy(), {});
  if (isa<UnreachableInst>(terminator))
    check(Promise::Unreachable, builder.getFalse(), builder.getFalse());
  if (isa<ReturnInst, UnreachableInst>(terminator)) {
    builder.CreateRetVoid();
  } else if (auto *branch = dyn_cast<BranchInst>(&terminator)) {
    BasicBlock *first = blocks[branch->getSuccessor(0)];
    if (branch->isConditional())
      builder.CreateCondBr(getScalar(branch->getCondition()), first,
                           blocks[branch->getSuccessor(1)]);
    else
      builder.CreateBr(first);
  } else if (auto *choice = dyn_cast<SwitchInst>(&terminator)) {
    SwitchInst *lowered =
        builder.CreateSwitch(getScalar(choice->getCondition()), blocks[choice->getDefaultDest()]);
    for (auto option : choice->cases())
      lowered->addCase(option.getCaseValue(), blocks[option.getCaseSuccessor()]);
  } else {
    return std::nullopt;
  }
  return Scalars();
}

/// The number of scalars that come before a part of an aggregate.
static size_t getOffset(ScalarBuilder &builder, Type *type, ArrayRef<unsigned> indices) {
  size_t offset = 0;
  for (unsigned index : indices) {
    for (unsigned earlier = 0; earlier < index; ++earlier)
      offset += builder.getScalarTypes(GetElementPtrInst::getTypeAtIndex(type, earlier)).size();
    type = GetElementPtrInst::getTypeAtIndex(type, index);
  }
  return offset;
}

Lowering::Lowered Lowering::lowerElementAccess(Instruction &instruction) {
  Type *type = instruction.getOperand(0)->getType();
  const Scalars &whole = get(instruction.getOperand(0));
  if (auto *extract = dyn_cast<ExtractValueInst>(&instruction))
    return Scalars(ArrayRef(whole).slice(getOffset(builder, type, extract->getIndices()),
                                         builder.getScalarTypes(extract->getType()).size()));
  Scalars scalars = whole;
  const Scalars &second = get(instruction.getOperand(1));
  if (auto *insert = dyn_cast<InsertValueInst>(&instruction)) {
    llvm::copy(second, scalars.begin() + getOffset(builder, type, insert->getIndices()));
    return scalars;
  }
  if (auto *shuffle = dyn_cast<ShuffleVectorInst>(&instruction)) {
    append_range(scalars, second);
    return map_to_vector<1>(shuffle->getShuffleMask(),
                            [&](int index) { return scalars[std::max(index, 0)]; });
  }

  bool inserts = isa<InsertElementInst>(instruction);
  Value *index = getScalar(instruction.getOperand(inserts ? 2 : 1));
  auto choose = [&](size_t position, Value *ifThere, Value *otherwise) {
    Value *isThere = builder.CreateICmpEQ(index, ConstantInt::get(index->getType(), position));
    if (auto *known = dyn_cast<ConstantInt>(isThere))
      return known->isOne() ? ifThere : otherwise;
    return builder.select(isThere, ifThere, otherwise);
  };
  for (auto [position, element] : enumerate(whole)) {
    if (inserts)
      scalars[position] = choose(position, second[0], element);
    else
      scalars[0] = choose(position, element, scalars[0]);
  }
  scalars.truncate(inserts ? whole.size() : 1);
  return scalars;
}

Lowering::Lowered Lowering::lowerAddress(GetElementPtrInst &address) {
  if (address.getType()->isVectorTy())
    return std::nullopt;
  const DataLayout &layout = kernel.getDataLayout();
  Value *result = getScalar(address.getPointerOperand());
  for (auto step = gep_type_begin(address), end = gep_type_end(address); step != end; ++step) {
    Value *offset = builder.CreateSExtOrTrunc(getScalar(step.getOperand()), builder.getInt64Ty());
    if (StructType *type = step.getStructTypeOrNull())
      offset = builder.getInt64(layout.getStructLayout(type)->getElementOffset(
          cast<ConstantInt>(offset)->getZExtValue()));
    else if (uint64_t stride = step.getSequentialElementStride(layout); stride != 1)
      offset = builder.CreateMul(offset, builder.getInt64(stride));
    result = builder.CreateAdd(result, offset);
  }
  return Scalars{result};
}

Lowering::Lowered Lowering::lowerElementwise(Instruction &instruction, User::op_range operands) {
  Scalars scalars;
  for (size_t index : seq(builder.getScalarTypes(instruction.getType()).size())) {
    SmallVector<Value *, 3> elements;
    for (Value *operand : operands)
      elements.push_back(get(operand)[get(operand).size() == 1 ? 0 : index]);
    scalars.push_back(lowerScalar(instruction, elements));
    if (!scalars.back())
      return std::nullopt;
  }
  return scalars;
}

void Lowering::checkFlags(Instruction &instruction, ArrayRef<Value *> operands) {
  Value *a = operands[0], *b = operands.back();
  if (!a->getType()->isIntegerTy() || a->getType()->getIntegerBitWidth() > 64)
    return;
  auto checkWrap = [&](Promise ifSigned, Promise ifUnsigned) {
    if (instruction.hasNoSignedWrap())
      check(ifSigned, a, b);
    if (instruction.hasNoUnsignedWrap())
      check(ifUnsigned, a, b);
  };
  auto *constant = dyn_cast<ConstantInt>(b);
  switch (instruction.getOpcode()) {
  case Instruction::Add:
    return checkWrap(Promise::SignedAdd, Promise::UnsignedAdd);
  case Instruction::Sub:
    return checkWrap(Promise::SignedSub, Promise::UnsignedSub);
  case Instruction::Mul:
    return checkWrap(Promise::SignedMul, Promise::UnsignedMul);
  case Instruction::Shl:
    return checkWrap(Promise::SignedShift, Promise::UnsignedShift);
  case Instruction::Trunc:
    b = builder.getInt32(instruction.getType()->getScalarSizeInBits());
    return checkWrap(Promise::SignedTrunc, Promise::UnsignedTrunc);
  case Instruction::Or:
    if (cast<PossiblyDisjointInst>(instruction).isDisjoint())
      check(Promise::Disjoint, a, b);
    return;
  default:
    if (isa<PossiblyNonNegInst>(instruction) && instruction.hasNonNeg())
      check(Promise::NonNegative, a, b);
    if (instruction.isIntDivRem() && !(constant && constant->getValue().isStrictlyPositive()))
      check(is_contained({Instruction::SDiv, Instruction::SRem}, instruction.getOpcode())
                ? Promise::SignedDivision
                : Promise::UnsignedDivision,
            a, b);
  }
}

Value *Lowering::lowerCast(CastInst &cast, Value *operand) {
  Type *from = cast.getSrcTy()->getScalarType(), *to = cast.getDestTy()->getScalarType();
  switch (cast.getOpcode()) {
  case Instruction::AddrSpaceCast:
    // A generic address is a global or a private one.
    return from->getPointerAddressSpace() == 3 && to->getPointerAddressSpace() == 0 ? nullptr
                                                                                    : operand;
  case Instruction::PtrToInt:
  case Instruction::IntToPtr:
    return builder.fromInteger(operand, builder.getScalarTypes(to)[0]);
  case Instruction::FPExt:
  case Instruction::FPTrunc:
    return builder.narrow(builder.widen(operand, from), to);
  case Instruction::SIToFP:
  case Instruction::UIToFP:
    // The GPUs' code generators also go through a float.
    return builder.narrow(builder.CreateCast(cast.getOpcode(), operand,
                                             to->is16bitFPTy() ? builder.getFloatTy() : to),
                          to);
  default:
    return builder.CreateCast(cast.getOpcode(), builder.widen(operand, from), to);
  }
}

Value *Lowering::lowerScalar(Instruction &instruction, ArrayRef<Value *> operands) {
  if (auto *call = dyn_cast<CallInst>(&instruction))
    return lowerScalarCall(*call, operands);
  checkFlags(instruction, operands);
  Type *type = instruction.getOperand(0)->getType()->getScalarType();
  auto getNumber = [&](unsigned index) { return builder.widen(operands[index], type); };
  switch (instruction.getOpcode()) {
  case Instruction::Freeze:
    return operands[0];
  case Instruction::Select:
    return builder.select(operands[0], operands[1], operands[2]);
  case Instruction::ICmp: {
    auto &compare = cast<ICmpInst>(instruction);
    // The fast selector does not compare booleans.
    Type *wide = type->isIntegerTy(1) ? builder.getInt8Ty() : operands[0]->getType();
    return builder.CreateICmp(compare.getPredicate(),
                              builder.CreateIntCast(operands[0], wide, compare.isSigned()),
                              builder.CreateIntCast(operands[1], wide, compare.isSigned()));
  }
  case Instruction::FCmp:
    return builder.CreateFCmp(cast<FCmpInst>(instruction).getPredicate(), getNumber(0),
                              getNumber(1));
  case Instruction::FNeg:
    return type->is16bitFPTy() ? builder.CreateXor(operands[0], 0x8000)
                               : builder.CreateFNeg(operands[0]);
  case Instruction::FRem:
    return callMath("fmod", type, operands);
  default:
    if (auto *conversion = dyn_cast<CastInst>(&instruction))
      return lowerCast(*conversion, operands[0]);
    auto *binary = dyn_cast<BinaryOperator>(&instruction);
    if (!binary)
      return nullptr;
    Value *result = builder.CreateBinOp(binary->getOpcode(), getNumber(0), getNumber(1));
    return type->is16bitFPTy() ? builder.narrow(result, type) : result;
  }
}

runtime::Result<std::unique_ptr<Module>> lowerToHost(Function &kernel, Program &program) {
  LLVMContext &context = kernel.getContext();
  // All pointers have 64 bits here, whatever they have on the chip.
  kernel.getParent()->setDataLayout("e-i64:64");
  auto module = std::make_unique<Module>("", context);
  Type *pointer = PointerType::get(context, 0);
  Function *host =
      Function::Create(FunctionType::get(Type::getVoidTy(context), {pointer, pointer}, false),
                       Function::ExternalLinkage, kEntryName, *module);
  host->addFnAttr(Attribute::NoUnwind);

  Instruction *unknown = Lowering(kernel, *host, program).run();
  if (!unknown)
    return module;
  auto *call = dyn_cast<CallInst>(unknown);
  StringRef name = call && call->getCalledFunction() ? call->getCalledFunction()->getName()
                                                     : unknown->getOpcodeName();
  if (call && call->isInlineAsm())
    name = "asm";
  return runtime::Error{runtime::Error::Simulation,
                        ("the simulator has no model of this '" + name + "'").str(),
                        program.locations[getLocation(*unknown)]};
}

} // namespace mlir::tile::sim
