// Builds a plan's instructions, and keeps track of the registers that hold each value.

#include "PlanBuilder.h"

using namespace mlir;
using namespace mlir::tile;

Register PlanBuilder::allocate(int64_t initial) {
  plan.registers.push_back(initial);
  return plan.registers.size() - 1;
}

Register PlanBuilder::getConstant(int64_t value) {
  auto [entry, isNew] = constants.try_emplace(value);
  if (isNew)
    entry->second = allocate(value);
  return entry->second;
}

Register PlanBuilder::emit(Opcode opcode, Register a, std::optional<Register> b,
                           std::optional<Register> c, DType type, uint16_t detail) {
  Register result = allocate(runtime::Comparison::kSkipped);
  plan.instructions.push_back({opcode, type, detail, result, a, b.value_or(a), c.value_or(a)});
  return result;
}

void PlanBuilder::assign(Register to, Register from, std::optional<Register> control) {
  plan.instructions.push_back(
      {.opcode = Opcode::Copy, .result = to, .a = from, .b = control.value_or(from), .c = from});
}

size_t PlanBuilder::jumpUnless(Register condition, bool decidesRequirement) {
  plan.instructions.push_back({.opcode = Opcode::JumpUnless,
                               .detail = decidesRequirement,
                               .a = condition,
                               .b = condition,
                               .c = condition});
  return plan.instructions.size() - 1;
}

void PlanBuilder::jumpBack(size_t target) {
  size_t jump = jumpUnless(getConstant(0));
  plan.instructions[jump].result = target;
}

PlanBuilder::Registers PlanBuilder::defineFresh(ValueRange fresh) {
  for (Value value : fresh) {
    auto array = dyn_cast<ArrayType>(value.getType());
    Registers registers(array ? 2 * array.getRank() : 1);
    for (Register &each : registers)
      each = allocate();
    define(value, std::move(registers));
  }
  return lookUp(fresh);
}

PlanBuilder::Registers PlanBuilder::lookUp(ValueRange defined) const {
  Registers all;
  for (Value value : defined)
    all.append(values.at(value));
  return all;
}

Register PlanBuilder::getExtended(Value integer, bool isUnsigned) {
  unsigned bits = integer.getType().getIntOrFloatBitWidth();
  if (bits == 1 && !isUnsigned)
    return emit(Opcode::Sub, getConstant(0), get(integer));
  if (bits == 1 || bits == 64 || !isUnsigned)
    return get(integer);
  return emit(Opcode::And, get(integer), getConstant((int64_t{1} << bits) - 1));
}
