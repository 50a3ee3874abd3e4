#include "lib/targets/circle/litert/aliases.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graphir/ir/builder.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

constexpr std::string_view kSharingBuiltins[] = {"BITCAST", "EXPAND_DIMS",
                                                 "RESHAPE", "SQUEEZE"};
constexpr std::string_view kInPlaceBuiltins[] = {
    "ADD", "DIV", "DYNAMIC_UPDATE_SLICE", "MUL", "SOFTMAX", "SUB"};
constexpr std::string_view kMeasuringBuiltins[] = {"RANK", "SHAPE"};
constexpr std::string_view kCopyingBuiltins[] = {"LOGICAL_OR", "MAXIMUM"};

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

// Copies `value` as max(value, value). Null, with a note, if no operator copies
// that type. It uses no Rewrite, as only one use changes, and shapes may be
// dynamic.
Value* CopyWith(const Builder& builder, Value& value, const Node& site,
                PassContext& context) {
  const ElementType element = value.type().element_type();
  const bool is_bool = element == ElementType::kBool;
  const std::optional<int> version = is_bool ? 1 : VersionOfMaximum(element);
  if (!version) {
    context.NoteRefusal("aliased",
                        "may make LiteRT overwrite or free a tensor that it "
                        "still needs, in a type that MAXIMUM cannot copy",
                        site);
    return nullptr;
  }
  Value* copy =
      builder.Call(Op(circle::kDomain, is_bool ? "LOGICAL_OR" : "MAXIMUM"),
                   {&value, &value});
  copy->set_type(value.type());
  copy->set_declared_type(value.declared_type());
  copy->set_notes(value.notes());
  if (*version > 1) {
    copy->producer()->set_notes(
        {.format_fields = {
             {std::string(circle::kVersionKey), std::to_string(*version)}}});
  }
  context.Count("copy");
  return copy;
}

bool CopyOperand(Node& node, size_t index, PassContext& context) {
  Value* copy = CopyWith(Builder(node), *node.input(index), node, context);
  if (copy) node.SetInput(index, copy);
  return copy != nullptr;
}

// Which operators LiteRT computes once, ahead of a run, grows from release to
// release. So this assumes it of every operator whose operands are all fixed,
// except those that make the copies.
bool CopyPreparedResults(Graph& graph, PassContext& context) {
  HashSet<const Value*> prepared;
  const auto is_fixed = [&](const Value* input) {
    return !input || input->kind() == Value::Kind::kConstant ||
           prepared.contains(input);
  };
  for (const Node& node : graph.nodes()) {
    if (IsAmong(kMeasuringBuiltins, &node) ||
        (node.op().domain() == circle::kDomain && !node.inputs().empty() &&
         !IsAmong(kCopyingBuiltins, &node) &&
         std::ranges::all_of(node.inputs(), is_fixed)))
      prepared.insert(node.outputs().begin(), node.outputs().end());
  }
  bool changed = false;
  for (GraphOutput& output : graph.outputs()) {
    Value& value = output.value();
    if (!prepared.contains(&value)) continue;
    Value* copy = CopyWith(Builder(graph), value, *value.producer(), context);
    if (!copy) continue;
    copy->set_name(output.name());
    if (value.name() == output.name()) value.set_name("");
    output.set_value(*copy);
    changed = true;
  }
  return changed;
}

// Each once, in the order of their first calls. A WHILE copies its results.
std::vector<Graph*> BranchesOf(const Module& module) {
  std::vector<Graph*> branches;
  HashSet<const Function*> seen;
  ForEachNode(module, [&](const Node& node) {
    if (node.op() == circle::kWhile) return;
    ForEachCallee(node, [&](const Function& callee) {
      if (seen.insert(&callee).second) branches.push_back(&callee.body());
    });
  });
  return branches;
}

bool CopyAliasesIn(Graph& graph, PassContext& context) {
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
  const auto run = [](PassContext& context) {
    bool changed = false;
    ForEachGraph(context.module(), [&](Graph& graph) {
      changed |= CopyAliasesIn(graph, context);
    });
    for (Graph* branch : BranchesOf(context.module()))
      changed |= CopyPreparedResults(*branch, context);
    return changed;
  };
  return Pass("copy-aliases", run).KeepingTypes();
}

}  // namespace graphir
