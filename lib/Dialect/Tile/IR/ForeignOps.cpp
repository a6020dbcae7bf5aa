// The effects of inline assembly, and what LLVM expects of its constraints.

#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::tile;

void AsmOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getPure())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

/// LLVM ends the process on a `$` that it cannot follow.
static LogicalResult verifyText(AsmOp op) {
  llvm::Regex reference(R"(^([$]|[{]:uid[}]|([0-9]+)|[{]([0-9]+)(:[a-zA-Z])?[}]))");
  SmallVector<StringRef> groups;
  for (StringRef rest = op.getText(); rest.contains('$');
       rest = rest.drop_front(groups[0].size())) {
    rest = rest.split('$').second;
    unsigned number = 0;
    if (!reference.match(rest, &groups) ||
        (groups[0].find_first_of("0123456789") != StringRef::npos &&
         ((groups[2].empty() ? groups[3] : groups[2]).getAsInteger(10, number) ||
          number >= op.getNumResults() + op.getNumOperands())))
      return op.emitOpError() << "has a '$' that names no result or operand, before '"
                              << rest.take_front(8) << "'; write '$$' for the sign itself";
  }
  return success();
}

LogicalResult AsmOp::verify() {
  llvm::Regex output("^=&?[bchrlfdq]$"), input("^[bchrlfdqni]$"), clobber("^~[{][a-z]+[}]$");
  size_t outputs = 0, inputs = 0;
  for (StringRef constraint : llvm::split(getConstraints(), ',')) {
    size_t tied = 0;
    bool isTied = !constraint.getAsInteger(10, tied) && tied < getNumResults() &&
                  inputs < getNumOperands() &&
                  getResult(tied).getType() == getOperand(inputs).getType();
    if (inputs == 0 && output.match(constraint))
      ++outputs;
    else if (isTied || input.match(constraint))
      ++inputs;
    else if (!clobber.match(constraint))
      return emitOpError() << "cannot take the constraint '" << constraint
                           << "' there; expected outputs such as '=r', and then inputs such as 'r' "
                              "or the number of a result of the same type";
  }
  if (getNumResults() == 0 || outputs != getNumResults() || inputs != getNumOperands())
    return emitOpError() << "expects a result or more, and a constraint for each of its "
                         << getNumResults() << " results and " << getNumOperands()
                         << " operands, but has " << outputs << " and " << inputs;
  return verifyText(*this);
}
