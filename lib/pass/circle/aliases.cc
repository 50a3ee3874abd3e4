#include "lib/pass/circle/aliases.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "graphir/ir/builder.h"
#include "graphir/ops/circle.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

constexpr std::string_view kSharingBuiltins[] = {"BITCAST", "EXPAND_DIMS",
                                                 "RESHAPE", "SQUEEZE"};
constexpr std::string_view kInPlaceBuiltins[] = {
    "ADD", "DIV", "DYNAMIC_UPDATE_SLICE", "MUL", "SOFTMAX", "SUB"};
constexpr std::string_view kMeasuringBuiltins[] = {"RANK", "SHAPE"};

bool IsAmong(std::span<const std::string_view> builtins, const Node* node) {
  return node && node->op().domain() == circle::kDomain &&
         std::ranges::count(builtins, node->op().name()) > 0;
}

bool HasSeveralReaders(const Value& value) {
  int readers = 0;
  for (const Use& use : value.uses()) {
    if (!IsAmong(kMeasuringBuiltins, use.user()) && ++readers > 1) return true;
  }
  return false;
}

// Whether LiteRT takes its memory to be free for its one user to write over.
bool LooksFree(const Value* value) {
  return value && value->producer() && value->has_one_use();
}

// Nothing if no version takes that type.
std::optional<int> VersionOfMaximum(ElementType element) {
  using enum ElementType;
  if (element == kI8) return 2;
  if (element == kI16) return 4;
  if (element == kF32 || element == kU8 || element == kI32 || element == kI64)
    return 1;
  return std::nullopt;
}

// It is no Rewrite, as only one use changes, and shapes may be dynamic.
bool CopyOperand(Node& node, size_t index, PassContext& context) {
  Value* alias = node.input(index);
  const std::optional<int> version =
      VersionOfMaximum(alias->type().element_type());
  if (!version) {
    context.NoteRefusal("in-place",
                        "may overwrite a tensor that LiteRT still needs, in a "
                        "type that MAXIMUM cannot copy",
                        node);
    return false;
  }
  Value* copy =
      Builder(node).Call(Op(circle::kDomain, "MAXIMUM"), {alias, alias});
  copy->set_type(alias->type());
  copy->set_declared_type(alias->declared_type());
  copy->set_notes(alias->notes());
  if (*version > 1) {
    copy->producer()->set_notes(
        {.format_fields = {
             {std::string(circle::kVersionKey), std::to_string(*version)}}});
  }
  node.SetInput(index, copy);
  context.Count("copy");
  return true;
}

Pass::Result CopyAliasesIn(Graph& graph, PassContext& context) {
  // Values that may lie in the memory of an earlier one that looks free.
  HashSet<const Value*> guests;
  // Those of them whose memory has readers that LiteRT does not count.
  HashSet<const Value*> exposed;
  bool changed = false;
  for (Node& node : graph.nodes()) {
    bool is_guest = false;
    bool is_exposed = false;
    if (IsAmong(kSharingBuiltins, &node)) {
      is_guest = LooksFree(node.input(0)) || guests.contains(node.input(0));
      is_exposed = exposed.contains(node.input(0));
    } else if (IsAmong(kInPlaceBuiltins, &node)) {
      for (const size_t index : {0, 1}) {
        if (!LooksFree(node.input(index))) continue;
        is_guest = true;
        if (exposed.contains(node.input(index)))
          changed |= CopyOperand(node, index, context);
      }
    }
    const Value* result = node.output(0);
    if (!is_guest || !result) continue;
    guests.insert(result);
    if (is_exposed || HasSeveralReaders(*result)) exposed.insert(result);
  }
  return changed;
}

}  // namespace

Pass CopyAliases() {
  return Pass::OnEachGraph("copy-aliases", CopyAliasesIn).KeepingTypes();
}

}  // namespace graphir
