#include "graphir/pass/rewrite.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "graphir/ir/walk.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/ops/views.h"
#include "graphir/pass/emitter.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/ir/codec.h"
#include "lib/ir/origins.h"
#include "lib/ops/dialect.h"
#include "lib/pass/checks.h"
#include "lib/pass/drawing.h"
#include "lib/pass/fallback.h"
#include "lib/pass/format.h"
#include "lib/pass/ledger.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"

namespace graphir {
namespace {

absl::Status CheckAllowed(const Node& node, const Target& target) {
  const Module& module = node.graph().module();
  const OpRegistry& registry = OpRegistry::Of(module);
  const Op op = node.op();
  if (module.FindFunction(op)) {
    if (!registry.Find(op)) return absl::OkStatus();
    return Invalid("needs ", op.ToString(),
                   ", whose name a local function has taken");
  }
  if (!op.domain().empty()) {
    if (target.domains.Find(op.domain())) return absl::OkStatus();
    return Invalid("needs ", op.ToString(), ", but target ", target.name,
                   " does not allow that domain");
  }
  if (Dialect::Of(module))
    return Invalid("needs ", op.ToString(), ", which target ", target.name,
                   " cannot write");
  const OpInfo* info = registry.Find(op);
  if (!info)
    return Invalid("needs ", op.ToString(), ", which is not an ONNX operator");
  const int64_t since =
      std::max(info->since_version, info->meaning_since_version);
  if (node.graph().opset() < since) return Invalid(advice::NeedsOpset(since));
  if (!registry.schemas()) return absl::OkStatus();
  return Within(registry.schemas()->Validate(node), "needs a form of ",
                op.ToString(), " that the model's opset does not allow");
}

void ImportDomain(const Node& node, const Target& target) {
  const std::string& domain = node.op().domain();
  const std::optional<int64_t> version = target.domains.Find(domain);
  if (!version) return;
  Opsets& opsets = node.graph().module().opsets();
  if (!opsets.Find(domain)) opsets.Set(domain, *version);
}

// A symbol may be any size, so no fixed size can stand for it.
bool CanReplace(const Type& old, const Type& with) {
  if (!AreCompatible(old, with)) return false;
  return !old.rank() || !with.rank() ||
         std::ranges::equal(old.dims(), with.dims(), [](Dim a, Dim b) {
           return !a.is_symbol() || !b.is_static();
         });
}

// Lets a new value, and its node, stand where the old ones stood.
void Inherit(Value& fresh, const Value& old) {
  fresh.set_name(old.name());
  fresh.set_notes(old.notes());
  fresh.set_declared_type(old.declared_type());
  if (Node* node = fresh.producer()) {
    fresh.set_type(RefineType(fresh.type(), old.type()));
    if (!old.producer() || !node->name().empty() || !node->notes().empty())
      return;
    // Format fields may name the old node's inputs.
    const Notes& notes = old.producer()->notes();
    node->set_notes({.doc = notes.doc, .metadata = notes.metadata});
    node->set_name(old.producer()->name());
  }
}

// The nodes that only move data round a fused one are not worth marking.
void RecordOrigins(const Graph& replacement, std::vector<uint32_t> covered) {
  std::ranges::sort(covered);
  covered.erase(std::unique(covered.begin(), covered.end()), covered.end());
  std::vector<const Node*> sources;
  for (const uint32_t id : covered) {
    const Node* node = replacement.module().FindNode(id);
    if (node && node->op() != ops::kConstant) sources.push_back(node);
  }
  if (sources.empty() || (sources.size() == 1 && sources[0]->regions().empty()))
    return;
  for (Node& node : replacement.nodes()) {
    if (!IsReshape(node) && !ViewTranspose(node) && !ViewCast(node) &&
        node.op() != ops::kSlice)
      SetOrigins(node, sources);
  }
}

}  // namespace

Rewrite::Rewrite(PassContext& context, Node& site, std::string rule,
                 std::string subject)
    : context_(context),
      site_(site),
      rule_(std::move(rule)),
      subject_(subject.empty() ? rule_ : std::move(subject)),
      scratch_(site.graph().CreateDetached()) {}

Value* Rewrite::Constant(Tensor data) {
  return &scratch_->AddConstant(std::move(data));
}

Value* Rewrite::Emit(Op op, std::vector<Value*> inputs, Attributes attributes) {
  return Emit({op, std::move(inputs), std::move(attributes)}).front();
}

std::vector<Value*> Rewrite::Emit(NodeSpec spec) {
  std::vector<Value*> results(spec.num_outputs);
  Write([&](Emitter& emit) { results = emit.Emit(std::move(spec)); });
  if (refusal_) std::ranges::fill(results, &scratch_->AddInput(""));
  return results;
}

void Rewrite::Write(const std::function<void(Emitter&)>& write) try {
  Emitter emitter(*this);
  if (!refusal_) write(emitter);
} catch (const internal::Refused& refused) {
  Refuse(refused.what());
} catch (const NotNumeric& misfit) {
  Refuse(std::string(misfit.status().message()));
}

absl::StatusOr<bool> Rewrite::ReplaceSite(Value* with) {
  Replace(site_.output(0), with);
  return Commit();
}

absl::StatusOr<bool> Rewrite::ReplaceSite(
    const std::function<Value*(Emitter&)>& write) {
  Write([&](Emitter& emit) { Replace(site_.output(0), write(emit)); });
  return Commit();
}

void Rewrite::RequireAcceptable(const Node& node) const {
  const Target& target = context_.target();
  absl::Status status = CheckAllowed(node, target);
  if (status.ok()) status = CheckWritable(node, target);
  if (status.ok() && target.accepts) status = target.accepts(node);
  Require(status.ok(), status.message());
}

void Rewrite::Replace(Value* old, Value* with) {
  if (!old) return;  // An omitted output has no uses.
  if (!with || &old->graph() != &site_.graph()) {
    return Refuse("needs a replacement for a value of its own graph");
  }
  replacements_.emplace_back(old, with);
  if (old->producer()) Cover(*old->producer());
}

void Rewrite::InsertAfter(Value* value, Value* with) {
  if (!value || !with || &value->graph() != &site_.graph() ||
      value->is_pinned())
    return Refuse("needs a value of its own graph that is not pinned");
  if (std::ranges::count(std::views::keys(insertions_), value) > 0)
    return Refuse("needs a rewrite for each insertion after one value");
  insertions_.emplace_back(value, with);
}

// An insertion is the replacement of a copy that has all the value's old uses.
std::vector<Node*> Rewrite::CopyInsertionPoints() {
  std::vector<Node*> copies;
  for (const auto& [value, with] : insertions_) {
    if (refusal_ || with == value) continue;
    Node& copy = (value->producer() ? Builder::After(*value->producer())
                                    : Builder(*site_.graph().nodes().begin()))
                     .Create({ops::kIdentity});
    Value& stand_in = *copy.output(0);
    stand_in.set_type(value->type());
    stand_in.set_notes({.format_fields = value->notes().format_fields});
    value->ReplaceAllUsesWith(stand_in);
    copy.SetInput(0, value);
    ForEachGraph(*scratch_, [&](Graph& graph) {
      for (Node& node : graph.nodes()) {
        for (size_t i = 0; i < node.inputs().size(); ++i) {
          if (node.input(i) == &stand_in) node.SetInput(i, value);
        }
      }
      for (GraphOutput& output : graph.outputs()) {
        if (&output.value() == &stand_in) output.set_value(*value);
      }
    });
    Replace(&stand_in, with);
    copies.push_back(&copy);
  }
  return copies;
}

void Rewrite::Cover(const Node& node) { covered_.push_back(node.id()); }

void Rewrite::Refuse(std::string reason) {
  if (!refusal_) refusal_ = std::move(reason);
}

absl::StatusOr<bool> Rewrite::Commit() {
  GRAPHIR_CHECK(scratch_);
  const bool is_change = !replacements_.empty() || !insertions_.empty();
  if (is_change && !refusal_ && !context_.MayRewrite(rule_)) {
    if (context_.ledger_.IsDisabled(rule_))
      context_.NoteRefusal(
          subject_, absl::StrCat("needs rule ", rule_, ", which is turned off"),
          site_);
    scratch_.reset();
    return false;
  }
  const std::vector<Node*> copies = CopyInsertionPoints();
  CheckReplacements();
  Node* position = refusal_ || replacements_.empty() ? nullptr : FindPosition();
  if (position) CheckNumerically();
  if (refusal_) position = nullptr;
  if (position) {
    const check::PendingRewrite pending{rule_, site_.graph(), covered_,
                                        *scratch_, replacements_};
    context_.ListRewrite(
        rule_, site_,
        context_.options_.draw ? internal::DrawRewrite(pending) : nullptr);
    context_.report_.approximated |= max_error_.has_value();
    Apply(*position);
  } else if (refusal_) {
    context_.NoteRefusal(subject_, *refusal_, site_);
    for (Node* copy : copies) {
      copy->output(0)->ReplaceAllUsesWith(*copy->input(0));
      copy->Erase();
    }
  }
  scratch_.reset();
  return position != nullptr;
}

void Rewrite::CheckReplacements() {
  for (const auto& [old, with] : replacements_) {
    if (old->is_pinned()) {
      Refuse("must stay, as the model's annotations name the result");
    } else if (!CanReplace(old->type(), with->type())) {
      Refuse(absl::StrCat("would change type from ", old->type().ToString(),
                          " to ", with->type().ToString()));
    }
  }
  if (refusal_) return;
  const check::PendingRewrite pending{rule_, site_.graph(), covered_, *scratch_,
                                      replacements_};
  // A node that must be written another way cannot stay for the sake of a
  // runtime's own fusions.
  const bool must_go =
      context_.is_required_ && !Dialect::Of(context_.module()) &&
      (Dialect::Of(site_) ||
       (!context_.target().accepts &&
        std::ranges::count(covered_, site_.id()) == std::ssize(covered_)));
  if (auto harm = must_go ? std::nullopt
                          : Format::Of(context_.module()).HarmOf(pending))
    Refuse(*std::move(harm));
  if (auto growth = GrowthOfFallback(pending, context_.target()))
    Refuse(*std::move(growth));
}

void Rewrite::CheckNumerically() {
  if (!context_.checks_) return;
  if (std::optional<std::string> reason = context_.checks_->Vet(
          {rule_, site_.graph(), covered_, *scratch_, replacements_}, site_,
          {allow_unchecked_, max_error_}, context_.report_))
    Refuse(*std::move(reason));
}

// The new nodes go before the first node that is replaced. Whatever they need
// that comes later is listed, to be moved up. Returns that first node, or null
// on a refusal.
Node* Rewrite::FindPosition() {
  const auto earlier = [](const Node* a, const Node* b) {
    return a->IsBefore(*b);
  };
  Node* const top = &*site_.graph().nodes().begin();
  HashSet<const Value*> replaced;
  Node* first = nullptr;
  for (const auto& [old, with] : replacements_) {
    replaced.insert(old);
    Node* from = old->producer() ? old->producer() : top;
    first = first ? std::min(first, from, earlier) : from;
  }

  HashSet<const Node*> seen;
  std::vector<Node*> late;
  const auto need = [&](const Value& value) {
    if (replaced.contains(&value))
      Refuse("would have a replacement that depends on what it replaces");
    Node* producer = value.producer();
    if (producer && &producer->graph() == &first->graph() &&
        !producer->IsBefore(*first) && seen.insert(producer).second) {
      late.push_back(producer);
    }
  };
  for (const Node& node : scratch_->nodes()) ForEachOperand(node, need);
  for (const auto& [old, with] : replacements_) need(*with);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < late.size(); ++i) {
    if (context_.effects().EffectOf(*late[i]) != Effect::kNone) {
      Refuse("would reorder an operator that has effects");
    }
    if (refusal_) break;
    ForEachOperand(*late[i], need);
  }
  if (refusal_) return nullptr;
  std::ranges::sort(late, earlier);
  if (!late.empty() && late.front() == first) {
    Refuse(
        "would have a replacement that depends on the node that it replaces");
    return nullptr;
  }
  late_ = std::move(late);
  return first;
}

