// A launch plan: the small program that the host runs before each launch. Internal.
//
// Take a kernel that adds 1,024 elements in each program:
//
//   tw.require(x.shape[0] == y.shape[0], "equal lengths")
//   for i in tw.grid(tw.cdiv(x.shape[0], 1024)): ...
//
// Its plan works on 64-bit registers. The first ones hold the arguments as the device takes them,
// so r0, r1 and r2 are the address, extent and stride of x, and r3 to r5 those of y. Others start
// out as constants, written here by their values:
//
//   r6 = Equal r1, r4             Require r6, "equal lengths"
//   r7 = CeilDiv r1, 1024
//   r8 = LessEqual r7, 2^31 - 1   Guard r8, grid_fits
//   r9 = LessEqual r1, 2^31 - 1   Guard r9, narrow
//   programs = clusters = r7      parameters = r0 ... r5
//
// With lengths of 5 and 6 the launch is refused, and the message shows both. With lengths of 2^32
// the second guard fails, and the launcher turns to the variant that does not assume narrow
// offsets.
//
// Arithmetic wraps, as it does on the device, but a register also remembers whether anything that
// it depends on has overflowed. That refuses the launch if it reaches a requirement, the grid or
// the size of a workspace, and fails a guard if it reaches one. A parameter just keeps its wrapped
// value. An operand that cannot matter passes nothing on: the branch that a selection does not
// take, a factor of zero, the other side of a false `and` or of a true `or`.
//
// A plan holds no arrays and no tiles: a view is just the registers of its extents and strides.

#ifndef TILE_RUNTIME_PLAN_H
#define TILE_RUNTIME_PLAN_H

#include "tile/Runtime/Kernel.h"

namespace mlir::tile::runtime {

/// A register holds an integer sign-extended, a bool as 0 or 1, and a float as its own bits.
using Register = uint32_t;

enum class Opcode : uint8_t {
  // result = a op b, on 64 bits. Division by zero gives 0, and a shift count outside 0 to 63 shifts
  // every bit out.
  Add,
  Sub,
  Mul,
  FloorDiv,
  CeilDiv,
  TruncDiv,
  FloorMod,
  TruncMod,
  UnsignedDiv,
  UnsignedCeilDiv,
  UnsignedMod,
  ShiftLeft,
  ShiftRight,
  UnsignedShiftRight,
  And,
  Or,
  Xor,
  /// `Or` of two bools.
  Either,
  Min,
  Max,
  UnsignedMin,
  UnsignedMax,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  UnsignedLess,
  UnsignedLessEqual,
  /// The constants of `tile.divisor`, for the divisor a and a width of b.
  DivisorMultiplier,
  DivisorShift,
  /// result = a, which from now on also depends on b.
  Copy,
  /// result = a ? b : c.
  Select,
  /// result = a, wrapped to `type`. `Fit` counts a change as an overflow.
  Wrap,
  Fit,
  /// result = a, converted from `type` to the `DType` in `detail`, as by `tile.cast`.
  Convert,
  /// result = the function numbered `detail`, of a, b and c.
  Float,
  /// result = whether the order of the floats a and b is in the set of `FloatOrder`s in `detail`.
  CompareFloats,
  /// Goes to the instruction numbered `result` if a is false. With `detail` set, the branch decides
  /// whether a requirement is checked, so a may not have overflowed.
  JumpUnless,
  /// Checks a, for the requirement or the guard numbered `result`.
  Require,
  Guard,
};

enum FloatOrder : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

/// The number by which a `Float` instruction names an op of `arith` or `math`, if it can.
std::optional<uint8_t> findFloatFunction(std::string_view opName);

struct Instruction {
  Opcode opcode;
  DType type = DType::Int64;
  uint16_t detail = 0;
  Register result = 0;
  /// An operand that is not used repeats `a`.
  Register a = 0, b = 0, c = 0;
};

/// A comparison that a requirement depends on, kept to show its values.
struct Comparison {
  /// `outcome` starts out as this, and stays so if the comparison is branched around.
  static constexpr int64_t kSkipped = -1;

  /// The operands as the user might write them, or empty; and the operator.
  std::string lhsText, rhsText, symbol;
  DType type;
  Register lhs, rhs, outcome;
};

struct Requirement {
  Note note;
  std::vector<Comparison> comparisons;
};

struct Guard {
  Assumption assumption;
  Note reason;
};

struct PlannedWorkspace {
  Register address, bytes;
  bool zeroed;
};

struct PlannedTensorMap {
  /// The array's position among the arguments.
  uint32_t argument;
  uint32_t swizzle;
  std::vector<uint32_t> axes, box;
  /// Its position among the device's parameters.
  uint32_t parameter;
  CallChain where;
  /// If it describes a view of the argument: its offset, extents and strides, all in elements.
  std::vector<Register> view;
};

struct PrintedValue {
  DType type;
  std::vector<int64_t> shape;
};

/// There is one more text than there are values.
struct PrintSite {
  std::vector<std::string> texts;
  std::vector<PrintedValue> values;
};

/// What `--tile-lower-messages` leaves to the host. Each register is the first of a parameter that
/// the runtime provides, and means nothing unless there are sites of its kind.
struct Messages {
  /// The log's size in 64-bit words. Its first word counts the words that were asked for after it.
  /// A record is the variant's token, the site's number, and one word for each element printed.
  static constexpr int64_t kLogWords = int64_t{1} << 20;
  static constexpr int64_t kRecordHeaderWords = 2;

  /// A failed assertion stores 1 in its own element of `flags`, and in the one of `failed`.
  std::vector<Note> assertions;
  Register flags = 0, failed = 0;
  std::vector<PrintSite> prints;
  Register log = 0, token = 0;
};

struct Plan {
  /// The value that each register starts with, unless it holds an argument.
  std::vector<int64_t> registers;
  std::vector<Instruction> instructions;
  std::vector<Requirement> requirements;
  std::vector<Guard> guards;

  Register programs = 0, clusters = 0;
  CallChain gridLocation;
  int64_t ctasPerProgram = 1;
  /// Starts out as the number of programs that the device can hold at once.
  std::optional<Register> resident;
  bool cooperative = false;

  /// The register of each of the device's parameters. That of a tensor map is not used.
  std::vector<Register> parameters;
  std::vector<PlannedWorkspace> workspaces;
  std::vector<PlannedTensorMap> tensorMaps;
  Messages messages;

  int64_t indexBits = 64;
  /// What the compiler chose on the way here.
  std::vector<Note> notes;
};

/// Bytes that only this build of the runtime can read back.
std::string serialize(const Plan &plan);
std::string serialize(const Code &code);

/// Gives false if the bytes are too few or too many. It does not look for other damage.
bool deserialize(std::string_view bytes, Plan &plan);
bool deserialize(std::string_view bytes, Code &code);

} // namespace mlir::tile::runtime

#endif // TILE_RUNTIME_PLAN_H
