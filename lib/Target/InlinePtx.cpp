// Translates the ptx dialect to inline assembly.

#include "InlinePtx.h"

#include "mlir/Target/LLVMIR/LLVMTranslationInterface.h"
#include "mlir/Target/LLVMIR/ModuleTranslation.h"
#include "tile/Dialect/Ptx/IR/PtxOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile {
namespace {

using llvm::formatv;
using simt::OperandKind;
using Registers = SmallVector<llvm::Value *>;

/// What a statement does besides giving its outputs.
enum class Effect : uint8_t { Reads, KeepsItsPlace, Any };

/// One statement of inline assembly. Its outputs are declared first; each declaration gives the
/// text that stands for the operand.
class Statement {
public:
  explicit Statement(llvm::IRBuilderBase &builder) : builder(builder) {}

  /// Outputs that start with these values, unless they are `ignored`.
  std::string update(ArrayRef<llvm::Value *> values, bool ignored = false) {
    SmallVector<std::string> names;
    for (llvm::Value *value : values) {
      if (!ignored)
        tied.emplace_back(value, constraints.size());
      outputs.push_back(value->getType());
      names.push_back(declare("=" + getRegisterClass(value)));
    }
    return llvm::join(names, ", ");
  }

  std::string read(ArrayRef<llvm::Value *> values) {
    SmallVector<std::string> names;
    for (llvm::Value *value : values) {
      inputs.push_back(value);
      names.push_back(declare(getRegisterClass(value)));
    }
    return llvm::join(names, ", ");
  }

  Registers emit(const std::string &text, Effect effect) {
    for (auto [value, output] : tied) {
      inputs.push_back(value);
      constraints.push_back(std::to_string(output));
    }
    if (effect != Effect::KeepsItsPlace)
      constraints.emplace_back("~{memory}");

    llvm::Type *result = builder.getVoidTy();
    if (!outputs.empty())
      result =
          outputs.size() == 1 ? outputs[0] : llvm::StructType::get(builder.getContext(), outputs);
    auto parameters = llvm::map_to_vector(inputs, [](llvm::Value *in) { return in->getType(); });
    auto *assembly = llvm::InlineAsm::get(llvm::FunctionType::get(result, parameters, false), text,
                                          llvm::join(constraints, ","), effect != Effect::Reads);
    llvm::CallInst *call = builder.CreateCall(assembly, inputs);
    call->setDoesNotThrow();
    if (effect == Effect::Reads) {
      call->setOnlyReadsMemory();
      call->addFnAttr(llvm::Attribute::WillReturn);
    } else {
      call->setConvergent();
    }

    Registers results;
    for (unsigned index : llvm::seq<unsigned>(outputs.size()))
      results.push_back(outputs.size() == 1 ? call : builder.CreateExtractValue(call, index));
    return results;
  }

private:
  std::string declare(std::string constraint) {
    constraints.push_back(std::move(constraint));
    return "$" + std::to_string(constraints.size() - 1);
  }

  std::string getRegisterClass(llvm::Value *value) const {
    if (value->getType()->isFloatTy())
      return "f";
    switch (builder.GetInsertBlock()->getDataLayout().getTypeSizeInBits(value->getType())) {
    case 1:
      return "b";
    case 16:
      return "h";
    case 32:
      return "r";
    default:
      return "l";
    }
  }

  llvm::IRBuilderBase &builder;
  SmallVector<std::string> constraints;
  SmallVector<llvm::Type *> outputs;
  Registers inputs;
  SmallVector<std::pair<llvm::Value *, size_t>> tied;
};

/// What follows `ld` or `st`.
std::string getQualifiers(std::optional<simt::Ordering> ordering, llvm::Value *address,
                          llvm::Type *word) {
  std::string text = ordering ? formatv(".{0}.gpu", stringifyEnum(*ordering)).str() : "";
  switch (address->getType()->getPointerAddressSpace()) {
  case simt::kGlobalSpace:
    text += ".global";
    break;
  case simt::kSharedSpace:
    text += ".shared";
    break;
  case simt::kPeerSpace:
    text += ".shared::cluster";
    break;
  default:
    break;
  }
  if (auto *vector = dyn_cast<llvm::FixedVectorType>(word))
    text += formatv(".v{0}", vector->getNumElements());
  return text + formatv(".b{0}", word->getScalarSizeInBits()).str();
}

class Translator {
public:
  Translator(llvm::IRBuilderBase &builder, LLVM::ModuleTranslation &translation)
      : builder(builder), translation(translation), statement(builder) {}

