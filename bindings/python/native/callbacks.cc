#include "bindings/python/native/callbacks.h"

#include <stdexcept>

#include "graphir/support/status.h"

namespace graphir::python {
namespace {

constexpr std::chrono::milliseconds kBetweenSignalChecks(100);

absl::Status Raised() {
  return absl::AbortedError("a Python function raised an exception");
}

nb::object ToPython(std::span<Value* const> values, const ModelPtr& model) {
  nb::list list;
  for (Value* each : values)
    list.append(each ? nb::cast(ValueHandle(model, *each)) : nb::none());
  return list;
}

nb::object BindingOf(const MatchResult& match, const ModelPtr& model,
                     const std::string& name) {
  if (Value* value = match.value(name))
    return nb::cast(ValueHandle(model, *value));
  if (const std::optional<double> scalar = match.scalar(name))
    return nb::cast(*scalar);
  if (const Attribute* attribute = match.attribute(name))
    return AttributeToPython(*attribute);
  if (Node* node = match.node(name)) return nb::cast(NodeHandle(model, *node));
  if (!match.values(name).empty()) return ToPython(match.values(name), model);
  nb::list by_step;
  for (const MatchResult& step : match.steps()) {
    if (step.Has(name)) by_step.append(BindingOf(step, model, name));
  }
  if (by_step.empty()) return nb::none();
  return by_step;
}

Dict BindingsOf(const MatchResult& match, const ModelPtr& model,
                const std::vector<std::string>& names) {
  Dict bindings;
  for (const std::string& name : names)
    bindings[nb::cast(name)] = BindingOf(match, model, name);
  return bindings;
}

// For each Affine, its matrices and then its bias.
Dict WeightsOf(const RecurrenceMatch& match) {
  Dict all;
  for (const auto& [name, weights] : match.weights) {
    std::vector<Tensor> arrays;
    for (const std::vector<double>& matrix : weights.matrices)
      arrays.push_back(Tensor::FromDoubles(
          ElementOf(match.sequence),
          {match.units, std::ssize(matrix) / match.units}, matrix));
    arrays.push_back(Tensor::FromDoubles(ElementOf(match.sequence),
                                         {match.units}, weights.bias));
    all[nb::cast(name)] = nb::cast(std::move(arrays));
  }
  return all;
}

}  // namespace

Datum DatumFromPython(nb::handle datum) {
  if (datum.is_none()) return {};
  if (nb::isinstance<Tensor>(datum)) return nb::cast<Tensor>(datum);
  return nb::cast<Datum::Sequence>(datum);
}

nb::object DatumToPython(const Datum* datum) {
  if (!datum || datum->is_none()) return nb::none();
  return datum->tensor() ? nb::cast(*datum->tensor(), nb::rv_policy::copy)
                         : nb::cast(*datum->sequence(), nb::rv_policy::copy);
}

Pass Callbacks::NodePass(const std::string& name, const Callback& function) {
  const auto run = [this, name, function = Keep(function)](
                       Node& node, PassContext& context) -> Pass::Result {
    Rewrite rewrite(context, node, name);
    const auto visit = [&](nb::handle site, const Site&) {
      function(NodeHandle(model_, node), site);
    };
    GRAPHIR_RETURN_IF_ERROR(CallWithSite(rewrite, visit));
    return rewrite.Commit();
  };
  return Pass::OnEachNode(name, run).KeepingTypes();
}

Pass Callbacks::ModulePass(const std::string& name, const Callback& function) {
  const auto run = [this,
                    function = Keep(function)](PassContext&) -> Pass::Result {
    bool changed = false;
    const auto edit = [&] {
      const uint64_t edits = model_->edits();
      function(model_);
      changed = model_->edits() != edits;
      model_->Whole();
    };
    GRAPHIR_RETURN_IF_ERROR(Call(Access::kEdit, edit));
    return changed;
  };
  return Pass(name, run).KeepingTypes();
}

Rule::Predicate Callbacks::PredicateOf(const Callback& where,
                                       const std::vector<std::string>& names) {
  return [this, where = Keep(where), names](const MatchResult& match) {
    bool holds = false;
    const auto ask = [&] {
      holds = nb::cast<bool>(where(BindingsOf(match, model_, names)));
    };
    return Call(Access::kRead, ask).ok() && holds;
  };
}

Rule::Replacement Callbacks::ReplacementOf(
    const Callback& replace, const std::vector<std::string>& names) {
  return [this, replace = Keep(replace), names](const MatchResult& match,
                                                Rewrite& rewrite) {
    std::vector<Value*> values;
    const auto build = [&](nb::handle handle, const Site& site) {
      for (const nb::handle number :
           replace(BindingsOf(match, model_, names), handle)) {
        values.push_back(site.At(nb::cast<size_t>(number)));
      }
    };
    if (!CallWithSite(rewrite, build).ok())
      rewrite.Refuse("raised an exception");
    return values;
  };
}

Recurrence::Write Callbacks::WriterOf(const Callback& replace) {
  return [this, replace = Keep(replace)](const RecurrenceMatch& match,
                                         Emitter& emit) {
    Values values;
    const auto build = [&](nb::handle handle, const Site& site) {
      for (const nb::handle number :
           replace(ValueHandle(model_, *match.sequence), match.reversed,
                   ToPython(match.states, model_), WeightsOf(match), handle))
        values.push_back(number.is_none() ? nullptr
                                          : site.At(nb::cast<size_t>(number)));
    };
    Require(CallWithSite(emit.rewrite(), build).ok(), "raised an exception");
    if (const std::optional<std::string>& reason = emit.rewrite().refusal())
      Refuse(*reason);
    return values;
  };
}

TypeRule Callbacks::TypeRuleOf(const Callback& infer) {
  return [this, infer = Keep(infer)](TypeContext& context) {
    const auto apply = [&] {
      std::vector<Type> inputs;
      for (size_t i = 0; i < context.node().inputs().size(); ++i)
        inputs.push_back(context.input(i));
      Dict attributes;
      for (const auto& [name, value, doc] : context.node().attributes()) {
        // Each caller of the function may give another.
        if (value.kind() == AttributeKind::kParameter) return;
        attributes[nb::cast(name)] = AttributeToPython(value);
      }
      size_t index = 0;
      for (const nb::handle type : infer(std::move(inputs), attributes))
        context.set_result(index++, nb::cast<Type>(type));
    };
    Call(Access::kNone, apply).IgnoreError();  // Unlocked reports it.
  };
}

Kernel Callbacks::KernelOf(const Callback& kernel) {
  return [this, kernel = Keep(kernel)](KernelContext& context) {
    return Call(Access::kNone, [&] {
      nb::list inputs;
      for (size_t i = 0; i < context.node().inputs().size(); ++i)
        inputs.append(DatumToPython(context.input(i)));
      Dict attributes;
      for (const NamedAttribute& entry : context.node().attributes()) {
        if (const Attribute* value = context.attribute(entry.name))
          attributes[nb::cast(entry.name)] = AttributeToPython(*value);
      }
      const bool all_float64 =
          context.ResultType(ElementType::kF32) == ElementType::kF64;
      size_t index = 0;
      for (const nb::handle output : kernel(inputs, attributes, all_float64))
        context.set_output(index++, DatumFromPython(output));
    });
  };
}

std::function<void(std::string_view, std::string_view)> Callbacks::ProgressOf(
    const Callback& show) {
  return [this, function = Keep(show)](std::string_view pass,
                                       std::string_view step) {
    absl::Status status = Call(
        Access::kNone, [&] { function(std::string(pass), std::string(step)); });
    status.Update(CheckInterrupt());
    if (!status.ok()) throw std::runtime_error(std::string(status.message()));
  };
}

absl::Status Callbacks::CheckInterrupt() {
  const auto now = std::chrono::steady_clock::now();
  if (!raised_ && now < next_signal_check_) return absl::OkStatus();
  next_signal_check_ = now + kBetweenSignalChecks;
  return Call(Access::kNone, [] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

// The library copies its callbacks without the lock, so they only borrow.
nb::handle Callbacks::Keep(const Callback& function) {
  return functions_.emplace_back(function);
}

absl::Status Callbacks::Call(Access access,
                             const std::function<void()>& callback) {
  if (raised_) return Raised();
  const LockScope locked(LockScope::Kind::kHeld);
  std::optional<Model::Loan> loan;
  if (model_) loan.emplace(*model_, access);
  try {
    callback();
  } catch (const std::exception&) {
    if (!raised_) raised_ = std::current_exception();
  } catch (...) {
    SleepUntilExit();
  }
  return raised_ ? Raised() : absl::OkStatus();
}

absl::Status Callbacks::CallWithSite(
    Rewrite& rewrite, const std::function<void(nb::handle, const Site&)>& use) {
  const LockScope locked(LockScope::Kind::kHeld);
  const auto site = std::make_shared<Site>(model_, rewrite);
  absl::Status status =
      Call(Access::kRead, [&] { use(nb::cast(site), *site); });
  site->Close();
  return status;
}

}  // namespace graphir::python
