// Translates a `tile.plan` into the program that the runtime evaluates.

#include "PlanBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/Messages.h"
#include "tile/Support/Diagnostics.h"

using namespace mlir;
using namespace mlir::tile;

static_assert(runtime::kNarrow == 1 << llvm::to_underlying(Assumption::Narrow) &&
              runtime::kGridFits == 1 << llvm::to_underlying(Assumption::GridFits) &&
              runtime::kBulk == 1 << llvm::to_underlying(Assumption::Bulk) &&
              runtime::kSmallValues == 1 << llvm::to_underlying(Assumption::SmallValues) &&
              runtime::kWholeWords == 1 << getMaxEnumValForAssumption());

static bool isHostOp(Operation *op) {
  if (isa<WorkspaceOp, TensorMapOp>(op))
    return isa<KernelOp, PlanOp>(op->getParentOp());
  auto isHostType = [](Type type) {
    auto array = dyn_cast<ArrayType>(type);
    return array ? !array.getShared() : isElementType(type);
  };
  return llvm::all_of(op->getOperandTypes(), isHostType) &&
         llvm::all_of(op->getResultTypes(), isHostType) &&
         (isa<DimOp, StrideOp, ViewOp, MatrixOp, PickOp, RequireOp, GuardOp, CapOp, DivisorOp,
              arith::SelectOp, scf::IfOp, scf::ForOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(
              op) ||
          isScalarOp(op));
}

Operation *tile::findDeviceOnlyOp(Operation *op) {
  Operation *found = nullptr;
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    if (!found && !isHostOp(inner))
      found = inner;
  });
  return found;
}

static bool holdsChecks(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isa<RequireOp, GuardOp>(inner) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

namespace {

class Translator : PlanBuilder {
public:
  explicit Translator(KernelOp kernel) : kernel(kernel) {}

  FailureOr<runtime::Plan> run(PlanOp op);

private:
  void defineArguments(Block &body);
  void readMessageSites();
  LogicalResult addParameter(Value extra);
  Register findOffset(Value &array);
  LogicalResult addTensorMap(TensorMapOp op);

  /// Gives the registers of what the block's terminator passes on.
  Registers translate(Block &block);
  void translate(Operation *op);
  void translate(ViewOp op);
  void translate(PickOp op);
  void translate(CapOp op);
  void translate(WorkspaceOp op);
  void translate(scf::IfOp op);
  void translate(scf::ForOp op);
  void translate(scf::WhileOp op);

  void check(Opcode opcode, Value condition, size_t number) {
    Register value = get(condition);
    plan.instructions.push_back({.opcode = opcode,
                                 .result = static_cast<Register>(number),
                                 .a = value,
                                 .b = value,
                                 .c = value});
  }

  Registers select(Register condition, ArrayRef<Register> ifTrue, ArrayRef<Register> ifFalse) {
    Registers chosen;
    for (auto [a, b] : llvm::zip_equal(ifTrue, ifFalse))
      chosen.push_back(emit(Opcode::Select, condition, a, b));
    return chosen;
  }

  void assignAll(ArrayRef<Register> to, ArrayRef<Register> from,
                 std::optional<Register> control = {}) {
    for (auto [a, b] : llvm::zip_equal(to, from))
      assign(a, b, control);
  }

  /// For a loop's variables, whose new values may be each other's old ones.
  void assignTogether(ArrayRef<Register> to, ArrayRef<Register> from) {
    assignAll(to,
              llvm::map_to_vector(from, [&](Register value) { return emit(Opcode::Copy, value); }));
  }

  KernelOp kernel;
  /// The address of each workspace.
  DenseMap<Value, Register> addresses;
};

} // namespace

void Translator::readMessageSites() {
  if (auto sites = kernel->getAttrOfType<ArrayAttr>(kAssertionsAttr))
    for (auto site : sites.getAsRange<ArrayAttr>())
      plan.messages.assertions.push_back(
          {cast<StringAttr>(site[0]).str(), getCallChain(cast<LocationAttr>(site[1]))});
  if (auto sites = kernel->getAttrOfType<ArrayAttr>(kPrintsAttr))
    for (auto site : sites.getAsRange<ArrayAttr>()) {
      runtime::PrintSite &print = plan.messages.prints.emplace_back();
      for (Attribute part : site) {
        if (auto type = dyn_cast<TypeAttr>(part))
          print.values.push_back({getDType(type.getValue()), getTileShape(type.getValue()).vec()});
        else
          print.texts.push_back(cast<StringAttr>(part).str());
      }
    }
}

/// The arguments take the first registers, in the order of the device's parameters.
void Translator::defineArguments(Block &body) {
  runtime::Messages &messages = plan.messages;
  for (BlockArgument argument : body.getArguments()) {
    Register first = plan.registers.size();
    if (isa<ArrayType>(argument.getType()))
      allocate();
    defineFresh(argument);
    llvm::append_range(plan.parameters, llvm::seq<Register>(first, plan.registers.size()));

    auto role = kernel.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kProvidedAttr);
    auto provideArray = [&](Register &member, int64_t extent) {
      member = first;
      plan.registers[first + 1] = extent;
      plan.registers[first + 2] = 1;
    };
    if (!role)
      continue;
    if (role == kProvidedFlags)
      provideArray(messages.flags, std::ssize(messages.assertions));
    else if (role == kProvidedFailed)
      provideArray(messages.failed, 1);
    else if (role == kProvidedLog)
      provideArray(messages.log, runtime::Messages::kLogWords);
    else
      messages.token = first;
  }
}

