// Rules, pipelines and the evaluator: all that calls back into Python.

#include <exception>

#include "bindings/python/native/bindings.h"
#include "graphir/eval/compare.h"
#include "graphir/eval/evaluator.h"
#include "graphir/eval/inputs.h"
#include "graphir/io/npz.h"
#include "graphir/ops/circle.h"
#include "graphir/ops/registry.h"
#include "graphir/pass/pipeline.h"
#include "graphir/passes/builtin.h"
#include "graphir/passes/convert.h"
#include "graphir/pattern/rule_file.h"
#include "nanobind/stl/map.h"
#include "nanobind/stl/tuple.h"

namespace graphir::python {
namespace {

using pattern::Pattern;

// A Tensor, a list of them, or None.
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

NamedData DataFromPython(const Dict& data) {
  NamedData converted;
  for (const auto [name, datum] : data)
    converted[nb::cast<std::string>(name)] = DatumFromPython(datum);
  return converted;
}

Dict BindingsOf(const MatchResult& match, const ModelPtr& model,
                const std::vector<std::string>& names) {
  Dict bindings;
  for (const std::string& name : names) {
    nb::object bound = nb::none();
    if (Value* value = match.value(name)) {
      bound = nb::cast(ValueHandle(model, *value));
    } else if (const std::optional<double> scalar = match.scalar(name)) {
      bound = nb::cast(*scalar);
    } else if (const Attribute* attribute = match.attribute(name)) {
      bound = AttributeToPython(*attribute);
    } else if (!match.values(name).empty()) {
      nb::list values;
      for (Value* each : match.values(name))
        values.append(each ? nb::cast(ValueHandle(model, *each)) : nb::none());
      bound = values;
    }
    bindings[nb::cast(name)] = bound;
  }
  return bindings;
}

// A Rewrite for the length of one callback. Its values may never come to be, so
// Python knows them by number and not by handle.
class Site {
 public:
  Site(ModelPtr model, Rewrite& rewrite)
      : model_(std::move(model)), rewrite_(&rewrite) {}

  void Close() { rewrite_ = nullptr; }

  size_t Use(const ValueHandle& handle) {
    const Node& site = rewrite().site();
    Value& value = handle.GetIn(model_);
    // Within the site's graph, Commit moves later nodes up.
    RequireInReach(value, site.graph(), nullptr);
    return Number(&value);
  }

  size_t Constant(const Tensor& data) {
    return Number(rewrite().Constant(data));
  }

  std::vector<size_t> Emit(const std::string& op,
                           const std::vector<std::optional<size_t>>& inputs,
                           const Dict& attributes, size_t num_outputs) {
    NodeSpec spec{ParseOp(op),
                  {},
                  AttributesFromPython(attributes),
                  CheckedCount(num_outputs, "outputs")};
    for (const std::optional<size_t>& input : inputs)
      spec.inputs.push_back(input ? At(*input) : nullptr);
    std::vector<size_t> results;
    for (Value* result : rewrite().Emit(std::move(spec)))
      results.push_back(Number(result));
    return results;
  }

  Type TypeOf(size_t number) const {
    return At(number) ? At(number)->type() : Type();
  }

  void Replace(const ValueHandle& old, size_t with) {
    Value& value = old.GetIn(model_);
    RequireBeside(value.producer(), Describe(value));
    rewrite().Replace(&value, At(with));
  }

  void Cover(const NodeHandle& node) {
    RequireBeside(&node.Get(), Describe(node.Get()));
    rewrite().Cover(node.Get());
  }

  void Refuse(std::string reason) { rewrite().Refuse(std::move(reason)); }

  Value* At(size_t number) const {
    rewrite();
    return values_.at(number);
  }

 private:
  Rewrite& rewrite() const {
    if (!rewrite_) throw StaleHandleError("the rewrite is over");
    model_->Read();
    return *rewrite_;
  }

  void RequireBeside(const Node* node, const std::string& what) const {
    if (node && &node->graph() == &rewrite().site().graph()) return;
    throw Error(what + " is not computed in the graph that is being rewritten");
  }

  size_t Number(Value* value) {
    values_.push_back(value);
    return values_.size() - 1;
  }

  ModelPtr model_;
  Rewrite* rewrite_;
  std::vector<Value*> values_;
};

// One call of optimize, run or verify, with the Python functions that it uses.
// The library works without the interpreter's lock and is not written for
// exceptions, so the first that a callback raises is kept until it returns.
class Job {
 public:
  using RuleSpec = std::tuple<Rule, std::vector<std::string>,
                              std::optional<Callback>, std::optional<Callback>>;

