// Runs a launch plan on the arguments of one call.

#include "Evaluation.h"

#include "Numbers.h"

#include <algorithm>
#include <bit>

namespace mlir::tile::runtime {
namespace {

/// What a register depends on. These are the bits of a set.
enum Taint : uint8_t { kOverflow = 1, kResidency = 2 };

/// A loop in a prologue that goes on for longer than this is taken not to end.
constexpr int64_t kMaxIterations = int64_t{1} << 26;

/// Division as the opcode defines it. Only INT64_MIN / -1 overflows.
int64_t divide(Opcode opcode, int64_t a, int64_t b, bool &overflow) {
  bool isRemainder = opcode == Opcode::FloorMod || opcode == Opcode::TruncMod;
  if (b == 0 || (b == -1 && isRemainder))
    return 0;
  if (b == -1) {
    overflow = __builtin_sub_overflow(0, a, &a);
    return a;
  }
  int64_t quotient = a / b, rest = a % b;
  bool negative = (rest < 0) != (b < 0);
  switch (opcode) {
  case Opcode::FloorDiv:
    return quotient - (rest != 0 && negative);
  case Opcode::CeilDiv:
    return quotient + (rest != 0 && !negative);
  case Opcode::FloorMod:
    return rest != 0 && negative ? rest + b : rest;
  default:
    return isRemainder ? rest : quotient;
  }
}

/// Granlund and Montgomery's constants: the shift is the logarithm of the divisor, rounded up, and
/// the multiplier is 2^(bits + shift) / divisor, rounded up, less 2^bits.
int64_t getDivisorShift(int64_t divisor) {
  return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(divisor, 1) - 1));
}

int64_t getDivisorMultiplier(int64_t divisor, int64_t bits) {
  divisor = std::max<int64_t>(divisor, 1);
  __uint128_t excess = (__uint128_t{1} << getDivisorShift(divisor)) - divisor;
  return static_cast<int64_t>(((excess << bits) + divisor - 1) / divisor);
}

FloatOrder compare(long double a, long double b) {
  if (a < b)
    return kLess;
  if (a > b)
    return kGreater;
  return a == b ? kEqual : kUnordered;
}

/// The result of an instruction that only computes.
[[gnu::always_inline]] inline int64_t compute(const Instruction &instruction, int64_t a, int64_t b,
                                              int64_t c, bool &overflow) {
  auto ua = static_cast<uint64_t>(a), ub = static_cast<uint64_t>(b);
  auto word = [](uint64_t bits) { return static_cast<int64_t>(bits); };
  int64_t result = 0;
  switch (instruction.opcode) {
  case Opcode::Add:
    overflow = __builtin_add_overflow(a, b, &result);
    return result;
  case Opcode::Sub:
    overflow = __builtin_sub_overflow(a, b, &result);
    return result;
  case Opcode::Mul:
    overflow = __builtin_mul_overflow(a, b, &result);
    return result;
  case Opcode::FloorDiv:
  case Opcode::CeilDiv:
  case Opcode::TruncDiv:
  case Opcode::FloorMod:
  case Opcode::TruncMod:
    return divide(instruction.opcode, a, b, overflow);
  case Opcode::UnsignedDiv:
    return b ? word(ua / ub) : 0;
  case Opcode::UnsignedCeilDiv:
    return b ? word(ua / ub + (ua % ub != 0)) : 0;
  case Opcode::UnsignedMod:
    return b ? word(ua % ub) : 0;
  case Opcode::ShiftLeft:
    result = ub < 64 ? word(ua << ub) : 0;
    overflow = result >> std::min<uint64_t>(ub, 63) != a;
    return result;
  case Opcode::ShiftRight:
    return a >> std::min<uint64_t>(ub, 63);
  case Opcode::UnsignedShiftRight:
    return ub < 64 ? word(ua >> ub) : 0;
  case Opcode::And:
    return a & b;
  case Opcode::Or:
  case Opcode::Either:
    return a | b;
  case Opcode::Xor:
    return a ^ b;
  case Opcode::Min:
    return std::min(a, b);
  case Opcode::Max:
    return std::max(a, b);
  case Opcode::UnsignedMin:
    return word(std::min(ua, ub));
  case Opcode::UnsignedMax:
    return word(std::max(ua, ub));
  case Opcode::Equal:
    return a == b;
  case Opcode::NotEqual:
    return a != b;
  case Opcode::Less:
    return a < b;
  case Opcode::LessEqual:
    return a <= b;
  case Opcode::UnsignedLess:
    return ua < ub;
  case Opcode::UnsignedLessEqual:
    return ua <= ub;
  case Opcode::DivisorMultiplier:
    return getDivisorMultiplier(a, std::clamp<int64_t>(b, 1, 64));
  case Opcode::DivisorShift:
    return getDivisorShift(a);
  case Opcode::Select:
    return a ? b : c;
  case Opcode::Wrap:
  case Opcode::Fit:
    result = wrap(a, instruction.type);
    overflow = instruction.opcode == Opcode::Fit && result != a;
    return result;
  case Opcode::Convert:
    return encode(decode(a, instruction.type), static_cast<DType>(instruction.detail));
  case Opcode::Float:
    return applyFloatFunction(instruction.detail, instruction.type, a, b, c);
  case Opcode::CompareFloats:
    return (compare(decode(a, instruction.type), decode(b, instruction.type)) &
            instruction.detail) != 0;
  case Opcode::Copy:
  case Opcode::JumpUnless:
  case Opcode::Require:
  case Opcode::Guard:
    break;
  }
  return a;
}

