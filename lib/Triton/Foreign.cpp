// Functions of the vendors' math libraries, and inline assembly.

#include "Translator.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::tile::triton {

void Translator::addForeign(Rules &rules) {
  rules["tt.extern_elementwise"] = &Translator::translateExtern;
  rules["tt.elementwise_inline_asm"] = &Translator::translateAssembly;
}

/// The `exp` of `__nv_exp`, `__nv_expf` and `__ocml_exp_f32`.
static StringRef getStem(StringRef symbol, Type first) {
  if (symbol.consume_front("__ocml_"))
    return symbol.rsplit('_').first;
  symbol.consume_front("__nv_");
  if (first.isF32())
    symbol.consume_back("f");
  return symbol;
}

/// The op that does the same on every target and on the simulator, or nothing.
static StringRef findOpName(StringRef stem) {
  return llvm::StringSwitch<StringRef>(stem)
      .Cases({"abs", "llabs"}, "math.absi")
      .Case("fabs", "math.absf")
      .Cases({"rint", "nearbyint"}, "math.roundeven")
      .Cases({"pow", "fast_pow"}, "math.powf")
      .Case("powi", "math.fpowi")
      .Case("fmod", "arith.remf")
      .Cases({"fdiv_rn", "ddiv_rn", "fast_fdivide"}, "arith.divf")
      .Cases({"fsqrt_rn", "dsqrt_rn"}, "math.sqrt")
      .Cases({"fmaf_rn", "fma_rn"}, "math.fma")
      .Cases({"float_as_int", "float_as_uint", "int_as_float", "uint_as_float",
              "double_as_longlong", "longlong_as_double"},
             "arith.bitcast")
      .Cases({"popc", "popcll"}, "math.ctpop")
      .Cases({"clz", "clzll"}, "math.ctlz")
      .Cases({"isnan", "isnand"}, "math.isnan")
      .Cases({"isinf", "isinfd"}, "math.isinf")
      .Cases({"finite", "isfinite", "isfinited"}, "math.isfinite")
      .Default("");
}

static Value spell(TileBuilder &b, StringRef stem, ArrayRef<Value> inputs, Type type) {
  std::string name = findOpName(stem).str();
  bool isFast = stem.consume_front("fast_");
  if (llvm::is_contained({"acos",  "acosh", "asin", "asinh", "atan",     "atan2", "atanh", "cbrt",
                          "ceil",  "cos",   "cosh", "erf",   "copysign", "erfc",  "exp",   "exp2",
                          "expm1", "floor", "fma",  "log",   "log10",    "log1p", "log2",  "round",
                          "rsqrt", "sin",   "sinh", "sqrt",  "tan",      "tanh",  "trunc"},
                         stem))
    name = ("math." + stem).str();
  if (std::optional<MathFunction> function = symbolizeMathFunction(stem)) {
    auto floats = llvm::map_to_vector(
        inputs, [&](Value input) { return b.cast(input, getElementTypeOrSelf(type)); });
    return MathOp::create(b, type, *function, floats);
  }
  if (name.empty())
    return {};

  // Tests and counts are `int`s in C.
  Type own = StringRef(name).starts_with("math.is")   ? withElementType(type, b.getI1Type())
             : StringRef(name).starts_with("math.ct") ? inputs.front().getType()
                                                      : type;
  Value result = createOp(b, name, inputs, own);
  // Triton links the library with subnormals flushed, which makes these one instruction.
  isFast |=
      getElementTypeOrSelf(type).isF32() && llvm::is_contained({"exp2", "rsqrt", "sqrt"}, stem);
  if (auto flags = dyn_cast<arith::ArithFastMathInterface>(result.getDefiningOp()); flags && isFast)
    flags->setAttr(flags.getFastMathAttrName(),
                   arith::FastMathFlagsAttr::get(b.getContext(), arith::FastMathFlags::afn));
  return own == type ? result
                     : b.toWidth(result, getElementTypeOrSelf(type).getIntOrFloatBitWidth(), false);
}

LogicalResult Translator::translateExtern(Operation *op) {
  StringRef symbol = getText(op, "symbol");
  if ((!symbol.starts_with("__nv_") && !symbol.starts_with("__ocml_")) ||
      op->getNumOperands() == 0 || llvm::any_of(op->getOperandTypes(), Pointee::of))
    return refuse(op) << "function '" << symbol << "', only those of the vendor's math library";
  SmallVector<Value> inputs = getBits(op->getOperands());
  Type type = op->getResult(0).getType();
  Value result = spell(b, getStem(symbol, getElementTypeOrSelf(inputs.front())), inputs, type);
  return define(op, result ? result : ExternOp::create(b, type, symbol, inputs));
}

