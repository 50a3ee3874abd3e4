#include "graphir/pass/emitter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/standard.h"
#include "graphir/support/advice.h"
#include "graphir/support/status.h"
#include "lib/pass/format.h"

namespace graphir {
namespace {

using enum ElementType;

// From here on Shape can give a part of the sizes.
constexpr int64_t kPartialShapeOpset = 15;
constexpr int64_t kAllowZeroOpset = 14;

Graph& AddRegion(Node& node, const std::string& name) {
  Graph& region = node.AddRegion(name);
  region.set_name(name);
  return region;
}

// Runtimes read the types of a region's inputs and outputs from the file.
Value* AddRegionInput(Graph& region, std::string name, const Type& type) {
  Value& input = region.AddInput(std::move(name), type);
  input.set_type(type);
  return &input;
}

void AddRegionOutputs(Graph& region, const Values& results) {
  for (Value* result : results) {
    RequireWellFormed(result != nullptr);
    GraphOutput& output = region.AddOutput(*result);
    if (result->type().is_tensor())
      output.set_declared_type(Type::UnrankedTensor(ElementOf(result)));
    // Without a name it gets a copy: a region must compute what it returns.
    if (!result->producer() || &result->graph() != &region) output.set_name("");
  }
}

// An infinity stands for the end of any type's range.
bool Fits(double number, ElementType element) {
  if (!std::isfinite(number)) return true;
  const double stored = Tensor::Scalar(element, number).DoubleAt(0);
  return stored == number ||
         (IsFloat(element) && std::isfinite(stored) && stored != 0);
}

// Null and a type that is not known pass.
bool MayHold(const Value* value, ElementType element) {
  return !value || ElementOf(value) == element || ElementOf(value) == kUnknown;
}

}  // namespace

Emitter::Emitter(Rewrite& rewrite)
    : builder_(*rewrite.scratch_),
      lowerings_(&rewrite.context_.target().lowerings),
      rewrite_(&rewrite) {}

Rewrite& Emitter::rewrite() const {
  GRAPHIR_CHECK(rewrite_);
  return *rewrite_;
}

void Emitter::RequireOpset(int64_t least) const {
  if (opset() < least) Refuse(advice::NeedsOpset(least));
}

Values Emitter::Emit(NodeSpec spec) {
  const Module& module = builder_.graph().module();
  const uint32_t first_new = module.node_id_limit();
  const size_t num_outputs = spec.num_outputs;
  const auto lowering = lowerings_->find(spec.op);
  absl::StatusOr<Values> results =
      lowering == lowerings_->end()
          ? EmitAsIs(builder_, std::move(spec))
          : lowering->second(builder_, std::move(spec));
  if (!results.ok()) Refuse(results.status().message());
  for (uint32_t id = first_new; id < module.node_id_limit(); ++id) {
    Node* node = module.FindNode(id);
    if (!node) continue;
    InferTypes(*node);
    if (node->output(0) && !node->output(0)->declared_type().is_known())
      Format::Of(module).DeclareTypes(*node);
    if (rewrite_) rewrite_->RequireAcceptable(*node);
  }
  Require(results->size() == num_outputs, "needs ", num_outputs,
          " results of an operation that has ", results->size());
  return *std::move(results);
}

Value* Emitter::Call(Op op, const Operands& operands, Attributes attributes) {
  const Value* last = nullptr;
  for (size_t i = op == ops::kWhere ? 1 : 0; i < operands.size(); ++i)
    last = operands[i].value ? operands[i].value : last;
  Values inputs;
  for (const auto& [value, number, is_number] : operands) {
    inputs.push_back(!is_number ? value
                     : last     ? Like(last, number)
                                : Constant(Tensor::Scalar(kF32, number)));
    if (is_number && !Fits(number, ElementOf(inputs.back()))) {
      Refuse("needs the constant ", absl::StrCat(number), " in ",
             ToString(ElementOf(inputs.back())), ", which cannot hold it");
    }
  }
  return Emit({op, std::move(inputs), std::move(attributes)}).front();
}

Value* Emitter::Constant(Tensor data) {
  return builder_.Constant(std::move(data));
}

Value* Emitter::Like(const Value* like, double number) {
  const ElementType element = ElementOf(like);
  RequireWellFormed(IsFloat(element) || IsInteger(element) || element == kBool);
  return Constant(Tensor::Scalar(element, number));
}

Value* Emitter::Scalar(Size number) {
  if (!number.is_known()) return AsScalar(number.value());
  return Constant(Tensor::FromInts(kI64, {}, Ints{number.number()}));
}

Value* Emitter::List(const Sizes& numbers) {
  Values parts;
  for (auto next = numbers.begin(); next != numbers.end() || parts.empty();) {
    Ints known;
    for (; next != numbers.end() && next->is_known(); ++next)
      known.push_back(next->number());
    parts.push_back(known.empty() && next != numbers.end()
                        ? next++->value()
                        : Constant(Tensor::Int64s(known)));
  }
  return Concat(std::move(parts), 0);
}

Value* Emitter::Range(Size start, Size limit, int64_t step) {
  return Call(ops::kRange, {Scalar(start), Scalar(limit), Scalar(step)});
}

Size Emitter::SizeOf(Value* x, int64_t axis) {
  if (const Dim dim = DimOf(x, axis); dim.is_static()) return dim.size();
  axis = AxisIn(axis, RankOf(x));
  return {*this,
          opset() < kPartialShapeOpset
              ? Call(ops::kGather, {Call(ops::kShape, {x}), List({axis})})
              : Call(ops::kShape, {x}, {{"start", axis}, {"end", axis + 1}})};
}

Sizes Emitter::ShapeOf(Value* x, int64_t first) {
  Sizes sizes;
  for (int64_t axis = first; axis < RankOf(x); ++axis)
    sizes.push_back(SizeOf(x, axis));
  return sizes;
}

Value* Emitter::Cast(Value* x, ElementType to) {
  return ElementOf(x) == to ? x : Call(ops::kCast, {x}, {{"to", to}});
}

Value* Emitter::Transpose(Value* x, const Ints& order) {
  if (std::ranges::is_sorted(order)) return x;
  return Call(ops::kTranspose, {x}, {{"perm", order}});
}

Value* Emitter::ReshapeTo(Value* x, Value* shape) {
  const std::optional<Ints> known = ViewInts(*shape);
  const auto fits = [](Dim dim, int64_t size) { return dim == size; };
  if (known && x->type().rank() &&
      std::ranges::equal(x->type().dims(), *known, fits))
    return x;
  if (known && std::ranges::count(*known, 0) == 0)
    return Call(ops::kReshape, {x, shape});
  // A target that imports no standard operators has no opset to ask.
  if (opset() > 0) RequireOpset(kAllowZeroOpset);
  return Call(ops::kReshape, {x, shape}, {{"allowzero", 1}});
}

Value* Emitter::Squeeze(Value* x, const Ints& axes) {
  return axes.empty() ? x : Call(ops::kSqueeze, {x, List(axes)});
}

Value* Emitter::Unsqueeze(Value* x, const Ints& axes) {
  return axes.empty() ? x : Call(ops::kUnsqueeze, {x, List(axes)});
}

Value* Emitter::Reduce(std::string_view name, Value* x, const Ints& axes) {
  if (!axes.empty()) return Call(name, {x, List(axes)});
  // To the operator, no axes would mean all.
  if (name == "ReduceMean" || name == "ReduceSum" || name == "ReduceProd" ||
      name == "ReduceMax" || name == "ReduceMin")
    return x;
  return Squeeze(Call(name, {Unsqueeze(x, {0}), List({0})}), {0});
}

Value* Emitter::Concat(Values parts, int64_t axis) {
  if (parts.size() < 2) return At(parts, 0);
  return Emit({ops::kConcat, std::move(parts), {{"axis", axis}}}).front();
}

Values Emitter::Split(Value* x, int64_t axis, const Ints& sizes) {
  const size_t count = sizes.size();
  const Dim whole = x->type().rank() ? DimOf(x, axis) : Dim();
  RequireWellFormed(!whole.is_static() ||
                    std::accumulate(sizes.begin(), sizes.end(), Dim(0)) ==
                        whole);
  if (count == 1) return {x};
  // Inference does not read a long list of sizes.
  if (std::ranges::count(sizes, At(sizes, 0)) == std::ssize(sizes))
    return Emit(
        {ops::kSplit, {x}, {{"axis", axis}, {"num_outputs", count}}, count});
  return Emit({ops::kSplit, {x, List(sizes)}, {{"axis", axis}}, count});
}

Value* Emitter::Pad(Value* x, const Sizes& before, const Sizes& after,
                    Value* fill) {
  const Sizes pads = Joined(before, after);
  if (std::ranges::all_of(pads, [](Size size) { return size.Is(0); })) return x;
  Values inputs = {x, List(pads)};
  if (fill) inputs.push_back(AsScalar(fill));
  return Call(ops::kPad, inputs);
}

Value* Emitter::AsScalar(Value* x) {
  return x->type().rank() == 0 ? x : Call(ops::kReshape, {x, List({})});
}

Value* Emitter::Slice(Value* x, int64_t axis, Size start, Size end,
                      int64_t step) {
  Values inputs = {x, List({start}), List({end}), List({axis})};
  if (step != 1) inputs.push_back(List({step}));
  return Call(ops::kSlice, inputs);
}

Values Emitter::If(Value* condition, const Branch& then,
                   const Branch& otherwise) {
  Require(condition && MayHold(condition, kBool), "needs a bool condition");
  const auto agree = [](const GraphOutput& a, const GraphOutput& b) {
    return ElementOf(&b.value()) == kUnknown ||
           MayHold(&a.value(), ElementOf(&b.value()));
  };
  return WithRegions({ops::kIf, {condition}}, [&](Node& node) {
    Graph& first = AddRegion(node, "then_branch");
    WriteInto(first, then);
    Graph& second = AddRegion(node, "else_branch");
    WriteInto(second, otherwise);
    Require(std::ranges::equal(first.outputs(), second.outputs(), agree),
            "needs as many results, of the same element types, from both "
            "branches");
    return first.outputs().size();
  });
}

Values Emitter::Loop(Value* most_trips, Value* go_on, const Values& state,
                     const Body& body) {
  Require(MayHold(most_trips, kI64), "needs an i64 number of trips");
  Require(MayHold(go_on, kBool), "needs a bool condition");
  RequireWellFormed(std::ranges::count(state, nullptr) == 0);
  // Without a condition, the specification ignores what the trips say.
  Values inputs = {most_trips,
                   go_on ? go_on : Constant(Tensor::Scalar(kBool, 1))};
  inputs.insert(inputs.end(), state.begin(), state.end());
  const auto fits = [](const Value* next, const Value* argument) {
    return next && AreCompatible(next->type(), argument->type());
  };
  return WithRegions({ops::kLoop, std::move(inputs)}, [&](Node& node) {
    Graph& region = AddRegion(node, "body");
    Value* number = AddRegionInput(region, "trip", Type::Tensor(kI64, {}));
    Value* so_far = AddRegionInput(region, "go_on", Type::Tensor(kBool, {}));
    Values arguments;
    for (const Value* initial : state)
      arguments.push_back(
          AddRegionInput(region, "", initial->type().WithoutSizes()));
    WriteInto(region, [&](Emitter&) {
      auto [results, rows, again] = body(*this, number, arguments);
      Require(std::ranges::equal(results, arguments, fits),
              "needs a loop whose state keeps its element types and ranks");
      Require(MayHold(again, kBool), "needs a bool condition");
      results.insert(results.begin(), again ? AsScalar(again) : so_far);
      results.insert(results.end(), rows.begin(), rows.end());
      return results;
    });
    return region.outputs().size() - 1;
  });
}

// Moving this emitter, and not making another, keeps a subclass's overrides.
// It also puts the arithmetic on a Size from outside where it is used.
void Emitter::WriteInto(Graph& region, const Branch& write) {
  const absl::Cleanup leave =
      [this, outer = std::exchange(builder_, Builder(region))] {
        builder_ = outer;
      };
  AddRegionOutputs(region, write(*this));
}

// `fill` adds the regions, and returns the number of results.
Values Emitter::WithRegions(NodeSpec spec,
                            const std::function<size_t(Node&)>& fill) {
  spec.num_outputs = 0;
  Node& node = builder_.Create(std::move(spec));
  absl::Cleanup erase_if_refused = [&] { node.Erase(); };
  const size_t num_outputs = fill(node);
  while (node.outputs().size() < num_outputs) node.AddOutput();
  InferTypes(node);
  if (rewrite_) rewrite_->RequireAcceptable(node);
  std::move(erase_if_refused).Cancel();
  return {node.outputs().begin(), node.outputs().end()};
}

Lowering EmitWith(std::function<Values(Emitter&, NodeSpec)> write) {
  return [write = std::move(write)](const Builder& builder,
                                    NodeSpec spec) -> absl::StatusOr<Values> {
    const Op op = spec.op;
    Emitter emitter(builder);
    Values results;
    absl::Status status =
        Attempt([&] { results = write(emitter, std::move(spec)); });
    if (status.ok()) return results;
    if (status.message() != kMalformed) return status;
    // It is the request that is at fault, and not the site.
    return absl::InvalidArgumentError("cannot be written: its " + op.name() +
                                      " is malformed");
  };
}

NodeSpec SpecOf(const Node& node) {
  return {node.op(),
          {node.inputs().begin(), node.inputs().end()},
          node.attributes(),
          node.outputs().size()};
}

}  // namespace graphir
