// MLIR's locations and diagnostics, as the runtime's errors and notes.

#include "tile/Compiler/Diagnostics.h"

using namespace mlir;
using namespace mlir::tile;

runtime::CallChain tile::getCallChain(Location location) {
  if (auto range = dyn_cast<FileLineColRange>(location))
    return {{range.getFilename().str(), range.getStartLine(), range.getStartColumn()}};
  if (auto name = dyn_cast<NameLoc>(location))
    return getCallChain(name.getChildLoc());
  if (auto call = dyn_cast<CallSiteLoc>(location)) {
    runtime::CallChain chain = getCallChain(call.getCallee());
    llvm::append_range(chain, getCallChain(call.getCaller()));
    return chain;
  }
  if (auto fused = dyn_cast<FusedLoc>(location))
    for (Location part : fused.getLocations())
      if (runtime::CallChain chain = getCallChain(part); !chain.empty())
        return chain;
  return {};
}

static runtime::Note toNote(const Diagnostic &diagnostic) {
  return {diagnostic.str(), getCallChain(diagnostic.getLocation())};
}

DiagnosticCollector::DiagnosticCollector(MLIRContext *context)
    : handler(context, [this](Diagnostic &diagnostic) { collect(diagnostic); }) {}

void DiagnosticCollector::collect(Diagnostic &diagnostic) {
  runtime::Note note = toNote(diagnostic);
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
      note.message.insert(0, kWarning);
    if (!llvm::is_contained(notes, note))
      notes.push_back(std::move(note));
  } else if (!error) {
    error = {runtime::Error::Compile, std::move(note.message), std::move(note.where)};
    for (const Diagnostic &attached : diagnostic.getNotes())
      error->notes.push_back(toNote(attached));
  }
}

runtime::Error DiagnosticCollector::takeError() {
  return std::exchange(error, std::nullopt)
      .value_or(runtime::Error{runtime::Error::Compile, "the compiler failed and gave no reason"});
}
