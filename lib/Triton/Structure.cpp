// Makes one block of a Triton kernel: early returns become `scf.if`s, and calls are inlined.

#include "Ttir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::tile::triton {

static constexpr size_t kMaxCallDepth = 64;
static constexpr size_t kMaxOps = 1'000'000;

namespace {

/// Clones a function's blocks into nested branches. They form no cycle, since Triton refuses a
/// `return` in a loop, and the branches of an `if` meet again in at most one block.
class Inliner {
public:
  Inliner(Region &body, TypeRange results, OpBuilder &builder)
      : body(body), results(results), b(body.getLoc(), builder) {}

  SmallVector<Value> run(ValueRange arguments) {
    SmallVector<Value> exit = follow(&body.front(), arguments, nullptr);
    return SmallVector<Value>(ArrayRef(exit).take_back(results.size()));
  }

private:
  /// Clones from `block` until the function returns or `join` is reached. Gives whether it is, and
  /// its arguments, if there is one; and then the function's results.
  SmallVector<Value> follow(Block *block, ValueRange arguments, Block *join) {
    if (block == join)
      return leave(join, arguments, std::nullopt);
    mapping.map(block->getArguments(), arguments);
    for (Operation &op : llvm::drop_end(*block))
      b.clone(op, mapping);
    Operation *end = &block->back();
    b.setLoc(end->getLoc());
    if (auto jump = dyn_cast<cf::BranchOp>(end))
      return follow(jump.getDest(), lookUp(jump.getDestOperands()), join);
    auto fork = dyn_cast<cf::CondBranchOp>(end);
    if (!fork)
      return leave(join, std::nullopt, lookUp(end->getOperands()));

    Block *own = findJoin(block), *next = own ? own : join;
    SmallVector<Value> exit = choose(
        mapping.lookup(fork.getCondition()),
        [&] { return follow(fork.getTrueDest(), lookUp(fork.getTrueOperands()), next); },
        [&] { return follow(fork.getFalseDest(), lookUp(fork.getFalseOperands()), next); });
    if (!own)
      return exit;
    ValueRange values = ArrayRef(exit).drop_front();
    return choose(
        exit.front(), [&] { return follow(own, values.drop_back(results.size()), join); },
        [&] { return leave(join, std::nullopt, values.take_back(results.size())); });
  }

  Block *findJoin(Block *fork) {
    for (DominanceInfoNode *child : dominance.getNode(fork)->children())
      if (!child->getBlock()->getSinglePredecessor())
        return child->getBlock();
    return nullptr;
  }

  SmallVector<Value> leave(Block *join, std::optional<ValueRange> arguments,
                           std::optional<ValueRange> returned) {
    SmallVector<Value> exit;
    auto append = [&](std::optional<ValueRange> values, TypeRange types) {
      for (auto [number, type] : llvm::enumerate(types))
        exit.push_back(values ? (*values)[number] : createOp(b, "tt.undefined", {}, type));
    };
    if (join) {
      exit.push_back(arith::ConstantIntOp::create(b, arguments ? 1 : 0, 1));
      append(arguments, join->getArgumentTypes());
    }
    append(returned, results);
    return exit;
  }

  SmallVector<Value> choose(Value condition, function_ref<SmallVector<Value>()> then,
                            function_ref<SmallVector<Value>()> otherwise) {
    auto fill = [&](function_ref<SmallVector<Value>()> make) {
      return [this, make](OpBuilder &, Location loc) { scf::YieldOp::create(b, loc, make()); };
    };
    return scf::IfOp::create(b, condition, fill(then), fill(otherwise)).getResults();
  }

  SmallVector<Value> lookUp(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return mapping.lookup(value); });
  }

  Region &body;
  TypeRange results;
  ImplicitLocOpBuilder b;
  IRMapping mapping;
  DominanceInfo dominance;
};

class Flattener {
public:
  explicit Flattener(ModuleOp module) {
    IRRewriter rewriter(module);
    for (Operation &op : *module.getBody())
      if (is(&op, "tt.func") && !op.getRegion(0).empty()) {
        (void)eraseUnreachableBlocks(rewriter, op.getRegions());
        functions[getText(&op, "sym_name")] = &op;
      }
  }

  /// Puts the callee's body at the end of `block`, and gives its results.
  FailureOr<SmallVector<Value>> append(Operation *callee, ValueRange arguments, TypeRange results,
                                       Block &block, size_t depth) {
    OpBuilder builder(callee->getContext());
    builder.setInsertionPointToEnd(&block);
    // A holder keeps the results up to date while the calls that give them are replaced.
    Operation *holder = builder.create(
        OperationState(callee->getLoc(), "tt.return",
                       Inliner(callee->getRegion(0), results, builder).run(arguments), {}));
    SmallVector<Operation *> calls;
    block.walk([&](Operation *op) {
      ++ops;
      if (is(op, "tt.call"))
        calls.push_back(op);
    });
    for (Operation *call : calls)
      if (failed(replace(call, depth + 1)))
        return failure();
    SmallVector<Value> values(holder->getOperands());
    holder->erase();
    return values;
  }

private:
  LogicalResult replace(Operation *call, size_t depth) {
    auto name = dyn_cast_or_null<FlatSymbolRefAttr>(findAttribute(call, "callee"));
    Operation *callee = name ? functions.lookup(name.getValue()) : nullptr;
    if (!callee || depth > kMaxCallDepth || ops > kMaxOps)
      return refuse(call) << "calls that cannot be inlined, such as recursive ones";
    Block body;
    FailureOr<SmallVector<Value>> results =
        append(callee, call->getOperands(), call->getResultTypes(), body, depth);
    body.walk([&](Operation *op) { op->setLoc(CallSiteLoc::get(op->getLoc(), call->getLoc())); });
    call->getBlock()->getOperations().splice(call->getIterator(), body.getOperations());
    if (failed(results))
      return failure();
    call->replaceAllUsesWith(*results);
    call->erase();
    return success();
  }

  llvm::StringMap<Operation *> functions;
  size_t ops = 0;
};

} // namespace

FailureOr<Operation *> flatten(ModuleOp module) {
  auto isKernel = [](Operation &op) {
    return is(&op, "tt.func") && getText(&op, "sym_visibility") != "private" &&
           op.getNumRegions() == 1 && !op.getRegion(0).empty();
  };
  if (llvm::count_if(*module.getBody(), isKernel) != 1)
    return emitError(module.getLoc(), "expected one public 'tt.func', in MLIR's generic form");
  Operation *source = &*llvm::find_if(*module.getBody(), isKernel);
  Flattener flattener(module);
  Operation *kernel = OpBuilder(source).cloneWithoutRegions(*source);
  Block &body = kernel->getRegion(0).emplaceBlock();
  for (BlockArgument argument : source->getRegion(0).getArguments())
    body.addArgument(argument.getType(), argument.getLoc());
  if (failed(flattener.append(source, body.getArguments(), {}, body, 0)))
    return failure();
  auto expand = [](Operation *op) -> WalkResult {
    return is(op, "tt.map_elementwise") ? expandElementwiseMap(op) : success();
  };
  if (kernel->walk(expand).wasInterrupted())
    return failure();
  return kernel;
}

} // namespace mlir::tile::triton