  Registers translate(ptx::LoadOp op) {
    llvm::Value *otherwise = getWord(op.getOtherwise(), op.getOrdering());
    std::string qualifiers =
        getQualifiers(op.getOrdering(), lookup(op.getAddress()), otherwise->getType());
    std::string data = statement.update(splitWord(otherwise));
    std::string predicate = statement.read(lookup(op.getPredicate()));
    std::string address = statement.read(lookup(op.getAddress()));
    Registers loaded =
        statement.emit(formatv("@{0} ld{1} {{{2}}, [{3}];", predicate, qualifiers, data, address),
                       op.getOrdering() ? Effect::Any : Effect::Reads);
    return {builder.CreateBitCast(joinWord(loaded, otherwise->getType()),
                                  translation.convertType(op.getType()))};
  }

  Registers translate(ptx::StoreOp op) {
    llvm::Value *word = getWord(op.getValue(), op.getOrdering());
    std::string qualifiers =
        getQualifiers(op.getOrdering(), lookup(op.getAddress()), word->getType());
    std::string predicate = statement.read(lookup(op.getPredicate()));
    std::string address = statement.read(lookup(op.getAddress()));
    std::string data = statement.read(splitWord(word));
    return statement.emit(
        formatv("@{0} st{1} [{2}], {{{3}};", predicate, qualifiers, address, data), Effect::Any);
  }

  Registers translate(ptx::AddWordOp op) {
    Registers values = llvm::map_to_vector(op.getValues(), [&](Value v) { return lookup(v); });
    Type element = op.getValues().front().getType();
    StringRef type = element.isF32() ? "f32" : element.isF16() ? "f16" : "bf16";
    std::string predicate = statement.read(lookup(op.getPredicate()));
    std::string address = statement.read(lookup(op.getAddress()));
    std::string data = statement.read(values);
    return statement.emit(formatv("@{0} red.relaxed.gpu.global.add{1}.v{2}.{3} [{4}], {{{5}};",
                                  predicate, element.isF32() ? "" : ".noftz", values.size(), type,
                                  address, data),
                          Effect::Any);
  }

  Registers translate(ptx::MaskOp op) {
    std::string result = statement.update(lookup(op.getValue()), /*ignored=*/true);
    std::string operands =
        statement.read({lookup(op.getValue()), lookup(op.getKeep()), lookup(op.getFlip())});
    return statement.emit(formatv("lop3.b32 {0}, {1}, 0x6A;", result, operands), Effect::Reads);
  }

  Registers translate(ptx::MbarrierWaitOp op) {
    // The braces keep the names local. A loop that LLVM cannot see does not split the caller's.
    std::string barrier = statement.read(lookup(op.getBarrier()));
    std::string parity = statement.read(lookup(op.getParity()));
    return statement.emit(formatv("{{\n\t.reg .pred done;\n\tretry:\n\t"
                                  "mbarrier.try_wait.parity.shared::cta.b64 done, [{0}], {1};\n\t"
                                  "@!done bra retry;\n\t}",
                                  barrier, parity),
                          Effect::Any);
  }

