#include "graphir/io/model_file.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "graphir/circle/export.h"
#include "graphir/circle/import.h"
#include "graphir/ir/verifier.h"
#include "graphir/onnx/export.h"
#include "graphir/onnx/import.h"
#include "graphir/ops/inference.h"
#include "graphir/support/status.h"
#include "graphir/text/parser.h"
#include "graphir/text/printer.h"
#include "lib/io/files/atomic_file.h"
#include "lib/onnx/side_file_owners.h"
#include "lib/support/errors.h"
#include "lib/text/lexer.h"

namespace graphir {
namespace {

bool IsText(std::string_view bytes) {
  const Lexer lexer(bytes);
  return std::ranges::any_of(
      std::initializer_list{"gir", "module", "opset", "graph", "function"},
      [&](const char* keyword) { return lexer.At(keyword); });
}

absl::StatusOr<Module> ImportText(std::string_view text,
                                  const LoadOptions& options) {
  return ParseText(text,
                   {.registry = OnnxOpRegistry(), .limits = options.limits});
}

absl::StatusOr<Module> ImportFlatBuffer(const Buffer& bytes,
                                        const LoadOptions& options) {
  // It gets ONNX's schemas too, as it may yet be converted.
  absl::StatusOr<Module> module = ImportCircle(
      bytes, {.registry = OnnxOpRegistry(), .limits = options.limits});
  if (module.ok() && options.infer_types) InferTypes(*module);
  return module;
}

absl::StatusOr<Module> LoadText(const std::string& path, std::string_view text,
                                const LoadOptions& options) {
  absl::StatusOr<Module> module = ImportText(text, options);
  if (module.ok()) return module;
  // "file:line:column:" is what editors know how to follow.
  const std::string_view message = module.status().message();
  return absl::Status(
      module.status().code(),
      absl::StrCat(path, absl::ascii_isdigit(message.front()) ? ":" : ": ",
                   message));
}

absl::StatusOr<Module> LoadFlatBuffer(const std::string& path,
                                      const Buffer& file,
                                      const LoadOptions& options) {
  absl::StatusOr<Module> module = ImportFlatBuffer(file, options);
  GRAPHIR_RETURN_IF_ERROR(Within(module.status(), path));
  module->source_files().push_back(path);
  return module;
}

bool IsModel(const std::string& path) {
  if (SideFilesNamedBy(path)) return true;
  const absl::StatusOr<Buffer> file = Buffer::MapFile(path);
  return file.ok() && (IdentifyCircle(file->bytes()) || IsText(file->bytes()));
}

absl::Status CheckHoldsNoWeights(const Module& module,
                                 const std::string& path) {
  const std::vector<std::string>& sources = module.source_files();
  std::error_code error;
  for (size_t i = 1; i < sources.size(); ++i) {
    if (std::filesystem::equivalent(sources[i], path, error))
      return Invalid("cannot write ", path, ": it holds weights of ",
                     sources[0]);
  }
  if (!std::filesystem::is_regular_file(path, error) || IsModel(path))
    return absl::OkStatus();
  const SideFilesInUse in_use(module, path);
  if (const std::filesystem::path* user = in_use.UserOf(path)) {
    return Invalid("cannot write ", path, ": it holds weights of ",
                   user->string());
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Module> LoadModel(const std::string& path,
                                 const LoadOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(const Buffer file,
                           Within(Buffer::MapFile(path), path));
  const std::string_view bytes = file.bytes();
  if (IdentifyCircle(bytes)) return LoadFlatBuffer(path, file, options);
  if (IsText(bytes)) return LoadText(path, bytes, options);
  absl::StatusOr<Module> module =
      ImportOnnx(file, {.infer_types = options.infer_types,
                        .source_path = path,
                        .limits = options.limits});
  if (module.ok()) return module;
  // The content is of no known format, so the extension decides which parser's
  // error is reported.
  const absl::StatusOr<ModelFormat> named = FormatForPath(path);
  if (named.ok() && *named != ModelFormat::kOnnx &&
      absl::StrContains(module.status().message(), "not an ONNX model")) {
    return *named == ModelFormat::kText ? LoadText(path, bytes, options)
                                        : LoadFlatBuffer(path, file, options);
  }
  return Within(module.status(), path);
} catch (...) {
  return CaughtException();
}

absl::StatusOr<Module> ImportModel(const Buffer& bytes,
                                   const LoadOptions& options) try {
  if (IdentifyCircle(bytes.bytes())) return ImportFlatBuffer(bytes, options);
  if (IsText(bytes.bytes())) return ImportText(bytes.bytes(), options);
  return ImportOnnx(
      bytes, {.infer_types = options.infer_types, .limits = options.limits});
} catch (...) {
  return CaughtException();
}

absl::StatusOr<ModelFormat> FormatForPath(std::string_view path) try {
  if (absl::EndsWithIgnoreCase(path, ".onnx")) return ModelFormat::kOnnx;
  if (absl::EndsWithIgnoreCase(path, ".circle")) return ModelFormat::kCircle;
  if (absl::EndsWithIgnoreCase(path, ".tflite")) return ModelFormat::kTflite;
  if (absl::EndsWithIgnoreCase(path, ".gir")) return ModelFormat::kText;
  return Invalid("cannot write ", path,
                 ": the name must end in .circle, .tflite, .onnx or .gir");
} catch (...) {
  return CaughtException();
}

absl::Status SaveModel(const Module& module, const std::string& path,
                       const SaveOptions& options) try {
  GRAPHIR_ASSIGN_OR_RETURN(const ModelFormat format, FormatForPath(path));
  GRAPHIR_RETURN_IF_ERROR(CheckHoldsNoWeights(module, path));
  if (format == ModelFormat::kOnnx)
    return SaveOnnx(module, path, {.side_file = options.side_file});
  if (options.side_file.has_value())
    return Invalid("cannot write ", path, ": only ONNX has side files");
  if (format != ModelFormat::kText) return SaveCircle(module, path);
  GRAPHIR_RETURN_IF_ERROR(Verify(module));
  AtomicFile file(path);
  PrintText(module, [&](std::string_view piece) { file.Write(piece); });
  return file.Commit();
} catch (...) {
  return CaughtException();
}

absl::Status SaveFile(std::string_view contents, const std::string& path) try {
  AtomicFile file(path);
  file.Write(contents);
  return file.Commit();
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
