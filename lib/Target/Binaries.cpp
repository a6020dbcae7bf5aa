// From what LLVM emits to a binary, through the vendors' programs.

#include "Binaries.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace mlir::tile {
namespace {

struct Products {
  std::string output;
  /// What the program printed.
  std::string log;
};

std::string readOrEmpty(const Twine &path) {
  ErrorOr<std::unique_ptr<MemoryBuffer>> buffer = MemoryBuffer::getFile(path);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

/// LLVM's `writeToOutput` would install its signal handlers in the caller's process.
std::error_code write(StringRef path, StringRef contents) {
  std::error_code error;
  raw_fd_ostream stream(path, error);
  if (error)
    return error;
  stream << contents;
  stream.close();
  error = stream.error();
  // A stream that is destroyed with an error ends the process.
  stream.clear_error();
  return error;
}

/// Runs `program options... input -o output` in a directory of its own.
Expected<Products> runOnFile(StringRef program, ArrayRef<StringRef> options, StringRef inputName,
                             StringRef contents) {
  SmallString<128> directory;
  if (std::error_code error = sys::fs::createUniqueDirectory("tilewright", directory))
    return createStringError("cannot create a temporary directory; check TMPDIR: " +
                             error.message());
  scope_exit cleanUp([&] { std::ignore = sys::fs::remove_directories(directory); });
  std::string input = (directory + "/" + inputName).str();
  std::string output = (directory + "/output").str();
  std::string log = (directory + "/log").str();
  if (std::error_code error = write(input, contents))
    return createFileError(input, error);

  SmallVector<StringRef> arguments = {program};
  append_range(arguments, options);
  arguments.append({input, "-o", output});
  std::string problem;
  int status = sys::ExecuteAndWait(program, arguments, /*Env=*/std::nullopt, {"", log, log},
                                   /*SecondsToWait=*/0, /*MemoryLimit=*/0, &problem);
  // A process that ignores SIGCHLD waits, but gets no status. A program that fails leaves no
  // output.
  if (status == -1 && errno == ECHILD)
    status = 0;
  Products products = {readOrEmpty(output), readOrEmpty(log)};
  constexpr int kCrashed = -2;
  if (status == kCrashed)
    return createStringError(
        formatv("'{0}' crashed ({1}); try a later release of it", program, problem));
  if (status != 0 || products.output.empty())
    return createStringError(formatv("'{0}' failed with status {1}: {2}{3}", program, status,
                                     problem, StringRef(products.log).trim()));
  return products;
}

/// Reads what `ptxas --verbose` prints.
void readPtxasLog(StringRef log, DeviceCode &code) {
  Regex entry("Compiling entry function '([^']*)'");
  Regex memory("([0-9]+) bytes stack frame, ([0-9]+) bytes spill stores");
  Regex registers("Used ([0-9]+) registers");
  Regex note("warning|\\(C[0-9]+\\)");
  SmallVector<StringRef> groups;
  // A kernel's own lines come first. Any that follow are about the functions that it calls.
  bool isInKernel = false;
  for (StringRef line : split(log, '\n')) {
    if (entry.match(line, &groups)) {
      code.kernels.push_back({.symbol = groups[1].str()});
      isInKernel = true;
    } else if (isInKernel && memory.match(line, &groups)) {
      to_integer(groups[1], code.kernels.back().stackBytes);
      to_integer(groups[2], code.kernels.back().spilledBytes);
    } else if (isInKernel && registers.match(line, &groups)) {
      to_integer(groups[1], code.kernels.back().registers);
      isInKernel = false;
    } else if (note.match(line)) {
      code.notes.push_back(line.trim().str());
    }
  }
}

/// Reads the metadata that LLVM leaves in a note of the object.
void readAmdMetadata(StringRef bytes, DeviceCode &code) {
  auto file = cantFail(object::ELF64LEFile::create(bytes));
  msgpack::Document document;
  for (const auto &section : cantFail(file.sections())) {
    if (section.sh_type != ELF::SHT_NOTE)
      continue;
    Error error = Error::success();
    for (const auto &note : file.notes(section, error))
      if (note.getType() == ELF::NT_AMDGPU_METADATA)
        document.readFromBlob(note.getDescAsStringRef(section.sh_addralign), /*Multi=*/false);
    cantFail(std::move(error));
  }
  for (msgpack::DocNode &node : document.getRoot().getMap(true)["amdhsa.kernels"].getArray(true)) {
    msgpack::MapDocNode &kernel = node.getMap();
    auto read = [&](StringRef key) { return static_cast<int64_t>(kernel[key].getUInt()); };
    code.kernels.push_back({.symbol = kernel[".symbol"].getString().rsplit(".kd").first.str(),
                            .registers = read(".vgpr_count"),
                            .spilledBytes = 4 * read(".vgpr_spill_count"),
                            .stackBytes = read(".private_segment_fixed_size")});
  }
}

Error assemble(DeviceCode &code, StringRef ptx, const Chip &chip, StringRef ptxas,
               ArrayRef<StringRef> more = {}) {
  SmallVector<StringRef> options = {"--gpu-name", chip.name, "--verbose", "--generate-line-info"};
  append_range(options, more);
  Expected<Products> products = runOnFile(ptxas, options, "kernel.ptx", ptx);
  if (!products)
    return products.takeError();
  code.binary = std::move(products->output);
  readPtxasLog(products->log, code);
  return Error::success();
}

/// A kernel's threads, if its PTX leaves `ptxas` to choose how many CTAs share the registers.
std::optional<int64_t> findThreadsIfFree(const KernelResources &kernel, StringRef ptx) {
  StringRef header = ptx.split(".entry " + kernel.symbol + "(").second.split('{').first;
  int64_t threads = 0;
  if (header.contains(".minnctapersm") ||
      header.split(".reqntid ").second.consumeInteger(10, threads))
    return std::nullopt;
  return threads;
}

/// Whether `ptxas` spills heavily, and yet leaves registers unused.
bool isStarved(const KernelResources &kernel, StringRef ptx, const Chip &chip) {
  std::optional<int64_t> threads = findThreadsIfFree(kernel, ptx);
  int64_t more = kernel.registers + chip.multiprocessor.registerStep;
  return threads && kernel.spillsHeavily() && more <= chip.maxRegisters &&
         chip.countCtasByRegisters(*threads, more) != 0;
}

/// How many CTAs a multiprocessor would hold with a few registers less, if that is a third more. A
/// kernel with products has been planned for the registers that it takes.
std::optional<int64_t> findNearOccupancy(const DeviceCode &code, StringRef ptx, const Chip &chip) {
  if (code.kernels.size() != 1 || ptx.contains("mma."))
    return std::nullopt;
  std::optional<int64_t> threads = findThreadsIfFree(code.kernels.front(), ptx);
  if (!threads)
    return std::nullopt;
  const Multiprocessor &all = chip.multiprocessor;
  auto countCtas = [&](int64_t registers) {
    return std::min({chip.countCtasByRegisters(*threads, registers),
                     all.warps * chip.warpSize / *threads, all.ctas});
  };
  int64_t registers = code.kernels.front().registers;
  int64_t ctas = countCtas(registers), more = countCtas(registers - (registers / 9));
  return ctas != 0 && 3 * more >= 4 * ctas ? std::optional(more) : std::nullopt;
}

} // namespace

Error buildCubin(DeviceCode &code, StringRef ptx, const Chip &chip, StringRef ptxas) {
  DeviceCode second = code;
  if (Error error = assemble(code, ptx, chip, ptxas))
    return error;
  // Where no count of registers avoids spills, ptxas may take only 32. That code is slow, and may
  // be wrong. The option also reaches the module's other kernels, but a launch's module has none.
  if (any_of(code.kernels, [&](const auto &kernel) { return isStarved(kernel, ptx, chip); })) {
    code = std::move(second);
    return assemble(code, ptx, chip, ptxas, {"--minnctapersm", "1"});
  }
  std::optional<int64_t> ctas = findNearOccupancy(code, ptx, chip);
  if (!ctas)
    return Error::success();
  if (Error error = assemble(second, ptx, chip, ptxas, {"--minnctapersm", std::to_string(*ctas)}))
    return error;
  // A CTA that is alone leaves its multiprocessor idle at each barrier, which costs more than this.
  constexpr int64_t kLightSpill = 64;
  if (second.kernels.front().spilledBytes <= (ctas == 2 ? kLightSpill : 0))
    code = std::move(second);
  return Error::success();
}

VersionTuple askPtxasRelease(StringRef ptxas) {
  SmallString<128> log;
  if (sys::fs::createTemporaryFile("tilewright", "log", log))
    return {};
  scope_exit cleanUp([&] { std::ignore = sys::fs::remove(log); });
  sys::ExecuteAndWait(ptxas, {ptxas, "--version"}, /*Env=*/std::nullopt, {"", log.str(), ""});
  std::string text = readOrEmpty(log);
  SmallVector<StringRef> groups;
  VersionTuple release;
  if (!Regex("release ([0-9]+\\.[0-9]+)").match(text, &groups) || release.tryParse(groups[1]))
    return {};
  return release;
}

Error buildHsaco(DeviceCode &code, StringRef object, StringRef lld) {
  Expected<Products> products = runOnFile(lld, {"-shared", "--no-undefined"}, "kernel.o", object);
  if (!products)
    return products.takeError();
  code.binary = std::move(products->output);
  readAmdMetadata(object, code);
  return Error::success();
}

} // namespace mlir::tile
