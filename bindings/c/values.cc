// Reading values: their types, their data and their uses.

#include <optional>

#include "bindings/c/arguments.h"
#include "bindings/c/handles.h"
#include "graphir/ops/quantization.h"
#include "graphir/ops/views.h"

namespace graphir::c {
namespace {

static_assert(static_cast<int>(Value::Kind::kInput) == GRAPHIR_VALUE_INPUT &&
              static_cast<int>(Value::Kind::kConstant) ==
                  GRAPHIR_VALUE_CONSTANT &&
              static_cast<int>(Value::Kind::kResult) == GRAPHIR_VALUE_RESULT);

// A type in the arrays that C reads.
struct FlatType {
  std::string text;
  std::vector<int64_t> dims;
  std::vector<std::string> names;
  std::vector<const char*> symbols;  // Into `names`.
};

FlatType Flatten(const Type& type) {
  FlatType flat{type.ToString()};
  for (const Dim& dim : type.dims()) {
    flat.dims.push_back(dim.is_static() ? dim.size() : -1);
    flat.names.emplace_back(dim.symbol());
  }
  for (const std::string& name : flat.names)
    flat.symbols.push_back(name.c_str());
  return flat;
}

graphir_tensor ViewOfData(const Value& value, const Tensor* data) {
  if (!data || data->element_type() == ElementType::kString)
    Fail(GRAPHIR_UNSUPPORTED, Describe(value), " is sparse or holds strings");
  return ViewOf(*data);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

graphir_status graphir_value_get_info(graphir_value value,
                                      graphir_value_info* info) try {
  const auto [lender, self] = Borrow(value);
  const Type& type = self.type();
  const auto& flat =
      lender->Keep<FlatType>(&self, [&] { return Flatten(type); });
  WriteStruct({.kind = static_cast<int32_t>(self.kind()),
               .name = self.name().c_str(),
               .number = self.id(),
               .producer = lender->Lend(self.producer()),
               .index = self.index(),
               .type = flat.text.c_str(),
               .element_type = static_cast<int32_t>(type.element_type()),
               .rank = type.rank() ? std::ssize(flat.dims) : -1,
               .dims = flat.dims.data(),
               .symbols = flat.symbols.data()},
              info, "info");
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_value_get_constant(graphir_value value,
                                          graphir_tensor* tensor) try {
  const auto [lender, self] = Borrow(value);
  NotNull(tensor, "tensor");
  // ViewConstant declines quantised weights, which a backend must see.
  if (self.kind() == Value::Kind::kConstant) {
    *tensor = ViewOfData(self, self.initializer());
    return GRAPHIR_OK;
  }
  const std::optional<Tensor> data = ViewConstant(self);
  if (!data) Fail(GRAPHIR_NOT_FOUND, Describe(self), " is not a constant");
  *tensor =
      ViewOfData(self, &lender->Keep<Tensor>(&self, [&] { return *data; }));
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_value_get_default(graphir_value value,
                                         graphir_tensor* tensor) try {
  const auto [lender, self] = Borrow(value);
  NotNull(tensor, "tensor");
  if (self.kind() != Value::Kind::kInput ||
      (!self.initializer() && !self.sparse_initializer()))
    Fail(GRAPHIR_NOT_FOUND, Describe(self), " is not an input with a default");
  *tensor = ViewOfData(self, self.initializer());
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_value_get_quantization(
    graphir_value value, graphir_quantization* quantization) try {
  const auto [lender, self] = Borrow(value);
  NotNull(quantization, "quantization");
  const auto& view = lender->Keep<std::optional<Quantization>>(
      &self, [&] { return ViewQuantization(self); });
  if (!view) Fail(GRAPHIR_NOT_FOUND, Describe(self), " is not quantised");
  if (!view->details.empty()) {
    Fail(GRAPHIR_UNSUPPORTED, Describe(self),
         " is quantised by more than scales and zero points");
  }
  WriteStruct({.scales = view->scales.data(),
               .num_scales = view->scales.size(),
               .zero_points = view->zero_points.data(),
               .num_zero_points = view->zero_points.size(),
               .axis = view->axis},
              quantization, "quantization");
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

graphir_status graphir_value_get_users(graphir_value value, graphir_node* users,
                                       size_t capacity, size_t* count) try {
  const auto [lender, self] = Borrow(value);
  const std::span<graphir_node> room = Items(users, capacity, "users");
  size_t& num_uses = NotNull(count, "count") = 0;
  for (const Use& use : self.uses()) {
    if (num_uses < room.size()) room[num_uses] = lender->Lend(use.user());
    ++num_uses;
  }
  return GRAPHIR_OK;
} catch (...) {
  return CaughtStatus();
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace graphir::c
