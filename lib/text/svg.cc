#include "graphir/text/svg.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "graphir/support/status.h"
#include "graphir/text/dot.h"

namespace graphir {
namespace {

struct CloseStream {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using Stream = std::unique_ptr<std::FILE, CloseStream>;

absl::Status CannotRunDot(int error) {
  return absl::UnavailableError(absl::StrCat(
      "cannot run Graphviz's dot: ", std::generic_category().message(error)));
}

std::string ContentsOf(const Stream& stream) {
  std::string text;
  std::array<char, 65536> block;
  while (true) {
    const ssize_t size = pread(fileno(stream.get()), block.data(), block.size(),
                               static_cast<off_t>(text.size()));
    if (size <= 0) return text;
    text.append(block.data(), size);
  }
}

// Its streams are nameless files, as pipes could fill up, or raise SIGPIPE in
// the host.
absl::StatusOr<std::string> RunDot(std::span<const std::string_view> drawings) {
  std::array<Stream, 3> streams;
  for (Stream& stream : streams) {
    stream.reset(std::tmpfile());
    if (!stream) return CannotRunDot(errno);
  }
  const auto& [input, output, errors] = streams;
  for (const std::string_view text : drawings) {
    if (std::fwrite(text.data(), 1, text.size(), input.get()) < text.size())
      return CannotRunDot(errno);
  }
  if (std::fseek(input.get(), 0, SEEK_SET) != 0) return CannotRunDot(errno);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < std::ssize(streams); ++i)
    posix_spawn_file_actions_adddup2(&actions, fileno(streams[i].get()), i);
  char program[] = "dot";
  char format[] = "-Tsvg";
  char* const arguments[] = {program, format, nullptr};
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, program, &actions, nullptr, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return CannotRunDot(error);

  // A host that ignores SIGCHLD gets no status; then the output must tell.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status == 0) return ContentsOf(output);
  return absl::UnavailableError(
      absl::StrCat("Graphviz's dot failed: ",
                   absl::StripAsciiWhitespace(ContentsOf(errors))));
}

// Drops what only XML needs, and the titles, which would show ToDot's ids as
// tooltips. `dot` escapes '<' in labels, so no label can pass for a tag.
std::vector<std::string> SvgElementsIn(std::string_view documents) {
  std::vector<std::string> elements;
  std::string element;
  for (const std::string_view line : absl::StrSplit(documents, '\n')) {
    if (element.empty() && !line.starts_with("<svg")) continue;
    if (line.starts_with("<!--") || line.starts_with("<title>")) continue;
    absl::StrAppend(&element, line, "\n");
    if (line == "</svg>") elements.push_back(std::exchange(element, ""));
  }
  return elements;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> LayOutDrawings(
    std::span<const std::string_view> drawings) {
  if (drawings.empty()) return std::vector<std::string>();
  GRAPHIR_ASSIGN_OR_RETURN(const std::string documents, RunDot(drawings));
  std::vector<std::string> elements = SvgElementsIn(documents);
  if (elements.size() == drawings.size()) return elements;
  return absl::UnavailableError(absl::StrCat("Graphviz's dot drew ",
                                             elements.size(), " of ",
                                             drawings.size(), " graphs"));
}

absl::StatusOr<std::string> ToSvg(const Module& module) {
  const std::string drawing = ToDot(module);
  const std::string_view drawings[] = {drawing};
  GRAPHIR_ASSIGN_OR_RETURN(std::vector<std::string> elements,
                           LayOutDrawings(drawings));
  return std::move(elements.front());
}

}  // namespace graphir