/// The taints of the operands that decide an instruction's result.
uint8_t inheritTaint(const Instruction &instruction, const int64_t *registers,
                     const uint8_t *taints) {
  Register a = instruction.a, b = instruction.b, c = instruction.c;
  uint8_t all = taints[a] | taints[b] | taints[c];
  if (all == 0) [[likely]]
    return 0;
  auto eitherIs = [&](int64_t value) {
    return (!taints[a] && registers[a] == value) || (!taints[b] && registers[b] == value);
  };
  switch (instruction.opcode) {
  case Opcode::Select:
    return taints[a] | taints[registers[a] ? b : c];
  case Opcode::Mul:
  case Opcode::And:
    return eitherIs(0) ? 0 : all;
  case Opcode::Either:
    return eitherIs(1) ? 0 : all;
  default:
    return all;
  }
}

[[gnu::cold]] Error describeBreach(const Requirement &requirement, const int64_t *registers,
                                   bool overflowed) {
  const Note &note = requirement.note;
  if (overflowed)
    return {Error::Launch, "requirement failed, because its arithmetic overflows: " + note.message,
            note.where};
  std::string message = "requirement failed: " + note.message;
  for (const Comparison &comparison : requirement.comparisons) {
    int64_t outcome = registers[comparison.outcome];
    if (outcome == Comparison::kSkipped)
      continue;
    auto show = [&](const std::string &text, Register operand) {
      std::string value = formatNumber(registers[operand], comparison.type);
      return text.empty() ? value : (text + " (").append(value).append(")");
    };
    message += "\n  " + show(comparison.lhsText, comparison.lhs) + " " + comparison.symbol + " " +
               show(comparison.rhsText, comparison.rhs) + (outcome ? " is true" : " is false");
  }
  return {Error::Launch, message, note.where};
}

/// Fills in `info` and gives null, or gives the condition of the copy engine's that fails.
const char *describeForCopyEngine(const PlannedTensorMap &map, const Array &array,
                                  TensorMapInfo &info) {
  constexpr int64_t kAlignment = 16, kStrideLimit = int64_t{1} << 40;
  int64_t bytes = getBytes(array.type);
  info = {array.data, array.rank, static_cast<uint32_t>(bytes), map.swizzle};
  if (reinterpret_cast<intptr_t>(array.data) % kAlignment != 0)
    return "its base is a multiple of 16 bytes";
  for (uint32_t k = 0; k < array.rank; ++k) {
    int64_t extent = array.shape[map.axes[k]], stride = array.strides[map.axes[k]] * bytes;
    // The engine's coordinates are signed and have 32 bits.
    if (extent < 1 || extent > INT32_MAX)
      return "its extents are from 1 to 2^31 - 1";
    if (extent == 1)
      stride = k == 0 ? bytes : kAlignment;
    if (k == 0 && stride != bytes)
      return "its inner stride is 1";
    if (k != 0 && (stride <= 0 || stride >= kStrideLimit || stride % kAlignment != 0))
      return "its outer strides are positive multiples of 16 bytes, below 2^40";
    info.extents[k] = extent;
    info.strides[k] = stride;
    info.box[k] = map.box[k];
  }
  return nullptr;
}

} // namespace

