// Expressions over the integers, and a small prover for their order. No IR. Internal.
//
// An expression is a constant plus multiples of atoms. An atom is a symbol, or the product,
// quotient, minimum or maximum of two expressions. Nothing wraps: these are mathematical integers.
//
//     Expr n = algebra.addSymbol("n", {0, INT64_MAX});
//     Expr tiles = algebra.div(n, 64);
//     algebra.proveOrdered(tiles * 64, n);    // true, because a quotient rounds down
//
// The prover is sound, incomplete, and takes a bounded number of steps for each question.

#ifndef TILE_ANALYSIS_SYMBOLIC_H
#define TILE_ANALYSIS_SYMBOLIC_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/raw_ostream.h"

#include <compare>
#include <deque>
#include <map>
#include <optional>
#include <string>

namespace mlir::tile {

using Wide = __int128;

/// The integers from `lo` to `hi`. An end at `kInfinity` or its negative is open.
struct Range {
  static constexpr Wide kInfinity = Wide{1} << 120;
  Wide lo = -kInfinity, hi = kInfinity;

  static Range ofSigned(unsigned bits) {
    return {-(Wide{1} << (bits - 1)), (Wide{1} << (bits - 1)) - 1};
  }
  bool contains(Wide value) const { return lo <= value && value <= hi; }
};

struct Atom;

class Expr {
public:
  struct Term {
    const Atom *atom;
    Wide factor;
  };

  Expr(Wide constant = 0);
  explicit Expr(const Atom *atom) : terms{{atom, 1}} {}

  Wide getOffset() const { return offset; }
  /// In the order in which their atoms were made.
  llvm::ArrayRef<Term> getTerms() const { return terms; }
  std::optional<Wide> getConstant() const;
  /// The atom that this is, or null.
  const Atom *getAtom() const;

  /// An expression whose numbers have outgrown `Wide` is unknown, and nothing is proven of it.
  bool isUnknown() const { return unknown; }
  /// Whether it has a few dozen atoms at most, and only numbers that fit `int64_t`.
  bool isSmall() const;

  friend Expr operator+(const Expr &a, const Expr &b);
  friend Expr operator*(const Expr &a, Wide factor);
  friend Expr operator-(const Expr &a) { return a * -1; }
  friend Expr operator-(const Expr &a, const Expr &b) { return a + -b; }
  /// Compares the form, not the value.
  friend std::strong_ordering operator<=>(const Expr &a, const Expr &b);
  friend bool operator==(const Expr &a, const Expr &b) { return std::is_eq(a <=> b); }

private:
  friend class Algebra;
  unsigned getSize() const;
  /// The terms without their common factor, and that factor.
  std::pair<Expr, Wide> getPrimitive() const;

  Wide offset = 0;
  llvm::SmallVector<Term, 2> terms;
  bool unknown = false;
};

struct Atom {
  enum Kind : uint8_t { Symbol, Product, Quotient, Min, Max };

  Kind kind;
  /// Counts the atoms of one algebra from 0, so that an atom follows its parts.
  unsigned id;
  unsigned size;
  Expr lhs, rhs;
  std::string name;
  Range declared;
};

llvm::raw_ostream &operator<<(llvm::raw_ostream &out, const Expr &expr);

/// The value of `expr`, where `adjust` gives each atom's from the one that its parts imply (0 for a
/// symbol).
Wide evaluate(const Expr &expr, llvm::function_ref<Wide(const Atom &, Wide)> adjust);

/// Owns atoms, and what is known about them.
class Algebra {
public:
  /// All that has been learnt, which a client may set aside and put back.
  class Facts {
    friend class Algebra;
    llvm::DenseMap<const Atom *, Range> ranges;
    /// For each atom, sums that hold it and are not negative.
    llvm::DenseMap<const Atom *, llvm::SmallVector<Expr, 0>> relations;
    /// Lower bounds on sums of several terms that have no offset and no common factor.
    std::map<Expr, Wide> floors;
  } facts;

  Algebra() = default;
  Algebra(const Algebra &) = delete;

  Expr addSymbol(std::string name, Range range);
  Expr mul(const Expr &a, const Expr &b);
  /// Rounds down. A divisor that is not a constant counts as 1 where it is less.
  Expr div(const Expr &a, const Expr &divisor);
  Expr min(const Expr &a, const Expr &b);
  Expr max(const Expr &a, const Expr &b);

  Range getRange(const Expr &expr) const;
  /// Whether a <= b is proven.
  bool proveOrdered(const Expr &a, const Expr &b) const;
  /// Takes a <= b as a fact. Gives what was new in it, as expressions that are not negative.
  llvm::SmallVector<Expr, 2> learnOrdered(const Expr &a, const Expr &b);

private:
  Expr getCompound(Atom::Kind kind, Expr lhs, Expr rhs);
  Range getRange(const Atom &atom) const;
  bool proveNonNegative(const Expr &expr, int &steps) const;
  bool proveWithout(const Expr &expr, Expr::Term term, int &steps) const;
  void learnNonNegative(const Expr &expr, llvm::SmallVectorImpl<Expr> &news);

  std::deque<Atom> atoms;
  std::map<std::tuple<Atom::Kind, Expr, Expr>, const Atom *> compounds;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_SYMBOLIC_H