  Job() = default;
  Job(const Job&) = delete;

  void AddOperator(const std::string& name, int64_t version,
                   const Callback& kernel, const Callback& infer) {
    const Op op = ParseOp(name);
    if (op.domain().empty())
      throw Error("operator " + name + " needs a domain, as in acme." + name);
    domains_.Set(op.domain(), version);
    infos_.emplace_back(op, OpInfo{Effect::kNone, TypeRuleOf(Keep(infer))});
    if (!kernels_) kernels_ = std::make_shared<KernelTable>(CpuKernels());
    kernels_->Register(op, KernelOf(Keep(kernel)));
  }

  // Comes after the operators and before the passes.
  void SetTarget(const std::string& name, int64_t opset) {
    target_ = Unwrap(FindBuiltinTarget(name, {.opset = opset}));
    for (const auto& [domain, version] : domains_)
      target_.domains.Set(domain, version);
  }

  void AddBuiltins(const std::string& list) {
    for (Pass& pass :
         Unwrap(BuiltinPasses({.load_arrays = LoadNpz}).Parse(list, target_))) {
      passes_.push_back(std::move(pass));
    }
  }

  void AddRules(const std::vector<RuleSpec>& specs) {
    std::vector<Rule> rules;
    for (const auto& [rule, names, where, replace] : specs) {
      rules.push_back(rule);
      if (where) {
        rules.back() = rules.back().Where("the rule's condition to hold",
                                          PredicateOf(Keep(*where), names));
      }
      if (replace) {
        rules.back() =
            rules.back().ReplaceWith(ReplacementOf(Keep(*replace), names));
      }
    }
    passes_.push_back(ApplyRules(std::move(rules), "rules"));
  }

  void AddNodePass(const std::string& name, const Callback& function) {
    const auto run = [this, name, function = Keep(function)](
                         Node& node, PassContext& context) -> Pass::Result {
      Rewrite rewrite(context, node, name);
      const bool ok = CallWithSite(rewrite, [&](nb::handle site, const Site&) {
        function(NodeHandle(model_, node), site);
      });
      return ok ? rewrite.Commit() : Raised();
    };
    passes_.push_back(Pass::OnEachNode(name, run).KeepingTypes());
  }

  void AddModulePass(const std::string& name, const Callback& function) {
    const auto run = [this,
                      function = Keep(function)](PassContext&) -> Pass::Result {
      bool changed = false;
      const bool ok = Call(Access::kEdit, [&] {
        const uint64_t edits = model_->edits();
        function(model_);
        changed = model_->edits() != edits;
        model_->Typed();
      });
      return ok ? Pass::Result(changed) : Raised();
    };
    passes_.push_back(Pass(name, run).KeepingTypes());
  }

  // Returns the report as text and as JSON.
  std::pair<std::string, std::string> Optimize(const ModelPtr& model,
                                               const InputShapes& shapes,
                                               const std::string& check,
                                               bool require_checked,
                                               bool explain) {
    Pipeline pipeline({.target = target_,
                       .check = check == "off"     ? Check::kOff
                                : check == "model" ? Check::kModel
                                                   : Check::kRewrites,
                       .require_checked = require_checked,
                       .backend = kernels_,
                       .explain = explain});
    pipeline.AfterEachPass([&](const PassReport&, const Module&) {
      const bool ok = Call(Access::kNone, [] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
      });
      return ok ? absl::OkStatus() : Raised();
    });

    Module& module = model->BeginPipeline();
    const std::vector<Pass> conversion = ConversionFor(module, target_);
    pipeline.Add(conversion).Add(passes_);
    model_ = model;
    const std::shared_ptr<const OpRegistry> before = module.op_registry();
    const auto run = [&]() -> absl::StatusOr<Report> {
      if (!infos_.empty()) module.set_op_registry(RegistryFor(module));
      if (!shapes.empty()) Unwrap(FixInputShapes(module, shapes));
      return pipeline.Run(module);
    };
    const auto end = [&](bool succeeded) {
      module.set_op_registry(before);  // The module outlives the callbacks.
      model->EndPipeline(succeeded);
      model_ = nullptr;
    };
    Report report;
    try {
      report = Unlocked(run);
    } catch (...) {
      end(false);
      throw;
    }
    end(true);
    if (passes_.empty() && conversion.empty())
      model->ForgetTypes();  // None were inferred.
    model->set_format(circle::IsCircle(module) ? target_.name : "onnx");
    return {report.ToText(), report.ToJson()};
  }

