// Errors as text.

#include "tile/Runtime/Error.h"

using namespace mlir::tile::runtime;

static std::string toString(const SourceLocation &location) {
  return location.file + ":" + std::to_string(location.line) + ":" +
         std::to_string(location.column);
}

static std::string renderEntry(const std::string &message, const CallChain &where) {
  if (where.empty())
    return message;
  std::string text = toString(where.front()) + ": " + message;
  for (size_t k = 1; k < where.size(); ++k)
    text += "\n" + toString(where[k]) + ": note: called from here";
  return text;
}

std::string Error::render() const {
  std::string text = renderEntry(message, where);
  for (const Note &note : notes)
    text += "\n" + renderEntry("note: " + note.message, note.where);
  return text;
}
