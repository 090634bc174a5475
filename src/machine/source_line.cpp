#include "machine/source_line.h"

#include <execinfo.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <span>
#include <vector>

namespace jumar::machine {
namespace {

std::string output_of(std::vector<std::string> command) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const bool started = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string text;
  std::array<char, 4096> piece{};
  for (ssize_t got = 0; (got = TEMP_FAILURE_RETRY(read(ends[0], piece.data(), piece.size()))) > 0;) {
    text.append(piece.data(), got);
  }
  close(ends[0]);
  if (started) waitpid(child, nullptr, 0);
  return text;
}

// The build maps Jumar's headers to "<jumar>".
bool is_users(std::string_view file) {
  return !file.starts_with("??") && file.find("<jumar>") == std::string_view::npos &&
         file.find("/include/c++/") == std::string_view::npos && !file.starts_with("/usr/include/");
}

}  // namespace

Module module_of(const void* instruction) {
  std::pair<const void*, Module> search{instruction, {}};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* state) {
    auto& [wanted, found] = *static_cast<decltype(search)*>(state);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const Window bytes{object->dlpi_addr + segment.p_vaddr, segment.p_memsz};
      if (segment.p_type != PT_LOAD || !bytes.holds(wanted)) continue;
      found = {object->dlpi_name, object->dlpi_addr, bytes};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(visit, &search);
  return search.second;
}

Stack stack_from(const void* instruction) {
  Stack stack{};
  std::array<void*, stack.size() - 1> returns{};
  const int count = backtrace(returns.data(), returns.size());
  auto* next = stack.begin();
  if (instruction != nullptr) *next++ = reinterpret_cast<uintptr_t>(instruction);
  // A call ends just before the place that it returns to.
  for (void* place : std::span(returns.data(), count))
    *next++ = reinterpret_cast<uintptr_t>(place) - (place != instruction ? 1 : 0);
  return stack;
}

Location user_line(const Module& module, const Stack& stack) {
  std::vector<std::string> command{"addr2line", "-i", "-e",
                                   module.path.empty() ? fmt::format("/proc/{}/exe", getpid()) : module.path};
  for (const uintptr_t instruction : stack) {
    if (instruction - module.code.start < module.code.bytes)
      command.push_back(fmt::format("{:x}", instruction - module.bias));
  }
  if (command.size() == 4) return {};
  const std::string lines = output_of(std::move(command));
  for (size_t start = 0, end = 0; (end = lines.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::string line = lines.substr(start, end - start);
    const size_t colon = line.rfind(':');
    const long number = colon != std::string::npos ? std::strtol(&line[colon + 1], nullptr, 10) : 0;
    if (number > 0 && is_users(line)) return {line.substr(0, colon), static_cast<int>(number)};
  }
  return {};
}

}  // namespace jumar::machine
