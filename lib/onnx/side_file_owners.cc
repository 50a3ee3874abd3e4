#include "lib/onnx/side_file_owners.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "lib/onnx/decoder.h"
#include "lib/onnx/wire.h"
#include "onnx/onnx_pb.h"

namespace graphir {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLocationKey = "location";

enum class Message : uint8_t {
  kModel,
  kTraining,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparseTensor,
  kTensor,
  kExternalData,
};

struct Nesting {
  Message outer;
  int field;
  Message inner;
};

// The message that `field` of `outer` holds, if a tensor's external data can be
// nested in it.
std::optional<Message> MessageIn(Message outer, int field) {
  using enum Message;
  using namespace onnx;  // NOLINT(google-build-using-namespace)
  static constexpr Nesting kNestings[] = {
      {kModel, ModelProto::kGraphFieldNumber, kGraph},
      {kModel, ModelProto::kFunctionsFieldNumber, kFunction},
      {kModel, ModelProto::kTrainingInfoFieldNumber, kTraining},
      {kTraining, TrainingInfoProto::kInitializationFieldNumber, kGraph},
      {kTraining, TrainingInfoProto::kAlgorithmFieldNumber, kGraph},
      {kFunction, FunctionProto::kNodeFieldNumber, kNode},
      {kFunction, FunctionProto::kAttributeProtoFieldNumber, kAttribute},
      {kGraph, GraphProto::kNodeFieldNumber, kNode},
      {kGraph, GraphProto::kInitializerFieldNumber, kTensor},
      {kGraph, GraphProto::kSparseInitializerFieldNumber, kSparseTensor},
      {kNode, NodeProto::kAttributeFieldNumber, kAttribute},
      {kAttribute, AttributeProto::kTFieldNumber, kTensor},
      {kAttribute, AttributeProto::kTensorsFieldNumber, kTensor},
      {kAttribute, AttributeProto::kGFieldNumber, kGraph},
      {kAttribute, AttributeProto::kGraphsFieldNumber, kGraph},
      {kAttribute, AttributeProto::kSparseTensorFieldNumber, kSparseTensor},
      {kAttribute, AttributeProto::kSparseTensorsFieldNumber, kSparseTensor},
      {kSparseTensor, SparseTensorProto::kValuesFieldNumber, kTensor},
      {kSparseTensor, SparseTensorProto::kIndicesFieldNumber, kTensor},
      {kTensor, TensorProto::kExternalDataFieldNumber, kExternalData},
  };
  constexpr int kFields = 32;
  static constexpr auto kByField = [] {
    std::array<std::array<std::optional<Message>, kFields>,
               static_cast<size_t>(kExternalData)>
        table;
    for (const Nesting& each : kNestings)
      table[static_cast<size_t>(each.outer)][each.field] = each.inner;
    return table;
  }();
  if (field >= kFields) return std::nullopt;
  return kByField[static_cast<size_t>(outer)][field];
}

// Most messages are short, and quicker to search than to parse.
bool MayHoldLocation(std::string_view message) {
  constexpr size_t kMostSearchedBytes = 2048;
  return message.size() > kMostSearchedBytes ||
         absl::StrContains(message, kLocationKey);
}

// The entry of `path`, and each that its symbolic links lead through.
std::vector<fs::path> LinksFrom(const fs::path& path) {
  constexpr size_t kMostLinks = 40;  // As in Linux. They may form a cycle.
  std::vector<fs::path> entries = {EntryOf(path)};
  while (entries.size() <= kMostLinks) {
    std::error_code error;
    const fs::path target = fs::read_symlink(entries.back(), error);
    if (error) break;
    entries.push_back(EntryOf(entries.back().parent_path() / target));
  }
  return entries;
}

}  // namespace

fs::path EntryOf(const fs::path& path) {
  std::error_code error;
  return fs::weakly_canonical(fs::absolute(path, error).parent_path(), error) /
         path.filename();
}

std::optional<std::set<fs::path>> SideFilesNamedBy(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  const absl::StatusOr<Buffer> file = Buffer::MapFile(path);
  if (!file.ok()) return std::nullopt;
  WireSource source{*file};
  std::set<std::string_view> locations;
  std::vector<std::pair<Message, std::string_view>> pending = {
      {Message::kModel, file->bytes()}};
  bool has_graph = false;
  while (!pending.empty()) {
    const auto [kind, bytes] = pending.back();
    pending.pop_back();
    has_graph |= kind == Message::kGraph;
    for (WireReader in(bytes, source); in.Next();) {
      const std::optional<Message> inner = MessageIn(kind, in.field());
      if (inner == Message::kExternalData) {
        const auto [key, value] = DecodeEntry({in.Bytes(), source});
        if (key == kLocationKey && !value.empty()) locations.insert(value);
      } else if (inner == Message::kGraph ||
                 (inner && MayHoldLocation(in.Bytes()))) {
        pending.emplace_back(*inner, in.Bytes());
      }
    }
  }
  if (source.damaged || !has_graph) return std::nullopt;
  std::set<fs::path> entries;
  for (const std::string_view location : locations)
    entries.insert(EntryOf(path.parent_path() / location));
  return entries;
}

SideFilesInUse::SideFilesInUse(const Module& module,
                               const std::string& destination) {
  const fs::path replaced = EntryOf(destination);
  // A link to the destination does not count as another model, as it will lead
  // to the new one.
  const auto is_replaced = [&](const fs::path& model) {
    return std::ranges::count(LinksFrom(model), replaced) > 0;
  };
  const std::vector<std::string>& sources = module.source_files();
  if (!sources.empty() && !is_replaced(sources.front())) {
    for (size_t i = 1; i < sources.size(); ++i)
      Add(sources[i], sources.front());
  }
  std::error_code error;
  for (fs::directory_iterator it(replaced.parent_path(), error);
       !error && it != fs::directory_iterator(); it.increment(error)) {
    const fs::path& model = it->path();
    is_incomplete_ |= model.extension() == ".onnx" &&
                      access(model.c_str(), R_OK) != 0 && errno == EACCES;
    const auto files = SideFilesNamedBy(model);
    if (!files || files->empty() || is_replaced(model)) continue;
    for (const fs::path& file : *files) Add(file, model);
  }
  is_incomplete_ |= static_cast<bool>(error);
}

const fs::path* SideFilesInUse::UserOf(const fs::path& file) const {
  const auto it = users_.find(EntryOf(file));
  return it == users_.end() ? nullptr : &it->second;
}

void SideFilesInUse::Add(const fs::path& file, const fs::path& model) {
  for (fs::path& entry : LinksFrom(file))
    users_.try_emplace(std::move(entry), model);
}

}  // namespace graphir