Status evaluate(const Plan &plan, const Binding &binding, int64_t resident, Arena &arena,
                Evaluation &evaluation, std::vector<Note> *reasons) {
  size_t count = plan.registers.size();
  evaluation = {arena.allocate<int64_t>(count),
                arena.allocate<TensorMapInfo>(plan.tensorMaps.size())};
  int64_t *registers = evaluation.registers.data();
  uint8_t *taints = arena.allocate<uint8_t>(count).data();
  std::ranges::copy(plan.registers, registers);
  std::ranges::copy(binding.words, registers);
  std::fill_n(taints, count, 0);
  if (plan.resident) {
    registers[*plan.resident] = resident;
    taints[*plan.resident] = kResidency;
  }

  int64_t iterations = 0;
  const Instruction *first = plan.instructions.data(), *end = first + plan.instructions.size();
  for (const Instruction *next = first; next != end;) {
    const Instruction &instruction = *next++;
    int64_t a = registers[instruction.a];
    uint8_t taint = inheritTaint(instruction, registers, taints);
    if (instruction.opcode < Opcode::JumpUnless) [[likely]] {
      bool overflow = false;
      registers[instruction.result] =
          compute(instruction, a, registers[instruction.b], registers[instruction.c], overflow);
      taints[instruction.result] = taint | (overflow ? kOverflow : 0);
      continue;
    }

    bool overflowed = taint & kOverflow;
    if (instruction.opcode == Opcode::JumpUnless) {
      if (instruction.detail && overflowed)
        return Error{Error::Launch,
                     "arithmetic overflows in a condition that a requirement is under",
                     plan.gridLocation};
      if (a)
        continue;
      next = first + instruction.result;
      if (next <= &instruction && ++iterations > kMaxIterations)
        return Error{Error::Launch, "a loop before the grid has not ended after 2^26 iterations",
                     plan.gridLocation};
    } else if (a && !overflowed) {
      continue;
    } else if (instruction.opcode == Opcode::Require) {
      return describeBreach(plan.requirements[instruction.result], registers, overflowed);
    } else {
      const Guard &guard = plan.guards[instruction.result];
      (taint & kResidency ? evaluation.failedByResidency : evaluation.failed) |= guard.assumption;
      if (reasons)
        reasons->push_back({"not assumed, since it does not hold here: " + guard.reason.message,
                            guard.reason.where});
    }
  }

  for (size_t k = 0; k < plan.tensorMaps.size(); ++k) {
    const PlannedTensorMap &map = plan.tensorMaps[k];
    const NamedArray &named = binding.arrays[map.argument];
    Array array = named.array;
    std::array<int64_t, 1 + (2 * TensorMapInfo::kMaxRank)> view;
    if (!map.view.empty()) {
      // If a matrix is not within its vector, its guard has failed.
      if (evaluation.failed & kBulk)
        continue;
      std::ranges::transform(map.view, view.begin(), [&](Register r) { return registers[r]; });
      auto rank = static_cast<uint32_t>(map.axes.size());
      array = {static_cast<char *>(array.data) + (view[0] * getBytes(array.type)), &view[1],
               &view[1 + rank], rank, array.type};
    }
    const char *unmet = describeForCopyEngine(map, array, evaluation.tensorMaps[k]);
    if (!unmet)
      continue;
    // Only a matrix has more axes than its argument.
    bool isView = !map.view.empty() && array.rank <= named.array.rank;
    evaluation.failed |= isView ? kViewMaps : kBulk;
    if (reasons)
      reasons->push_back(
          {(isView ? "no bulk copies of views: this one of '" : "no bulk copies: '") +
               std::string(named.name) + "' can be copied in bulk only if " + unmet,
           map.where});
  }

  auto isExact = [&](Register value) { return !(taints[value] & kOverflow); };
  evaluation.gridIsExact = isExact(plan.programs) && isExact(plan.clusters);
  evaluation.workspacesAreExact =
      std::ranges::all_of(plan.workspaces, isExact, &PlannedWorkspace::bytes);
  return {};
}

} // namespace mlir::tile::runtime