void Translator::translate(ViewOp op) {
  Registers source = lookUp(op.getArray()), extents, strides;
  size_t rank = source.size() / 2;
  Register zero = getConstant(0), inRange = getConstant(1);
  auto bound = op.getBounds().begin();
  for (size_t axis = 0; axis < rank; ++axis) {
    Register extent = source[axis];
    if (axis < op.getSlices().size() && !op.getSlices()[axis]) {
      inRange = emit(Opcode::And, inRange, emit(Opcode::UnsignedLess, get(*bound++), extent));
      continue;
    }
    if (axis < op.getSlices().size()) {
      auto clampNext = [&](Register least) {
        return emit(Opcode::Min, emit(Opcode::Max, get(*bound++), least), source[axis]);
      };
      Register lower = clampNext(zero);
      extent = emit(Opcode::Sub, clampNext(lower), lower);
    }
    extents.push_back(extent);
    strides.push_back(source[rank + axis]);
  }
  Registers view = select(inRange, extents, Registers(extents.size(), zero));
  view.append(strides);
  define(op, std::move(view));
}

void Translator::translate(PickOp op) {
  Registers chosen(size_t{2} * op.getType().getRank(), getConstant(0));
  for (auto [number, array] : llvm::enumerate(op.getArrays())) {
    Register isChosen =
        emit(Opcode::Equal, get(op.getIndex()), getConstant(static_cast<int64_t>(number)));
    chosen = select(isChosen, lookUp(array), chosen);
  }
  define(op, std::move(chosen));
}

void Translator::translate(CapOp op) {
  Register cap = emit(Opcode::Min, get(op.getPrograms()), getConstant(op.getLimitAttr().getInt()));
  plan.cooperative |= op.getCooperative();
  if (op.getCooperative() || op.getWaves()) {
    if (!plan.resident)
      plan.resident = allocate();
    int64_t waves = op.getCooperative() ? 1 : op.getWavesAttr().getInt();
    cap = emit(Opcode::Min, cap, emit(Opcode::Mul, *plan.resident, getConstant(waves)));
  }
  define(op, {cap});
}

void Translator::translate(WorkspaceOp op) {
  size_t rank = op.getExtents().size();
  Registers array(2 * rank);
  Register elements = getConstant(1);
  for (size_t axis : llvm::reverse(llvm::seq(rank))) {
    array[axis] = emit(Opcode::Max, get(op.getExtents()[axis]), getConstant(0));
    array[rank + axis] = elements;
    elements = emit(Opcode::Mul, elements, array[axis]);
  }
  define(op, std::move(array));
  addresses[op] = allocate();
  Register bytes = emit(Opcode::Mul, elements, getConstant(getElementBytes(op.getType())));
  plan.workspaces.push_back({addresses[op], bytes, op.getZeroed()});
}

void Translator::translate(scf::IfOp op) {
  Registers results = defineFresh(op.getResults());
  Register condition = get(op.getCondition());
  size_t toElse = jumpUnless(condition, holdsChecks(op));
  assignAll(results, translate(*op.thenBlock()), condition);
  size_t toEnd = jumpUnless(getConstant(0));
  landHere(toElse);
  if (op.elseBlock())
    assignAll(results, translate(*op.elseBlock()), condition);
  landHere(toEnd);
}

