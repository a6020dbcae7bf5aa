// Applies the combiner of a reduction or scan.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_COMBINER_H
#define TILE_LIB_CONVERSION_TILETOSIMT_COMBINER_H

#include "Exchange.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tile {

/// Combiners have no identity, so an empty prefix is marked by a predicate. Its tuple then still
/// holds values that came from the tiles, and the combiner never meets poison.
class Combiner {
public:
  Combiner(Emitter &e, Block &body) : e(e), body(body) {}

  Tuple operator()(const Tuple &earlier, const Tuple &later) const {
    IRMapping mapping;
    mapping.map(body.getArguments().take_front(earlier.size()), earlier);
    mapping.map(body.getArguments().take_back(later.size()), later);
    for (Operation &op : body.without_terminator())
      e.builder.clone(op, mapping);
    return llvm::map_to_vector(body.getTerminator()->getOperands(),
                               [&](Value result) { return mapping.lookupOrDefault(result); });
  }

  /// `later`, combined with `earlier` where that exists.
  Tuple prepend(Value exists, const Tuple &earlier, const Tuple &later) const {
    if (matchPattern(exists, m_Zero()))
      return later;
    return selectTuple(e, exists, (*this)(earlier, later), later);
  }

private:
  Emitter &e;
  Block &body;
};

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_COMBINER_H
