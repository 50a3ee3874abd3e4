// ONNX has no variables. So each becomes an input, whose default is its first
// value, and an output that gives its value after the run.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/eval/compare.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/circle_tensors.h"
#include "graphir/pass/emitter.h"
#include "lib/support/hash_tables.h"
#include "passes/convert/to_onnx/steps.h"

namespace graphir::to_onnx {
namespace {

const Op kAssign(circle::kDomain, "ASSIGN_VARIABLE");
const Op kCallOnce(circle::kDomain, "CALL_ONCE");
const Op kHandle(circle::kDomain, "VAR_HANDLE");
const Op kRead(circle::kDomain, "READ_VARIABLE");

class StateExposer {
 public:
  explicit StateExposer(Graph& graph) : graph_(graph) {}

  void Run() {
    for (const Value* input : graph_.inputs()) names_.insert(input->name());
    for (const GraphOutput& output : graph_.outputs())
      names_.insert(output.name());
    DemoteRewrittenVariables();
    std::vector<Node*> nodes;
    for (Node& node : graph_.nodes()) {
      if (!circle::StateOperands(node).empty()) nodes.push_back(&node);
    }
    for (Node* node : nodes) ExposeOperands(*node);
    if (FindResources()) ExposeResources();
    // What is left of the variables that are inputs now.
    for (Node& node : graph_.nodes()) {
      Value* value = node.op() == circle::kStored ? node.output(0) : nullptr;
      if (!value || !value->uses().empty()) continue;
      value->set_pinned(false);
      node.Erase();
    }
  }

 private:
  // By the container and the name.
  using Key = std::pair<std::string, std::string>;
  struct Resource {
    const Value* first = nullptr;
    Value* latest = nullptr;
    bool changes = false;
  };

  Value* AddInput(std::string name, const Tensor& first, const Value& like) {
    if (name.empty()) name = "state";
    while (names_.contains(name) || names_.contains(name + ".next"))
      absl::StrAppend(&name, "#", graph_.inputs().size());
    names_.insert({name, name + ".next"});
    Value& input = graph_.AddInput(std::move(name), first.type());
    input.set_initializer(first);
    input.set_notes(circle::QuantizationNotesOf(like));
    return &input;
  }

  void AddOutput(const Value& input, Value& next) {
    GraphOutput& output = graph_.AddOutput(next);
    output.set_name(input.name() + ".next");
    output.set_declared_type(input.type());
    Notes notes = graph_.module().notes();
    notes.metadata.emplace_back(absl::StrCat(kStatePrefix, input.name()),
                                output.name());
    graph_.module().set_notes(std::move(notes));
  }

  // A variable that each run writes before its one reader carries no state.
  void DemoteRewrittenVariables() {
    // By the tensor in the file: what it starts as, and what is written to it.
    std::map<std::string, Values> versions;
    for (Value* value : ValuesOf(graph_)) {
      const std::string* id = value->notes().FindFormatField("circle.id");
      if (value->notes().FindFormatField("circle.is_variable"))
        versions[id ? *id : absl::StrCat("%", value->id())].push_back(value);
    }
    const auto is_first = [](const Value* value) {
      return !value->producer() || value->producer()->op() == circle::kStored;
    };
    for (const auto& [id, values] : versions) {
      if (!std::ranges::all_of(values, [&](const Value* value) {
            return is_first(value) ? value->producer() && value->uses().empty()
                                   : value->has_one_use();
          }))
        continue;
      for (Value* value : values) {
        value->set_notes(circle::QuantizationNotesOf(*value));
        value->set_pinned(false);
        if (is_first(value)) value->producer()->Erase();
      }
    }
  }

  // Survey reports a variable that is shared, or read by another operator.
  void ExposeOperands(Node& node) {
    const std::vector<size_t> states = circle::StateOperands(node);
    std::vector<Tensor> firsts;
    for (const size_t index : states) {
      const Value* state = node.input(index);
      const Node* source = state ? state->producer() : nullptr;
      if (!source || source->op() != circle::kStored ||
          !source->attributes().empty())
        return;
      const absl::StatusOr<Tensor> first = circle::StoredData(*source);
      if (!first.ok()) return;
      firsts.push_back(*first);
    }
    if (!node.output(0) || circle::NumResults(node) != 1) return;
    NodeSpec spec = SpecOf(node);
    spec.attributes.Erase("num_intermediates");
    spec.num_outputs = 1 + states.size();
    Node& wider = Builder(node).Create(std::move(spec));
    Succeed(*node.output(0), *wider.output(0));
    for (size_t i = 0; i < states.size(); ++i) {
      const Value& variable = *node.input(states[i]);
      Value* input = AddInput(variable.name(), firsts[i], variable);
      wider.SetInput(states[i], input);
      Value& next = *wider.output(1 + i);
      next.set_type(input->type());
      next.set_declared_type(input->type());
      next.set_notes(input->notes());
      AddOutput(*input, next);
    }
    if (std::ranges::all_of(node.outputs(),
                            [](const Value* v) { return !v || v->is_dead(); }))
      node.Erase();
  }