  Registers translate(ptx::WgmmaOp op) {
    auto *known = dyn_cast<llvm::ConstantInt>(lookup(op.getAccumulate()));
    std::string sums = statement.update(lookup(op.getAcc()), /*ignored=*/known && known->isZero());
    std::string a = statement.read(lookup(op.getA()));
    std::string b = statement.read(lookup(op.getB()));
    std::string accumulate =
        known ? std::to_string(known->getZExtValue()) : statement.read(lookup(op.getAccumulate()));

    // Floats may be negated, and 16-bit operands in shared memory transposed.
    bool isInteger = op.getAcc().front().getType().isInteger();
    bool isShared = op.getA().size() == 1;
    std::string options = isInteger ? "" : ", 1, 1";
    if (op.getAKind() == OperandKind::F16 || op.getAKind() == OperandKind::BF16) {
      if (isShared)
        options += op.getATransposed() ? ", 1" : ", 0";
      options += op.getBTransposed() ? ", 1" : ", 0";
    }
    auto getName = [](OperandKind kind) {
      return stringifyEnum(kind == OperandKind::F32 ? OperandKind::TF32 : kind);
    };
    ArrayRef<int64_t> shape = op.getShape();
    return statement.emit(
        formatv("wgmma.mma_async.sync.aligned.m{0}n{1}k{2}.{3}.{4}.{5} {{{6}}, {7}, {8}, {9}{10};",
                shape[0], shape[1], shape[2], isInteger ? "s32" : "f32", getName(op.getAKind()),
                getName(op.getBKind()), sums, isShared ? a : "{" + a + "}", b, accumulate, options),
        Effect::Any);
  }

  Registers translate(ptx::WgmmaWaitOp op) {
    statement.update(lookup(op.getValues()));
    return statement.emit(formatv("wgmma.wait_group.sync.aligned {0};", op.getPending()),
                          Effect::Any);
  }

  Registers translate(ptx::PinOp op) {
    std::string value = statement.update(lookup(op.getValue()));
    std::string copy =
        "{ .reg .b32 all; activemask.b32 all; and.b32 " + value + ", " + value + ", all; }";
    return statement.emit(op.getAnew() ? copy : "", Effect::KeepsItsPlace);
  }

private:
  llvm::Value *lookup(Value value) const { return translation.lookupValue(value); }
  Registers lookup(OperandRange values) const { return translation.lookupValues(values); }

  /// An ordered access is one scalar, since the elements of a vector are separate accesses.
  llvm::Value *getWord(Value value, std::optional<simt::Ordering> ordering) {
    llvm::Value *word = lookup(value);
    if (!ordering)
      return word;
    return builder.CreateBitCast(word,
                                 builder.getIntNTy(word->getType()->getPrimitiveSizeInBits()));
  }

  /// The registers that hold a word. None is narrower than 16 bits.
  Registers splitWord(llvm::Value *word) {
    auto *vector = dyn_cast<llvm::FixedVectorType>(word->getType());
    if (!vector)
      return {word->getType()->isIntegerTy(8) ? builder.CreateZExt(word, builder.getInt16Ty())
                                              : word};
    Registers registers;
    for (uint64_t index : llvm::seq(vector->getNumElements()))
      registers.push_back(builder.CreateExtractElement(word, index));
    return registers;
  }

  llvm::Value *joinWord(ArrayRef<llvm::Value *> registers, llvm::Type *type) {
    if (!type->isVectorTy())
      return builder.CreateTrunc(registers.front(), type);
    llvm::Value *word = llvm::PoisonValue::get(type);
    for (auto [index, value] : llvm::enumerate(registers))
      word = builder.CreateInsertElement(word, value, index);
    return word;
  }

  llvm::IRBuilderBase &builder;
  LLVM::ModuleTranslation &translation;
  Statement statement;
};

struct PtxTranslation : LLVMTranslationDialectInterface {
  using LLVMTranslationDialectInterface::LLVMTranslationDialectInterface;

  LogicalResult convertOperation(Operation *any, llvm::IRBuilderBase &builder,
                                 LLVM::ModuleTranslation &translation) const override {
    Registers results =
        llvm::TypeSwitch<Operation *, Registers>(any)
            .Case<ptx::LoadOp, ptx::StoreOp, ptx::AddWordOp, ptx::MaskOp, ptx::MbarrierWaitOp,
                  ptx::WgmmaOp, ptx::WgmmaWaitOp, ptx::PinOp>(
                [&](auto op) { return Translator(builder, translation).translate(op); });
    for (auto [result, value] : llvm::zip_equal(any->getResults(), results))
      translation.mapValue(result, value);
    return success();
  }
};

} // namespace

void registerPtxTranslation(DialectRegistry &registry) {
  registry.addExtension(
      +[](MLIRContext *, ptx::PtxDialect *dialect) { dialect->addInterfaces<PtxTranslation>(); });
}

} // namespace mlir::tile