void Translator::translate(scf::ForOp op) {
  bool isUnsigned = op.getUnsignedCmp();
  Register lower = getExtended(op.getLowerBound(), isUnsigned);
  Register upper = getExtended(op.getUpperBound(), isUnsigned);
  Register step = getExtended(op.getStep(), isUnsigned);
  Opcode less = isUnsigned ? Opcode::UnsignedLess : Opcode::Less;
  Register isNonEmpty = emit(less, lower, upper);
  Register runs = emit(Opcode::And, isNonEmpty, emit(less, getConstant(0), step));

  Registers carried = defineFresh(op.getRegionIterArgs());
  assignAll(carried, lookUp(op.getInitArgs()));
  Register counter = emit(Opcode::Copy, lower);
  size_t skip = jumpUnless(runs, holdsChecks(op)), top = plan.instructions.size();
  DType type = getDType(op.getInductionVar().getType());
  define(op.getInductionVar(), {emit(Opcode::Wrap, counter, {}, {}, type)});
  assignTogether(carried, translate(*op.getBody()));
  // The distance to the end is exact as an unsigned number, where the next counter may not be.
  size_t exit = jumpUnless(emit(Opcode::UnsignedLess, step, emit(Opcode::Sub, upper, counter)));
  assign(counter, emit(Opcode::Add, counter, step));
  jumpBack(top);
  landHere(skip);
  landHere(exit);
  assignAll(defineFresh(op.getResults()), carried, runs);
}

void Translator::translate(scf::WhileOp op) {
  Registers carried = defineFresh(op.getBeforeArguments());
  assignAll(carried, lookUp(op.getInits()));
  // The results depend on the condition of every iteration.
  Register conditions = emit(Opcode::Copy, getConstant(0));
  size_t top = plan.instructions.size();
  Registers tested = translate(*op.getBeforeBody());
  ArrayRef<Register> forwarded = ArrayRef(tested).drop_front();
  assign(conditions, conditions, tested.front());
  size_t exit = jumpUnless(tested.front(), holdsChecks(op));
  assignAll(defineFresh(op.getAfterArguments()), forwarded);
  assignTogether(carried, translate(*op.getAfterBody()));
  jumpBack(top);
  landHere(exit);
  assignAll(defineFresh(op.getResults()), forwarded, conditions);
}

void Translator::translate(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case<ViewOp, PickOp, CapOp, WorkspaceOp, scf::IfOp, scf::ForOp, scf::WhileOp>(
          [&](auto op) { translate(op); })
      .Case([&](MatrixOp op) {
        define(op, {get(op.getRows()), get(op.getColumns()), get(op.getPitch()), getConstant(1)});
      })
      .Case([&](DimOp op) { define(op, {lookUp(op.getArray())[op.getAxis()]}); })
      .Case([&](StrideOp op) {
        define(op, {lookUp(op.getArray())[op.getArray().getType().getRank() + op.getAxis()]});
      })
      .Case([&](arith::SelectOp op) {
        define(op, select(get(op.getCondition()), lookUp(op.getTrueValue()),
                          lookUp(op.getFalseValue())));
      })
      .Case([&](DivisorOp op) {
        Register divisor = get(op.getDivisor());
        Register bits = getConstant(std::clamp<int64_t>(op.getBitsAttr().getInt(), 1, 64));
        define(op.getMultiplier(), {emit(Opcode::DivisorMultiplier, divisor, bits)});
        define(op.getShift(), {emit(Opcode::DivisorShift, divisor)});
      })
      .Case([&](RequireOp op) {
        check(Opcode::Require, op.getCondition(), plan.requirements.size());
        plan.requirements.push_back({{op.getMessage().str(), getCallChain(op.getLoc())},
                                     findComparisons(*this, op.getCondition(), kernel)});
      })
      .Case([&](GuardOp op) {
        check(Opcode::Guard, op.getCondition(), plan.guards.size());
        plan.guards.push_back(
            {static_cast<runtime::Assumption>(1 << llvm::to_underlying(op.getAssumption())),
             {op.getReason().str(), getCallChain(op.getLoc())}});
      })
      // It needs no instructions, and is looked at as a parameter.
      .Case([](TensorMapOp) {})
      .Default([&](Operation *op) { define(op->getResult(0), {translateScalarOp(*this, op)}); });
}