  Dict Run(Model& model, const Dict& inputs, const std::string& signature) {
    const NamedData data = DataFromPython(inputs);
    const Model::Reading reading(model);
    const NamedData outputs = Unlocked([&] {
      return Evaluate(reading.module(), data,
                      {.backend = kernels_, .signature = signature});
    });
    Dict converted;
    for (const auto& [name, datum] : outputs)
      converted[nb::cast(name)] = DatumToPython(&datum);
    return converted;
  }

  // Returns whether they agree, each output's worst error, and the text.
  std::tuple<bool, std::map<std::string, double>, std::string> Verify(
      Model& first, Model& second, const std::optional<Dict>& inputs,
      const InputShapes& shapes, const std::string& signature) {
    std::vector<NamedData> trials;
    if (inputs) trials.push_back(DataFromPython(*inputs));
    const Model::Reading a(first);
    const Model::Reading b(second);
    const Comparison comparison = Unlocked([&] {
      if (trials.empty()) {
        trials = Unwrap(GenerateInputs(
            a.module(), {.shapes = shapes, .signature = signature}));
      }
      return Compare(a.module(), b.module(), trials,
                     {.backend = kernels_, .signature = signature});
    });
    std::map<std::string, double> errors;
    for (const OutputComparison& output : comparison.outputs)
      errors[output.name] = output.worst_error;
    return {comparison.equal(), std::move(errors), comparison.ToText()};
  }

 private:
  static absl::Status Raised() {
    return absl::AbortedError("a Python function raised an exception");
  }

  // The library copies its callbacks without the lock, so they only borrow.
  nb::handle Keep(const Callback& function) {
    return functions_.emplace_back(function);
  }

  template <typename F>
  std::invoke_result_t<F>::value_type Unlocked(const F& work) {
    auto result = [&] {
      const nb::gil_scoped_release unlocked;
      return work();
    }();
    if (raised_) std::rethrow_exception(std::exchange(raised_, nullptr));
    return Unwrap(std::move(result));
  }

  // Returns false if it, or an earlier one, raised.
  bool Call(Access access, const std::function<void()>& callback) {
    const nb::gil_scoped_acquire locked;
    if (raised_) return false;
    std::optional<Model::Loan> loan;
    if (model_) loan.emplace(*model_, access);
    try {
      callback();
    } catch (const std::exception&) {
      if (!raised_) raised_ = std::current_exception();
    }
    return !raised_;
  }

  bool CallWithSite(Rewrite& rewrite,
                    const std::function<void(nb::handle, const Site&)>& use) {
    const auto site = std::make_shared<Site>(model_, rewrite);
    const nb::gil_scoped_acquire locked;
    const bool ok = Call(Access::kRead, [&] { use(nb::cast(site), *site); });
    site->Close();
    return ok;
  }

  Rule::Predicate PredicateOf(nb::handle where,
                              const std::vector<std::string>& names) {
    return [this, where, names](const MatchResult& match) {
      bool holds = false;
      Call(Access::kRead, [&] {
        holds = nb::cast<bool>(where(BindingsOf(match, model_, names)));
      });
      return holds;
    };
  }

  Rule::Replacement ReplacementOf(nb::handle replace,
                                  const std::vector<std::string>& names) {
    return [this, replace, names](const MatchResult& match, Rewrite& rewrite) {
      std::vector<Value*> values;
      const auto build = [&](nb::handle handle, const Site& site) {
        for (const nb::handle number :
             replace(BindingsOf(match, model_, names), handle)) {
          values.push_back(site.At(nb::cast<size_t>(number)));
        }
      };
      if (!CallWithSite(rewrite, build)) rewrite.Refuse("raised an exception");
      return values;
    };
  }

  TypeRule TypeRuleOf(nb::handle infer) {
    return [this, infer](TypeContext& context) {
      Call(Access::kNone, [&] {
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
      });
    };
  }