void Rewrite::Apply(Node& position) {
  for (Node* node : late_) node->MoveBefore(position);
  std::vector<Value*> old_constants;
  for (const auto& [old, with] : replacements_) {
    const bool is_new = &with->graph() == scratch_.get();
    if (is_new && with->name().empty()) Inherit(*with, *old);
    old->ReplaceAllUsesWith(*with);
    if (old->kind() == Value::Kind::kConstant) old_constants.push_back(old);
  }
  // Not all that was emitted need have been used.
  for (Node& node : scratch_->reversed_nodes()) {
    if (context_.effects().IsRemovable(node)) node.Erase();
  }
  ForEachNode(*scratch_,
              [&](const Node& node) { ImportDomain(node, context_.target()); });
  RecordOrigins(*scratch_, covered_);
  for (Value& constant : scratch_->constants()) {
    if (constant.is_dead()) scratch_->EraseConstant(constant);
  }
  position.graph().Splice(*scratch_, &position);
  std::ranges::sort(old_constants, {}, &Value::id);
  old_constants.erase(std::unique(old_constants.begin(), old_constants.end()),
                      old_constants.end());
  for (Value* constant : old_constants)
    constant->graph().EraseConstant(*constant);
  context_.effects().EraseDead(context_.module(), std::move(covered_));
}

}  // namespace graphir