PlanBuilder::Registers Translator::translate(Block &block) {
  for (Operation &op : block.without_terminator())
    translate(&op);
  return lookUp(block.getTerminator()->getOperands());
}

/// Replaces a view or a matrix with the array that it is part of, and gives its start in that.
Register Translator::findOffset(Value &array) {
  if (auto matrix = array.getDefiningOp<MatrixOp>()) {
    array = matrix.getArray();
    return get(matrix.getOffset());
  }
  Register zero = getConstant(0), offset = zero;
  for (; auto view = array.getDefiningOp<ViewOp>(); array = view.getArray()) {
    Registers source = lookUp(view.getArray());
    ValueRange bounds = view.getBounds();
    for (auto [axis, isSlice] : llvm::enumerate(view.getSlices())) {
      Register start = emit(Opcode::Min, emit(Opcode::Max, get(bounds[0]), zero), source[axis]);
      Register stride = source[(source.size() / 2) + axis];
      offset = emit(Opcode::Add, offset, emit(Opcode::Mul, start, stride));
      bounds = bounds.drop_front(isSlice ? 2 : 1);
    }
  }
  return offset;
}

LogicalResult Translator::addTensorMap(TensorMapOp op) {
  constexpr int64_t kMaxBox = 256;
  Value root = op.getArray();
  Registers view;
  if (root.getDefiningOp()) {
    view.push_back(findOffset(root));
    llvm::append_range(view, lookUp(op.getArray()));
  }
  auto argument = dyn_cast<BlockArgument>(root);
  int64_t rank = op.getArray().getType().getRank();
  ArrayRef<int64_t> axes = op.getAxes(), box = op.getBox();
  auto all = llvm::seq(rank);
  if (!argument || rank < 1 || rank > runtime::TensorMapInfo::kMaxRank ||
      box.size() != axes.size() ||
      !std::is_permutation(axes.begin(), axes.end(), all.begin(), all.end()) ||
      llvm::any_of(box, [](int64_t extent) { return extent < 1 || extent > kMaxBox; }))
    return emitError(op.getLoc(), "a tensor map describes an argument of rank 1 to 5, and gives "
                                  "each of its axes one extent of 1 to 256");
  plan.tensorMaps.push_back({argument.getArgNumber(),
                             static_cast<uint32_t>(op.getSwizzle()),
                             {axes.begin(), axes.end()},
                             {box.begin(), box.end()},
                             static_cast<uint32_t>(plan.parameters.size()),
                             getCallChain(op.getLoc()),
                             {view.begin(), view.end()}});
  plan.parameters.push_back(0);
  return success();
}

LogicalResult Translator::addParameter(Value extra) {
  if (auto map = extra.getDefiningOp<TensorMapOp>())
    return addTensorMap(map);
  if (isa<ArrayType>(extra.getType()))
    plan.parameters.push_back(addresses.at(extra));
  llvm::append_range(plan.parameters, lookUp(extra));
  return success();
}

FailureOr<runtime::Plan> Translator::run(PlanOp op) {
  readMessageSites();
  defineArguments(*op.getBody());
  for (Operation &inner : op.getBody()->without_terminator())
    translate(&inner);

  Operation *end = op.getBody()->getTerminator();
  auto dispatch = dyn_cast<DispatchOp>(end);
  for (Value extra : dispatch ? dispatch.getExtras() : end->getOperands())
    if (failed(addParameter(extra)))
      return failure();
  plan.gridLocation = getCallChain(end->getLoc());
  if (!dispatch)
    return std::move(plan);
  plan.programs = get(dispatch.getPrograms());
  plan.clusters = get(dispatch.getClusters());
  plan.ctasPerProgram = static_cast<int64_t>(kernel.getNumCtas().value_or(1));
  if (auto bits = kernel->getAttrOfType<IntegerAttr>(kOffsetBitsAttr))
    plan.indexBits = bits.getValue().getSExtValue();
  return std::move(plan);
}

FailureOr<runtime::Plan> tile::translatePlan(PlanOp plan, KernelOp kernel) {
  return Translator(kernel).run(plan);
}
