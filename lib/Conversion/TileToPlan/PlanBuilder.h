// Builds a plan's instructions, and keeps track of the registers that hold each value.

#ifndef TILE_LIB_CONVERSION_TILETOPLAN_PLANBUILDER_H
#define TILE_LIB_CONVERSION_TILETOPLAN_PLANBUILDER_H

#include "tile/Conversion/TileToPlan.h"

#include <map>

namespace mlir::tile {

using runtime::DType;
using runtime::Opcode;
using runtime::Register;

class PlanBuilder {
public:
  /// A scalar has one register. An array has its extents, then its strides.
  using Registers = SmallVector<Register, 4>;

  runtime::Plan plan;

  Register allocate(int64_t initial = 0);
  /// Nothing may write to this register.
  Register getConstant(int64_t value);

  /// Appends an instruction, with a new register for its result. An operand left out repeats `a`.
  Register emit(Opcode opcode, Register a, std::optional<Register> b = {},
                std::optional<Register> c = {}, DType type = DType::Int64, uint16_t detail = 0);
  /// `to` takes the value of `from`, and also depends on `control`.
  void assign(Register to, Register from, std::optional<Register> control = {});

  /// Appends a jump, whose target is `landHere`'s to set, and gives its number.
  size_t jumpUnless(Register condition, bool decidesRequirement = false);
  void landHere(size_t jump) { plan.instructions[jump].result = plan.instructions.size(); }
  void jumpBack(size_t target);

  void define(Value value, Registers registers) { values[value] = std::move(registers); }
  /// Gives each of these values new registers, and gives all of those.
  Registers defineFresh(ValueRange fresh);
  /// The registers of these values, one value after another.
  Registers lookUp(ValueRange defined) const;
  Register get(Value scalar) const { return values.at(scalar).front(); }

  /// An integer's value, extended to 64 bits.
  Register getExtended(Value integer, bool isUnsigned);

private:
  DenseMap<Value, Registers> values;
  std::map<int64_t, Register> constants;
};

/// Whether `translateScalarOp` takes this op, given that it works on scalars.
bool isScalarOp(Operation *op);
Register translateScalarOp(PlanBuilder &builder, Operation *op);

/// The comparisons that a condition is made of, whose values have their registers by now.
std::vector<runtime::Comparison> findComparisons(const PlanBuilder &builder, Value condition,
                                                 KernelOp kernel);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOPLAN_PLANBUILDER_H
