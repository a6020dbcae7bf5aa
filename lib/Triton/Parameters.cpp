// The parameters of an imported kernel, which are added as they are first needed.

#include "Parameters.h"

#include "Ttir.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Junction.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"
#include "tile/Layout/SharedTransfer.h"

namespace mlir::tile::triton {

static constexpr llvm::StringLiteral kRoleNames[] = {"value",   "storage", "origin", "address",
                                                     "padding", "memory",  "unit"};

Parameters::Parameters(KernelOp kernel, Operation *function, const ImportTritonPassOptions &options)
    : kernel(kernel), function(function), arguments(function->getRegion(0).getNumArguments()),
      options(options) {}

std::string Parameters::getName(unsigned argument) const {
  if (argument >= arguments)
    return "grid[" + std::to_string(argument - arguments) + "]";
  auto named = dyn_cast<NameLoc>(function->getRegion(0).getArgument(argument).getLoc());
  return named ? named.getName().str() : "#" + std::to_string(argument);
}

int64_t Parameters::getDivisibility(unsigned argument) const {
  auto all = dyn_cast_or_null<ArrayAttr>(findAttribute(function, "arg_attrs"));
  auto own = all && argument < all.size() ? dyn_cast<DictionaryAttr>(all[argument]) : nullptr;
  auto multiple = own ? own.getAs<IntegerAttr>("tt.divisibility") : nullptr;
  return multiple && multiple.getValue().isPowerOf2() ? multiple.getValue().getSExtValue() : 1;
}

Value Parameters::get(Role role, unsigned argument, Type type) {
  for (auto [parameter, value] : llvm::zip_equal(parameters, kernel.getArguments()))
    if (parameter.role == role && parameter.argument == argument && value.getType() == type)
      return value;

  int64_t multiple = role == Role::Padding || role == Role::Unit ? 1 : 0;
  if (role == Role::Value && getIntegerWidth(type) > 1)
    multiple = getDivisibility(argument);
  if (role == Role::Origin) {
    Pointee pointee = *Pointee::of(function->getRegion(0).getArgument(argument).getType());
    int64_t bytes = pointee.block.empty() ? getDivisibility(argument) : kMaxVectorBytes;
    multiple = std::max<int64_t>(bytes / getElementBytes(pointee.element), 1);
  }
  parameters.push_back({role, argument, multiple});

  Builder builder(kernel);
  std::string name = role == Role::Memory ? "memory" : getName(argument);
  if (role == Role::Origin || role == Role::Address || role == Role::Padding)
    name += ("." + kRoleNames[llvm::to_underlying(role)]).str();
  NamedAttrList attributes;
  attributes.set(kNameAttr, builder.getStringAttr(name));
  if (role == Role::Storage || role == Role::Memory)
    attributes.set(kStorageAttr, builder.getUnitAttr());
  if (role == Role::Memory)
    attributes.set(kUnboundedAttr, builder.getUnitAttr());
  unsigned position = kernel.getNumArguments();
  (void)kernel.insertArgument(position, type, attributes.getDictionary(type.getContext()),
                              kernel.getLoc());
  return kernel.getArgument(position);
}

Value Parameters::getGrid(unsigned axis) {
  return get(Role::Value, arguments + axis, IntegerType::get(kernel.getContext(), 64));
}

bool Parameters::expectUnit(unsigned axis) {
  return isRegular(arguments + axis) &&
         get(Role::Unit, arguments + axis, IntegerType::get(kernel.getContext(), 64));
}

void Parameters::expectMultiple(Value parameter, int64_t multiple) {
  parameters[cast<BlockArgument>(parameter).getArgNumber()].multiple = multiple;
}

void Parameters::require(BlockArgument value, const Parameter &parameter) {
  using arith::CmpIPredicate;
  TileBuilder b(getProgramOp(kernel));
  auto holds = [&](Value condition, const Twine &what) {
    RequireOp::create(b, condition, ("'" + tile::getArgumentName(value) + "' " + what).str());
  };
  holds(b.compare(CmpIPredicate::sge, value, 0), "is not negative");
  if (parameter.multiple > 1)
    holds(b.compare(CmpIPredicate::eq, b.apply<arith::AndIOp>(value, parameter.multiple - 1), 0),
          "is a multiple of " + Twine(parameter.multiple));
  if (parameter.argument >= arguments)
    holds(b.compare(CmpIPredicate::sle, value, INT32_MAX), "fits 32 bits");
  else if (parameter.role == Role::Origin)
    holds(b.compare(CmpIPredicate::sle, value, int64_t{1} << 57), "is within the address space");
}

void Parameters::finish() {
  // Facts about any other would only make for more variants.
  SetVector<Value> positions;
  kernel.walk([&](Operation *op) {
    if (auto access = dyn_cast<AccessOpInterface>(op)) {
      positions.insert_range(access.getIndices());
      if (access.getMask())
        positions.insert(access.getMask());
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      positions.insert(loop.getInductionVar());
    } else if (isa<GridOp, arith::DivSIOp, arith::RemSIOp>(op)) {
      positions.insert_range(op->getOperands());
    }
  });
  for (size_t next = 0; next < positions.size(); ++next)
    positions.insert_range(getInputs(positions[next]));

  Builder builder(kernel);
  BitVector unused(parameters.size());
  for (auto [parameter, value] : llvm::zip_equal(parameters, kernel.getArguments())) {
    if (parameter.role != Role::Padding && parameter.role != Role::Unit) {
      unused[value.getArgNumber()] = value.use_empty();
      parameter.multiple = positions.contains(value) ? parameter.multiple : 0;
      if (parameter.multiple != 0 && isRegular(parameter.argument))
        require(value, parameter);
    }
    // No guard could show that its offsets fit 32 bits.
    if (parameter.role == Role::Memory && !value.use_empty())
      kernel->setAttr(kWideOffsetsAttr, builder.getUnitAttr());
    kernel.setArgAttr(value.getArgNumber(), kTritonSourceAttr,
                      builder.getArrayAttr(
                          {builder.getStringAttr(kRoleNames[llvm::to_underlying(parameter.role)]),
                           builder.getI64IntegerAttr(parameter.argument),
                           builder.getI64IntegerAttr(parameter.multiple)}));
  }
  (void)kernel.eraseArguments(unused);
}

} // namespace mlir::tile::triton