  static void Succeed(Value& old, Value& fresh) {
    fresh.set_name(old.name());
    fresh.set_notes(old.notes());
    fresh.set_type(old.type());
    fresh.set_declared_type(old.declared_type());
    old.ReplaceAllUsesWith(fresh);
  }

  static std::optional<Key> KeyOf(const Value* handle) {
    const Node* node = handle ? handle->producer() : nullptr;
    if (!node || node->op() != kHandle) return std::nullopt;
    return Key(
        node->attributes().GetOr<std::string>("container", "").value_or(""),
        node->attributes().GetOr<std::string>("shared_name", "").value_or(""));
  }

  // A subgraph that only assigns constants.
  bool ReadFirstValues(const Node& call) {
    const auto* name = call.attributes().Get<FunctionRef>("init_subgraph");
    const Function* callee =
        name ? graph_.module().FindFunction(name->op) : nullptr;
    if (!callee) return false;
    initializers_.push_back(callee);
    for (const Node& node : callee->body().nodes()) {
      if (node.op() == kHandle) continue;
      const std::optional<Key> key = KeyOf(node.input(0));
      if (node.op() != kAssign || !key || !node.input(1) ||
          !node.input(1)->initializer())
        return false;
      resources_[*key].first = node.input(1);
    }
    return true;
  }

  // False unless every variable has a first value, keeps its type and its
  // meaning, and is then used by the main graph alone.
  bool FindResources() {
    bool has_begun = false;
    for (const Node& node : graph_.nodes()) {
      if (node.op() == kCallOnce &&
          (has_begun || !node.outputs().empty() || !ReadFirstValues(node)))
        return false;
      if (node.op() != kRead && node.op() != kAssign) continue;
      if (node.outputs().size() != (node.op() == kRead ? 1 : 0)) return false;
      has_begun = true;
      const std::optional<Key> key = KeyOf(node.input(0));
      const auto found = key ? resources_.find(*key) : resources_.end();
      const Value* value = node.op() == kRead ? node.output(0) : node.input(1);
      if (found == resources_.end() || !value ||
          value->type() != found->second.first->type() ||
          ViewQuantization(*value) != ViewQuantization(*found->second.first))
        return false;
      found->second.changes |= node.op() == kAssign;
    }
    bool is_used_elsewhere = false;
    ForEachNode(graph_.module(), [&](const Node& node) {
      is_used_elsewhere |=
          (node.op() == kRead || node.op() == kAssign) &&
          &node.graph() != &graph_ &&
          std::ranges::count(initializers_, node.graph().function()) == 0;
    });
    return !is_used_elsewhere;
  }

  void ExposeResources() {
    std::vector<std::pair<const Value*, const Resource*>> states;
    for (auto& [key, resource] : resources_) {
      const Tensor& first = *resource.first->initializer();
      if (resource.changes) {
        resource.latest = AddInput(key.second, first, *resource.first);
        states.emplace_back(resource.latest, &resource);
      } else {
        resource.latest = &graph_.AddConstant(first);
        resource.latest->set_notes(resource.first->notes());
      }
    }
    for (Node& node : graph_.nodes()) {
      const std::optional<Key> key = KeyOf(node.input(0));
      if (key && node.op() == kRead) {
        node.output(0)->ReplaceAllUsesWith(*resources_[*key].latest);
      } else if (key && node.op() == kAssign) {
        resources_[*key].latest = node.input(1);
      } else if (node.op() != kCallOnce) {
        continue;
      }
      node.Erase();
    }
    for (const auto& [input, resource] : states)
      AddOutput(*input, *resource->latest);
    for (Node& node : graph_.nodes()) {
      if (node.op() == kHandle && node.is_dead()) node.Erase();
    }
  }

  Graph& graph_;
  HashSet<std::string> names_;  // Of the inputs and outputs.
  std::map<Key, Resource> resources_;
  std::vector<const Function*> initializers_;
};

}  // namespace

void ExposeState(Module& module) { StateExposer(module.main()).Run(); }

}  // namespace graphir::to_onnx
