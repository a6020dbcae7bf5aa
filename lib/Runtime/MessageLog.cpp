// Reads what kernels have printed, and which of their assertions have failed.

#include "MessageLog.h"

#include "Numbers.h"

#include <algorithm>
#include <cstdio>
#include <numeric>

namespace mlir::tile::runtime {

template <typename T>
static Status allocateOnce(Device &device, int64_t count, T *&memory) {
  if (memory)
    return {};
  Result<void *> allocated = device.allocateMapped(count * sizeof(T));
  if (allocated.failed())
    return allocated.takeError();
  memory = static_cast<T *>(*allocated);
  return {};
}

Result<Channel> MessageLog::open(const Messages &messages, Device &device) {
  Channel channel;
  if (messages.assertions.empty() && messages.prints.empty())
    return channel;

  std::lock_guard lock(mutex);
  if (!messages.assertions.empty()) {
    channel.failed = failed;
    if (Status status = allocateOnce(device, 1, channel.failed); status.failed())
      return status.takeError();
    failed = channel.failed;
    if (Status status = allocateOnce(device, std::ssize(messages.assertions), channel.flags);
        status.failed())
      return status.takeError();
  }
  if (!messages.prints.empty()) {
    if (Status status = allocateOnce(device, Messages::kLogWords, log); status.failed())
      return status.takeError();
    channel.log = log;
  }
  channel.token = std::ssize(entries);
  entries.push_back({messages, channel.flags});
  return channel;
}

Status MessageLog::takeFailures(bool idle) {
  std::lock_guard lock(mutex);
  if (!failed)
    return {};
  // A running kernel's two stores may arrive in either order. If `failed` comes first it stays set
  // until its flag is found; if the flag comes first, `failed` only makes later launches look here.
  std::vector<Note> failures;
  for (Entry &entry : entries)
    for (size_t k = 0; k < entry.messages.assertions.size(); ++k)
      if (std::atomic_ref(entry.flags[k]).exchange(0) != 0) {
        Note note = entry.messages.assertions[k];
        note.message = "assertion failed" + (note.message.empty() ? "" : ": " + note.message);
        if (std::ranges::find(failures, note) == failures.end())
          failures.push_back(std::move(note));
      }
  if (idle || !failures.empty())
    std::atomic_ref(*failed.load()).store(0);
  if (failures.empty())
    return {};
  return Error{Error::Launch,
               failures[0].message,
               failures[0].where,
               {failures.begin() + 1, failures.end()}};
}

static int64_t countElements(const PrintedValue &value) {
  return std::reduce(value.shape.begin(), value.shape.end(), int64_t{1}, std::multiplies());
}

/// Appends the part of a tile that lies under one index of the axes before `axis`, as NumPy would.
static void appendTile(std::string &text, const PrintedValue &value, size_t axis,
                       const int64_t *&word) {
  size_t rank = value.shape.size();
  if (axis == rank) {
    text += formatNumber(*word++, value.type);
    return;
  }
  text += '[';
  for (int64_t k = 0; k < value.shape[axis]; ++k) {
    if (k != 0)
      text.append(rank - axis - 1, '\n').append(axis + 1 == rank ? 1 : axis + 1, ' ');
    appendTile(text, value, axis + 1, word);
  }
  text += ']';
}

std::string MessageLog::drain() {
  std::string text;
  if (!log || log[0] == 0)
    return text;
  int64_t wanted = log[0];
  const int64_t *word = log + 1,
                *end = word + std::clamp<int64_t>(wanted, 0, Messages::kLogWords - 1);
  while (end - word >= Messages::kRecordHeaderWords) {
    // A graph that is replayed meanwhile may have reserved a record and not yet written it.
    auto token = static_cast<size_t>(word[0]), number = static_cast<size_t>(word[1]);
    if (token >= entries.size() || number >= entries[token].messages.prints.size())
      break;
    const PrintSite &site = entries[token].messages.prints[number];
    int64_t size = std::transform_reduce(site.values.begin(), site.values.end(),
                                         Messages::kRecordHeaderWords, std::plus(), countElements);
    if (size > end - word)
      break;
    word += Messages::kRecordHeaderWords;
    for (size_t k = 0; k < site.values.size(); ++k)
      appendTile(text += site.texts[k], site.values[k], 0, word);
    text += site.texts.back();
  }
  if (int64_t shown = word - (log + 1); shown != wanted)
    text += "[output is cut short: the log of prints overflowed, and held " +
            std::to_string(shown) + " of " + std::to_string(wanted) + " words]\n";
  log[0] = 0;
  return text;
}

Status MessageLog::deliverAfter(const std::function<Result<bool>()> &run) {
  std::unique_lock exclusive(printing);
  Result<bool> finished = run();
  if (!finished.failed() && !*finished)
    return {};

  // What was printed before a fault is often what explains it.
  std::unique_lock lock(mutex);
  std::string text = drain();
  auto print = printer;
  lock.unlock();
  exclusive.unlock();
  if (!text.empty() && print) {
    print(text);
  } else if (!text.empty()) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    std::fflush(stdout);
  }
  return finished.failed() ? Status(finished.takeError()) : Status();
}

void MessageLog::setPrinter(std::function<void(std::string_view)> newPrinter) {
  std::lock_guard lock(mutex);
  printer.swap(newPrinter);
}

Device::Device() : messageLog(std::make_unique<MessageLog>()) {}
Device::~Device() = default;

void Device::setPrinter(std::function<void(std::string_view)> printer) {
  messageLog->setPrinter(std::move(printer));
}

Status Device::synchronize() {
  Status status = messageLog->deliverAfter([&]() -> Result<bool> {
    if (Status waited = waitForAll(); waited.failed())
      return waited.takeError();
    return true;
  });
  return status.failed() ? std::move(status) : messageLog->takeFailures(/*idle=*/true);
}

} // namespace mlir::tile::runtime
