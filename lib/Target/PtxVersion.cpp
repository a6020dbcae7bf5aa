// The versions of PTX that kernels need, and that CUDA's releases read.

#include "PtxVersion.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace mlir::tile {
namespace {

/// An instruction that came later than the first chip to have it, by the PTX ISA's notes.
struct LateInstruction {
  /// Matches its intrinsic's name, or its inline assembly.
  StringLiteral pattern;
  int64_t version;
  StringLiteral name;
};

constexpr LateInstruction kLateInstructions[] = {
    // Hopper has these from 7.8, but LLVM selects them only from the version that gave them to Ada.
    {R"(^llvm\.nvvm\..*e[45]m[23]x2)", 81, "a conversion of 8-bit floats"},
    {R"( red\.[^ ]*\.v[248]\.)", 81, "an atomic addition of several floats"},
    {R"(^llvm\.nvvm\.mma\.m16n8k32\..*e[45]m[23])", 84, "a product of 8-bit floats"},
    {R"(^llvm\.nvvm\.mma\.m16n8k16\..*e[45]m[23])", 87, "a product of 8-bit floats"},
    {R"(^wgmma\.mma_async[^ ]*\.(s8\.u8|u8\.s8) )", 84, "a product of int8 by uint8"},
    {R"(^llvm\.nvvm\.cp\.async\.bulk\.tensor\.g2s\.cta)", 86, "a bulk load for one CTA"},
    {R"(^llvm\.nvvm\..*block[._]scale)", 88, "a product with block scales"},
};

/// Before 8.1 a kernel's parameters have this many bytes.
constexpr uint64_t kFewParameterBytes = 4096;
constexpr int64_t kManyParametersVersion = 81;

constexpr StringLiteral kSharedFence =
    "llvm.nvvm.fence.release.sync_restrict.space.cta.scope.cluster";
constexpr int64_t kLightFenceVersion = 86;

/// From the PTX ISA's release history. 8.6 came with a driver, but with no toolkit before 12.8.
constexpr std::pair<int64_t, VersionTuple> kReleases[] = {
    {70, VersionTuple(11, 0)}, {71, VersionTuple(11, 1)}, {78, VersionTuple(11, 8)},
    {80, VersionTuple(12, 0)}, {81, VersionTuple(12, 1)}, {84, VersionTuple(12, 4)},
    {87, VersionTuple(12, 8)}, {88, VersionTuple(12, 9)}, {90, VersionTuple(13, 0)},
};

uint64_t countParameterBytes(const Function &kernel) {
  const llvm::DataLayout &layout = kernel.getDataLayout();
  uint64_t bytes = 0;
  for (const Argument &argument : kernel.args()) {
    llvm::Type *type = argument.hasByValAttr() ? argument.getParamByValType() : argument.getType();
    Align alignment = layout.getABITypeAlign(type);
    if (argument.hasByValAttr())
      alignment = argument.getParamAlign().value_or(alignment);
    bytes = alignTo(bytes, alignment) + layout.getTypeAllocSize(type);
  }
  return bytes;
}

/// The names of the intrinsics that the module calls, and its statements of inline assembly.
SmallVector<StringRef> listCallees(const Module &module) {
  SmallPtrSet<const llvm::Value *, 32> seen;
  SmallVector<StringRef> callees;
  for (const Function &function : module)
    for (const Instruction &instruction : instructions(function)) {
      const auto *call = dyn_cast<CallInst>(&instruction);
      if (!call || !seen.insert(call->getCalledOperand()).second)
        continue;
      const auto *assembly = dyn_cast<InlineAsm>(call->getCalledOperand());
      callees.push_back(assembly ? assembly->getAsmString() : call->getCalledOperand()->getName());
    }
  return callees;
}

} // namespace

PtxNeed findPtxNeed(const Module &module, const Chip &chip) {
  PtxNeed need{chip.minPtxVersion, chip.name.str()};
  auto raise = [&](int64_t version, const Twine &reason) {
    if (version > need.version)
      need = {version, reason.str()};
  };
  SmallVector<StringRef> callees = listCallees(module);
  for (const LateInstruction &late : kLateInstructions) {
    Regex pattern(late.pattern);
    if (any_of(callees, [&](StringRef callee) { return pattern.match(callee); }))
      raise(late.version, late.name + " on " + chip.name);
  }
  for (const Function &function : module)
    if (!function.isDeclaration() && countParameterBytes(function) > kFewParameterBytes)
      raise(kManyParametersVersion, "a kernel with over 4 KiB of parameters");
  return need;
}

/// Before PTX 8.6, LLVM makes a full fence of one that does.
static bool onlyAcquires(const Instruction &instruction) {
  const auto *fence = dyn_cast<FenceInst>(&instruction);
  return fence && fence->getOrdering() == AtomicOrdering::Acquire;
}

int64_t settlePtxVersion(Module &module, int64_t needed, int64_t readable) {
  if (readable >= kLightFenceVersion && any_of(module, [](Function &function) {
        return any_of(instructions(function), onlyAcquires);
      }))
    return std::max(needed, kLightFenceVersion);
  Function *fence = module.getFunction(kSharedFence);
  if (!fence || fence->use_empty())
    return needed;
  if (readable >= kLightFenceVersion)
    return std::max(needed, kLightFenceVersion);
  SyncScope::ID cluster = module.getContext().getOrInsertSyncScopeID("cluster");
  for (User *user : make_early_inc_range(fence->users())) {
    auto *call = cast<Instruction>(user);
    IRBuilder<>(call).CreateFence(AtomicOrdering::Release, cluster);
    call->eraseFromParent();
  }
  fence->eraseFromParent();
  return needed;
}

VersionTuple getCudaRelease(int64_t ptxVersion) {
  const auto *found = find_if(kReleases, [&](const auto &row) { return row.first >= ptxVersion; });
  assert(found != std::end(kReleases) && "a chip needs a version that the table lacks");
  return found->second;
}

int64_t getPtxVersion(VersionTuple cudaRelease) {
  int64_t version = 0;
  for (auto [ptx, release] : kReleases)
    if (release <= cudaRelease)
      version = ptx;
  return version;
}

} // namespace mlir::tile
