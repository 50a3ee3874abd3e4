#include "bindings/c/own_passes.h"

#include <thread>
#include <unordered_set>

#include "absl/cleanup/cleanup.h"
#include "bindings/c/arguments.h"
#include "bindings/c/attributes.h"
#include "bindings/c/handles.h"
#include "graphir/pass/rewrite.h"
#include "graphir/support/status.h"
#include "lib/driver/guards.h"

namespace graphir::c {
namespace {

// One call of a pass. Its rewrite is committed only after that, so nothing that
// it lends is erased while C can reach it.
class Visit : public Lender {
 public:
  explicit Visit(Rewrite& rewrite) : rewrite_(rewrite) {}

  bool IsForThisThread() const override {
    return thread_ == std::this_thread::get_id();
  }

  Rewrite& rewrite() const { return rewrite_; }

  graphir_value LendNew(Value* value) {
    new_values_.insert(value);
    return Lend(value);
  }

  // The object of a handle that this call has lent.
  template <typename Handle>
  auto& Own(Handle handle) const {
    const auto [lender, object] = Borrow(handle);
    if (lender.get() != this)
      FailInvalid(Describe(object), " was not reached from the pass's node");
    return object;
  }

  // A value that the new nodes may use. Later nodes of the site's graph count,
  // as the commit moves them up.
  Value& Operand(graphir_value handle) const {
    Value& value = Own(handle);
    if (!new_values_.contains(&value))
      Unwrap(driver::CheckInReach(value, rewrite_.site().graph(), nullptr));
    return value;
  }

 private:
  Rewrite& rewrite_;
  const std::thread::id thread_ = std::this_thread::get_id();
  std::unordered_set<const Value*> new_values_;
};

std::shared_ptr<Visit> FindVisit(graphir_rewrite rewrite) {
  return Find<Visit>(rewrite.id, "rewrite");
}

absl::Status CallBack(const graphir_pass& pass, Rewrite& rewrite) {
  const auto visit = std::make_shared<Visit>(rewrite);
  const graphir_rewrite handle{Publish(visit)};
  const absl::Cleanup end = [&] { Withdraw(handle.id); };
  const uint64_t errors_before = CountErrors();
  const graphir_status status =
      pass.callback(handle, visit->Lend(&rewrite.site()), pass.user_data);
  if (status == GRAPHIR_OK) return absl::OkStatus();

  const std::string cause =
      CountErrors() != errors_before
          ? graphir_last_error()
          : absl::StrCat("got status ", status, " from the callback");
  if (status != GRAPHIR_REFUSED)
    return Within(ToAbsl(status, cause), "at ", Describe(rewrite.site()));
  rewrite.Refuse(cause);
  return absl::OkStatus();
}

NodeSpec ReadSpec(const graphir_node_spec& given, size_t num_outputs,
                  const Visit& visit) {
  Unwrap(driver::CheckOperandCount(given.num_inputs, "inputs"));
  Unwrap(driver::CheckOperandCount(num_outputs, "outputs"));
  if (num_outputs == 0) FailInvalid("a new node needs an output");
  NodeSpec spec{Op(given.domain ? given.domain : "", ReadText(given.op, "op")),
                {},
                ReadAttributes(given.attributes, given.num_attributes),
                num_outputs};
  for (const graphir_value input :
       Items(given.inputs, given.num_inputs, "inputs"))
    spec.inputs.push_back(GRAPHIR_IS_NULL(input) ? nullptr
                                                 : &visit.Operand(input));
  return spec;
}

}  // namespace

Pass ReadPass(const graphir_pass& pass) {
  const std::string name = ReadText(pass.name, "own_passes[i].name");
  if (!pass.callback) FailInvalid("pass ", name, " has no callback");
  const auto run = [pass, name](Node& node,
                                PassContext& context) -> Pass::Result {
    Rewrite rewrite(context, node, name);
    GRAPHIR_RETURN_IF_ERROR(CallBack(pass, rewrite));
    return rewrite.Commit();
  };
  return Pass::OnEachNode(name, run).KeepingTypes();
}

#pragma GCC visibility push(default)
extern "C" {

graphir_status graphir_rewrite_constant(graphir_rewrite rewrite,
                                        const graphir_tensor* tensor,
                                        graphir_value* value) try {
  const auto visit = FindVisit(rewrite);
  NotNull(value, "value");
  *value = visit->LendNew(
      visit->rewrite().Constant(ReadTensor(NotNull(tensor, "tensor"))));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_rewrite_emit(graphir_rewrite rewrite,
                                    const graphir_node_spec* spec,
                                    graphir_value* outputs,
                                    size_t num_outputs) try {
  const auto visit = FindVisit(rewrite);
  const std::span<graphir_value> room = Items(outputs, num_outputs, "outputs");
  const std::vector<Value*> results = visit->rewrite().Emit(ReadSpec(
      ReadStruct(&NotNull(spec, "spec"), "spec"), num_outputs, *visit));
  if (const std::optional<std::string>& reason = visit->rewrite().refusal())
    Fail(GRAPHIR_REFUSED, *reason);
  for (size_t i = 0; i < room.size(); ++i) room[i] = visit->LendNew(results[i]);
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_rewrite_replace(graphir_rewrite rewrite,
                                       graphir_value old,
                                       graphir_value with) try {
  const auto visit = FindVisit(rewrite);
  Value& replaced = visit->Own(old);
  Unwrap(driver::CheckBeside(replaced, visit->rewrite().site()));
  visit->rewrite().Replace(&replaced, &visit->Operand(with));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_rewrite_cover(graphir_rewrite rewrite,
                                     graphir_node node) try {
  const auto visit = FindVisit(rewrite);
  const Node& covered = visit->Own(node);
  Unwrap(driver::CheckBeside(covered, visit->rewrite().site()));
  visit->rewrite().Cover(covered);
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_rewrite_refuse(graphir_rewrite rewrite,
                                      const char* reason) try {
  FindVisit(rewrite)->rewrite().Refuse(ReadText(reason, "reason"));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_rewrite_allow_unchecked(graphir_rewrite rewrite) try {
  FindVisit(rewrite)->rewrite().AllowUnchecked();
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