  Kernel KernelOf(nb::handle kernel) {
    return [this, kernel](KernelContext& context) {
      const bool ok = Call(Access::kNone, [&] {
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
      return ok ? absl::OkStatus() : Raised();
    };
  }

  std::shared_ptr<const OpRegistry> RegistryFor(const Module& module) const {
    auto registry = std::make_shared<OpRegistry>(OpRegistry::Of(module));
    for (const auto& [op, info] : infos_) registry->Register(op, info);
    return registry;
  }

  std::vector<nb::object> functions_;
  std::exception_ptr raised_;
  Opsets domains_;
  std::vector<std::pair<Op, OpInfo>> infos_;
  std::shared_ptr<KernelTable> kernels_;
  Target target_ = OnnxTarget();
  std::vector<Pass> passes_;
  ModelPtr model_;  // While it is being optimised.
};

pattern::Guard MakeGuard(bool is_float, const std::vector<std::string>& types,
                         std::optional<size_t> rank, bool constant,
                         bool one_use) {
  pattern::Guard guard;
  if (is_float) guard = pattern::IsFloat();
  std::vector<ElementType> elements;
  for (const std::string& name : types)
    elements.push_back(ElementTypeFromName(name).value_or(ElementType{}));
  if (!elements.empty()) guard = guard && pattern::IsOneOf(elements);
  if (rank) guard = guard && pattern::HasRank(*rank);
  if (constant) guard = guard && pattern::IsConstant();
  if (one_use) guard = guard && pattern::HasOneUse();
  return guard;
}

Pattern MakeCall(const std::string& op, const std::vector<Pattern>& inputs,
                 const Dict& attributes,
                 const std::map<std::string, std::string>& captures,
                 bool any_other_attributes) {
  Pattern call = pattern::Call(ParseOp(op), inputs);
  for (const auto& [name, value, doc] : AttributesFromPython(attributes))
    call = call.With(name, value);
  for (const auto& [name, capture] : captures)
    call = call.With(name, pattern::Captured{capture});
  return any_other_attributes ? call.WithAnyOtherAttributes() : call;
}

// Without replacements, a Job gives it a function.
Rule MakeRule(std::string name, const std::vector<Pattern>& patterns,
              const std::optional<std::vector<Pattern>>& replacements,
              bool through_casts) {
  Rule rule = Rule(std::move(name)).MatchAll(patterns);
  rule = replacements ? rule.ReplaceAll(*replacements)
                      : rule.ReplaceWith([](const MatchResult&, Rewrite&) {
                          return std::vector<Value*>();
                        });
  Unwrap(rule.Validate());
  return through_casts ? rule.ThroughCasts() : rule;
}

void BindRules(nb::module_& module) {
  nb::class_<pattern::Guard>(module, "Guard").def_static("make", &MakeGuard);

  nb::class_<Pattern>(module, "Pattern")
      .def_static("number", [](double number) { return Pattern(number); })
      .def_static("tensor", [](const Tensor& data) { return Pattern(data); })
      .def_static("input", &pattern::Input)
      .def_static("scalar", &pattern::Scalar)
      .def_static("variadic", &pattern::Variadic)
      .def_static("omitted", &pattern::Omitted)
      .def_static("call", &MakeCall)
      .def_static("one_of", &pattern::OneOf)
      .def("optional", &pattern::Optional)
      .def("named", &Pattern::As)
      .def("where", &Pattern::Where)
      .def("results", [](const Pattern& self, size_t count) {
        return self.Results(CheckedCount(count, "outputs"));
      });

  nb::class_<Rule>(module, "Rule")
      .def_static("make", &MakeRule)
      .def_static(
          "parse",
          [](const std::string& text) { return Unwrap(ParseRules(text)); })
      .def_static(
          "load",
          [](const std::string& path) { return Unwrap(LoadRules(path)); })
      .def("name", &Rule::name);
}

}  // namespace

void BindPasses(nb::module_& module) {
  BindRules(module);

  nb::class_<Site>(module, "Site")
      .def("use", &Site::Use)
      .def("constant", &Site::Constant)
      .def("emit", &Site::Emit)
      .def("type_of", &Site::TypeOf)
      .def("replace", &Site::Replace)
      .def("cover", &Site::Cover)
      .def("refuse", &Site::Refuse);

  nb::class_<Job>(module, "Job")
      .def(nb::init<>())
      .def("add_operator", &Job::AddOperator)
      .def("set_target", &Job::SetTarget)
      .def("add_builtins", &Job::AddBuiltins)
      .def("add_rules", &Job::AddRules)
      .def("add_node_pass", &Job::AddNodePass)
      .def("add_module_pass", &Job::AddModulePass)
      .def("optimize", &Job::Optimize)
      .def("run", &Job::Run)
      .def("verify", &Job::Verify);
}

}  // namespace graphir::python