namespace {

/// Gives each run of `pack` elements to one copy of the assembly, in registers of up to 32 bits.
struct Packer {
  TileBuilder &b;
  Shape shape;
  int64_t pack;

  /// A tile that is too small is repeated.
  int64_t getCount() const { return std::max(ShapedType::getNumElements(shape), pack); }
  Shape getPackedShape() const {
    return pack == 1 ? shape : withExtent(getRows(), getRows().size() - 1, getRows().back() / pack);
  }
  Shape getRows() const {
    return !shape.empty() && shape.back() >= pack ? shape : Shape{getCount()};
  }
  static unsigned getWidth(Type element) { return std::max(element.getIntOrFloatBitWidth(), 8U); }
  int64_t countPerRegister(Type element) const {
    return std::clamp<int64_t>(32 / getWidth(element), 1, pack);
  }
  Type getRegisterType(Type element) const {
    int64_t count = countPerRegister(element);
    return count == 1 && !element.isFloat(8) ? element
                                             : b.getIntegerType(count * getWidth(element));
  }

  void split(Value tile, SmallVectorImpl<Value> &registers) const {
    Type element = getElementTypeOrSelf(tile), word = getRegisterType(element);
    if (pack == 1)
      return registers.push_back(b.bitcast(tile, element.isFloat(8) ? word : element));
    int64_t own = ShapedType::getNumElements(shape), count = pack / countPerRegister(element);
    if (own < pack)
      tile = b.broadcast(b.reshape(tile, {1, own}), {pack / own, own});
    Shape rows = getRows(), packed = getPackedShape();
    tile = b.reshape(element.isInteger(1) ? b.toWidth(tile, 8, false) : tile, rows);
    rows.back() = packed.back() * count;
    if (word != element)
      tile = ReinterpretOp::create(b, getTileType(rows, word), tile);
    for (int64_t number : llvm::seq(count))
      registers.push_back(b.extract(tile, rows.size() - 1, number, packed.back(), count));
  }

  Value join(ValueRange registers, Type element) const {
    if (pack == 1)
      return b.bitcast(registers.front(), element);
    Value tile = registers.size() == 1 ? registers.front() : b.interleave(registers);
    Type stored = element.isInteger(1) ? b.getI8Type() : element;
    if (getElementTypeOrSelf(tile) != stored)
      tile = ReinterpretOp::create(b, getTileType(getRows(), stored), tile);
    if (int64_t own = ShapedType::getNumElements(shape); own < pack)
      tile = b.extract(tile, 0, 0, own);
    return b.reshape(stored == element ? tile : b.toWidth(tile, 1, false), shape);
  }
};

} // namespace

LogicalResult Translator::translateAssembly(Operation *op) {
  StringRef text = getText(op, "asm_string");
  // Every kernel of ours waits at its entry, and lets the next start at its end.
  if (text.starts_with("griddepcontrol.") && text.count(';') == 1)
    return translateUndefined(op);
  int64_t pack = getNumber(op, "packed_element", 1);
  if (!llvm::isPowerOf2_64(pack) || llvm::any_of(op->getResultTypes(), Pointee::of))
    return refuse(op) << "assembly that gives pointers, or packs other counts than powers of two";
  emitRemark(op->getLoc(), "inline assembly is not checked");

  Packer packer{b, getShape(op->getResult(0)), pack};
  SmallVector<Value> inputs;
  for (Value operand : op->getOperands())
    packer.split(Pointee::of(operand.getType()) ? getAddress(operand) : getBits(operand), inputs);
  SmallVector<Type> types;
  for (Type element :
       llvm::map_range(op->getResultTypes(), [](Type own) { return getElementTypeOrSelf(own); }))
    types.append(pack / packer.countPerRegister(element),
                 getTileType(packer.getPackedShape(), packer.getRegisterType(element)));
  std::string constraints = getText(op, "constraints").str();
  std::erase(constraints, ' ');
  ValueRange registers =
      AsmOp::create(b, types, getNumber(op, "pure") != 0, text, constraints, inputs).getResults();
  SmallVector<Value> results;
  for (Value result : op->getResults()) {
    size_t count = pack / packer.countPerRegister(getElementTypeOrSelf(result));
    results.push_back(packer.join(registers.take_front(count), getElementTypeOrSelf(result)));
    registers = registers.drop_front(count);
  }
  return define(op, results);
}

} // namespace mlir::tile::triton
