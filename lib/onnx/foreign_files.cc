#include "lib/onnx/foreign_files.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace graphir {
namespace {

struct Signature {
  size_t offset;
  std::string_view magic;
  std::string_view description;
};

constexpr Signature kSignatures[] = {
    {0, "version https://git-lfs",
     "this is a Git LFS pointer, not the model; fetch that with `git lfs "
     "pull`"},
    {4, "TFL3", "this is a TFLite model, not ONNX"},
    {4, "CIR0", "this is a Circle model, not ONNX"},
    {4, "ORTM", "this is in ONNX Runtime's own format; give the ONNX model"},
    {0, "PK\3\4", "this is a zip archive or a PyTorch checkpoint, not ONNX"},
    {0, "\x1f\x8b", "this is a gzip archive; unpack it first"},
    {0, "GGUF", "this is a GGUF file, not ONNX"},
    {0, "\x89HDF", "this is an HDF5 file, not ONNX"},
    {8, "{\"", "this is a safetensors file, which holds weights but no graph"},
    {0, "\xff\xfe", "this is UTF-16 text; save it as UTF-8"},
    {0, "\xfe\xff", "this is UTF-16 text; save it as UTF-8"},
};

}  // namespace

std::optional<std::string_view> DescribeForeignFile(std::string_view bytes) {
  if (bytes.empty()) return "the file is empty";
  for (const auto& [offset, magic, description] : kSignatures) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(magic)) {
      return description;
    }
  }
  const std::string_view head = absl::StripLeadingAsciiWhitespace(
      absl::StripPrefix(bytes.substr(0, 1024), "\xef\xbb\xbf"));
  if (head.starts_with('<') && absl::StrContainsIgnoreCase(head, "html")) {
    return "this is an HTML page, not a model; the download may have needed a "
           "login, or the link to the raw file";
  }
  return std::nullopt;
}

}  // namespace graphir
