// The custom pieces of the ops' assembly formats.

#ifndef TILE_LIB_DIALECT_TILE_IR_SYNTAX_H
#define TILE_LIB_DIALECT_TILE_IR_SYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::tile {

using ParsedOperand = OpAsmParser::UnresolvedOperand;

/// `[%i, span %j : i32, %ids : tensor<8xi64>]`. An index without a type is an `i64`.
ParseResult parseIndices(OpAsmParser &parser, SmallVectorImpl<ParsedOperand> &indices,
                         SmallVectorImpl<Type> &types, DenseBoolArrayAttr &spans);
void printIndices(OpAsmPrinter &printer, Operation *op, ValueRange indices, TypeRange types,
                  DenseBoolArrayAttr spans);

/// `[%i, %lo to %hi]`
ParseResult parseViewBounds(OpAsmParser &parser, SmallVectorImpl<ParsedOperand> &bounds,
                            DenseBoolArrayAttr &slices);
void printViewBounds(OpAsmPrinter &printer, Operation *op, ValueRange bounds,
                     DenseBoolArrayAttr slices);

/// One type that all the operands and the result have.
ParseResult parseSameTypes(OpAsmParser &parser, ArrayRef<ParsedOperand> operands,
                           SmallVectorImpl<Type> &types, Type &result);
void printSameTypes(OpAsmPrinter &printer, Operation *op, ValueRange operands, TypeRange types,
                    Type result);

// The types of optional operands follow from the tile's, and are not written.

ParseResult parseOptionalType(OpAsmParser &parser, std::optional<ParsedOperand> operand, Type &type,
                              Type tile);
ParseResult parseFillType(OpAsmParser &parser, std::optional<ParsedOperand> fill, Type &type,
                          Type tile);
ParseResult parseMaskType(OpAsmParser &parser, std::optional<ParsedOperand> mask, Type &type,
                          Type tile);
inline void printOptionalType(OpAsmPrinter &, Operation *, Value, Type, Type) {}
inline void printFillType(OpAsmPrinter &, Operation *, Value, Type, Type) {}
inline void printMaskType(OpAsmPrinter &, Operation *, Value, Type, Type) {}

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_IR_SYNTAX_H
