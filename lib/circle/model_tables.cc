#include "lib/circle/model_tables.h"

#include <algorithm>
#include <limits>

#include "graphir/ops/circle.h"

namespace graphir::circle {

ModelTables::ModelTables(Output& output) : output_(output) {
  AddBuffer(Buffer(), false);
}

int64_t ModelTables::AddBuffer(const Buffer& data, bool outside) {
  TableWriter table(output_, "Buffer");
  if (outside) {
    table.SetOutsideData("offset", "size", data);
  } else if (data.size() > 0) {
    table.SetData("data", data);
  }
  buffers_.push_back(table.Finish());
  return std::ssize(buffers_) - 1;
}

absl::StatusOr<int64_t> ModelTables::AddWeights(const Buffer& data) {
  if (data.size() == 0) return 0;
  if (output_.schema.format() == CircleFormat::kCircle &&
      data.size() > std::numeric_limits<uint32_t>::max()) {
    return output_.Lacks("a buffer of 4 GiB or more, which ONE refuses");
  }
  const auto [it, added] =
      buffer_indices_.try_emplace({data.bytes().data(), data.size()});
  if (added) it->second = AddBuffer(data, output_.outside);
  return it->second;
}

int64_t ModelTables::AddCode(Op op, const Choice& builtin, int32_t version) {
  const auto [it, added] =
      code_indices_.try_emplace({op, version}, std::ssize(codes_));
  if (!added) return it->second;
  TableWriter table(output_, "OperatorCode");
  table.SetNumber("deprecated_builtin_code",
                  std::min<int64_t>(builtin.number, kWideCode));
  table.SetNumber("builtin_code", builtin.number);
  table.SetNumber("version", version);
  if (op.domain() == kCustomDomain) table.SetString("custom_code", op.name());
  codes_.push_back(table.Finish());
  return it->second;
}

}  // namespace graphir::circle
