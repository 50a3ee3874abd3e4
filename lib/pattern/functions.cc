// The functions that a Computed may call. None gives a list that is much longer
// than its arguments, so a rule cannot ask for unbounded work.

#include <algorithm>
#include <cmath>
#include <compare>
#include <functional>
#include <limits>
#include <utility>

#include "graphir/ops/axes.h"
#include "graphir/ops/layout_views.h"
#include "graphir/ops/views.h"
#include "lib/pattern/term.h"
#include "lib/support/overloaded.h"

namespace graphir::pattern::internal {
namespace {

using Facts = std::span<const Fact>;
using List = Fact::List;

constexpr int64_t kMostItems = 1024;
constexpr size_t kAny = std::numeric_limits<size_t>::max();
constexpr auto kLess = std::partial_ordering::less;
constexpr auto kGreater = std::partial_ordering::greater;

Fact Integer(Dim size) { return size.is_known() ? Fact{size} : Fact(); }
Fact Real(double number) { return std::isnan(number) ? Fact() : Fact{number}; }
Fact Truth(std::optional<bool> holds) { return holds ? Fact{*holds} : Fact(); }

template <typename Items, typename F>
Fact ListOf(const Items& items, F to_fact) {
  List list;
  for (const auto& item : items) list.push_back(to_fact(item));
  return {std::move(list)};
}

// A fact that is no list counts as a list of itself.
Facts ItemsOf(const Fact& fact) {
  return fact.As<List>() ? Facts(*fact.As<List>()) : Facts(&fact, 1);
}

// Applies `f` to a fact, or to each item of a list.
Fact Map(const Fact& fact, const std::function<Fact(const Fact&)>& f) {
  const List* list = fact.As<List>();
  return list ? ListOf(*list, [&](const Fact& item) { return Map(item, f); })
              : f(fact);
}

Fact OfTypes(const Fact& values, const std::function<Fact(const Type&)>& f) {
  return Map(values, [&](const Fact& each) {
    return each.As<Value*>() ? f((*each.As<Value*>())->type()) : Fact();
  });
}

// `position` counted from the front, if that is from 0 to `last`.
std::optional<int64_t> PlaceOf(const Fact& position, int64_t count,
                               int64_t last) {
  std::optional<int64_t> place = position.ToInteger();
  if (place && *place < 0) *place += count;
  return place >= 0 && place <= last ? place : std::nullopt;
}

Fact Rank(const Type& type) {
  return type.rank() ? Integer(std::ssize(type.dims())) : Fact();
}

Fact Shape(const Type& type) {
  return type.rank() ? ListOf(type.dims(), Integer) : Fact();
}

Fact ElementTypeOf(const Type& type) {
  return type.element_type() == ElementType::kUnknown
             ? Fact()
             : Fact::From(type.element_type());
}

Fact Uses(const Fact& value) {
  if (!value.As<Value*>()) return {};
  int64_t count = 0;
  for ([[maybe_unused]] const Use& use : (*value.As<Value*>())->uses()) {
    if (++count > kMostItems) return {};
  }
  return Integer(count);
}

Fact Gather(const Fact& list, const Fact& positions) {
  const Facts items = ItemsOf(list);
  return Map(positions.ToData(), [&](const Fact& position) {
    const auto place =
        PlaceOf(position, std::ssize(items), std::ssize(items) - 1);
    return place && !items[*place].As<List>() ? items[*place] : Fact();
  });
}

Fact Axis(const Fact& axes, const Fact& value) {
  if (!value.As<Value*>()) return {};
  const int64_t rank = std::ssize((*value.As<Value*>())->type().dims());
  return Map(axes.ToData(), [&](const Fact& axis) {
    const std::optional<int64_t> place = PlaceOf(axis, rank, rank - 1);
    return place ? Integer(*place) : Fact();
  });
}

Fact Slice(Facts a) {
  const Facts items = ItemsOf(a[0]);
  const int64_t count = std::ssize(items);
  const auto first = PlaceOf(a[1], count, count);
  const auto end = a.size() > 2 ? PlaceOf(a[2], count, count) : count;
  if (!first || !end || *first > *end) return {};
  return {List(items.begin() + *first, items.begin() + *end)};
}

Fact Concat(Facts parts) {
  List all;
  for (const Fact& part : parts) {
    if (std::ssize(all) + std::ssize(ItemsOf(part)) > kMostItems) return {};
    std::ranges::copy(ItemsOf(part), std::back_inserter(all));
  }
  return {std::move(all)};
}

Fact Range(Facts a) {
  const auto first = a.size() > 1 ? a[0].ToInteger() : 0;
  const auto end = a.back().ToInteger();
  const Dim count = first && end ? Dim(*end) - *first : Dim();
  if (!first || !count.is_static() || count.size() > kMostItems) return {};
  return ListOf(Iota(*first, *first + count.size()), Integer);
}

Fact Inverse(const Fact& order) {
  const std::optional<Attribute> attribute = order.ToAttribute();
  const Ints* axes = attribute ? attribute->get_if<Ints>() : nullptr;
  if (!axes || std::ssize(*axes) > kMostItems ||
      !std::ranges::is_permutation(*axes, Iota(std::ssize(*axes))))
    return {};
  return ListOf(InverseOrder(*axes), Integer);
}

// Unknown where two sizes may differ, and either may be 1.
Fact BroadcastShapes(Facts shapes) {
  std::vector<Dim> all;
  for (const Fact& shape : shapes) {
    std::vector<Dim> dims;
    for (const Fact& size : ItemsOf(shape))
      dims.push_back(size.As<Dim>() ? *size.As<Dim>() : Dim());
    all = BroadcastDims(all, dims);
  }
  return ListOf(all, Integer);
}

using OnIntegers = Dim (*)(Dim, Dim);
using OnReals = double (*)(double, double);

// In integers where that is exact, and item by item.
Fact Arithmetic(const Fact& a, const Fact& b, OnIntegers whole, OnReals real) {
  const List* as = a.As<List>();
  const List* bs = b.As<List>();
  if (as || bs) {
    if (as && bs && as->size() != bs->size()) return {};
    return ListOf(Iota(std::ssize(as ? *as : *bs)), [&](int64_t i) {
      const Fact x = as ? (*as)[i].ToData() : a;
      const Fact y = bs ? (*bs)[i].ToData() : b;
      return x.As<List>() || y.As<List>() ? Fact()
                                          : Arithmetic(x, y, whole, real);
    });
  }
  if (whole && a.As<Dim>() && b.As<Dim>()) {
    const Dim result = whole(*a.As<Dim>(), *b.As<Dim>());
    if (result.is_known()) return {result};
  }
  const std::optional<double> x = a.ToNumber();
  const std::optional<double> y = b.ToNumber();
  return x && y ? Real(real(*x, *y)) : Fact();
}

Fact Plus(const Fact& a, const Fact& b) {
  return Arithmetic(
      a, b, [](Dim x, Dim y) { return x + y; },
      [](double x, double y) { return x + y; });
}

Fact Minus(const Fact& a, const Fact& b) {
  return Arithmetic(
      a, b, [](Dim x, Dim y) { return x - y; },
      [](double x, double y) { return x - y; });
}

Fact Times(const Fact& a, const Fact& b) {
  return Arithmetic(
      a, b, [](Dim x, Dim y) { return x * y; },
      [](double x, double y) { return x * y; });
}

Fact Over(const Fact& a, const Fact& b) {
  const auto exactly = [](Dim x, Dim y) {
    const Dim quotient = FloorDiv(x, y);
    return quotient * y == x ? quotient : Dim();
  };
  return Arithmetic(a, b, exactly, [](double x, double y) { return x / y; });
}

Fact Power(const Fact& a, const Fact& b) {
  return Arithmetic(a, b, nullptr,
                    [](double x, double y) { return std::pow(x, y); });
}

// It has the sign of the divisor.
Fact Remainder(const Fact& a, const Fact& b) {
  const auto whole = [](Dim x, Dim y) {
    if (!x.has_size() || y.size() <= 0) return x - FloorDiv(x, y) * y;
    const int64_t rest = x.size() % y.size();
    return Dim(rest < 0 ? rest + y.size() : rest);
  };
  return Arithmetic(a, b, whole, [](double x, double y) {
    return x - y * std::floor(x / y);
  });
}

Fact OfReals(const Fact& numbers, double (*f)(double)) {
  return Map(numbers, [&](const Fact& each) {
    const std::optional<double> number = each.ToData().ToNumber();
    return number ? Real(f(*number)) : Fact();
  });
}

Fact Floor(const Fact& number) {
  if (number.As<Dim>()) return number;
  const auto whole =
      OfReals(number, [](double x) { return std::floor(x); }).ToInteger();
  return whole ? Integer(*whole) : Fact();
}

// Combines all numbers among `arguments` and their items. It skips absent ones.
Fact Fold(Facts arguments, Fact total,
          Fact (*combine)(const Fact&, const Fact&)) {
  for (const Fact& argument : arguments) {
    const Fact data = argument.ToData();
    if (const List* items = data.As<List>()) {
      total = Fold(*items, std::move(total), combine);
    } else if (!data.As<Fact::Absent>()) {
      total = total.As<Fact::Absent>() ? data : combine(total, data);
    }
  }
  return total;
}

// Models hold 0.1 in float32, and it should count as 0.1. But 1e-50 is not 0.
std::optional<std::partial_ordering> Order(const Fact& a, const Fact& b) {
  if (a.As<Dim>() && b.As<Dim>()) {
    const Dim gap = *a.As<Dim>() - *b.As<Dim>();
    if (gap.has_size()) return gap.size() <=> 0;
    if ((gap - 1).is_never_negative()) return kGreater;
    if ((Dim(-1) - gap).is_never_negative()) return kLess;
  }
  const std::optional<double> x = a.ToNumber();
  const std::optional<double> y = b.ToNumber();
  if (!x || !y) return std::nullopt;
  if (b.ToInteger()) return *x <=> *y;
  return RoundTo(ElementType::kF32, *x) <=> RoundTo(ElementType::kF32, *y);
}

Fact IsOrdered(Facts a, std::partial_ordering wanted, bool or_equal) {
  const std::optional<std::partial_ordering> order = Order(a[0], a[1]);
  return order ? Fact{*order == wanted || (or_equal && *order == 0)} : Fact();
}

Fact Least(const Fact& a, const Fact& b) {
  if (a.ToNumber() && b.ToNumber()) return b.ToNumber() < a.ToNumber() ? b : a;
  const std::optional<std::partial_ordering> order = Order(a, b);
  return !order ? Fact() : *order > 0 ? b : a;
}

Fact Greatest(const Fact& a, const Fact& b) {
  return Minus({Dim(0)}, Least(Minus({Dim(0)}, a), Minus({Dim(0)}, b)));
}

std::optional<bool> AreEqual(const Fact& a, const Fact& b) {
  if (const auto order = Order(a, b)) return *order == 0;
  if (a.held.index() != b.held.index()) return std::nullopt;
  if (a.As<bool>()) return *a.As<bool>() == *b.As<bool>();
  if (a.As<std::string>()) return *a.As<std::string>() == *b.As<std::string>();
  if (a.As<Attribute>()) return *a.As<Attribute>() == *b.As<Attribute>();
  if (!a.As<List>()) return std::nullopt;
  if (ItemsOf(a).size() != ItemsOf(b).size()) return false;
  std::optional<bool> all = true;
  for (size_t i = 0; i < ItemsOf(a).size(); ++i) {
    const auto same = AreEqual(ItemsOf(a)[i].ToData(), ItemsOf(b)[i].ToData());
    if (same == false) return false;
    if (!same) all.reset();
  }
  return all;
}

Fact Not(const Fact& a) { return a.As<bool>() ? Fact{!*a.As<bool>()} : Fact(); }

// One operand may decide, whatever the other is.
Fact Either(const Fact& a, const Fact& b) {
  for (const Fact* each : {&a, &b}) {
    if (each->As<bool>() && *each->As<bool>()) return {true};
  }
  return a.As<bool>() && b.As<bool>() ? Fact{false} : Fact();
}

Fact Select(Facts a) {
  return !a[0].As<bool>() ? Fact() : *a[0].As<bool>() ? a[1] : a[2];
}

bool IsAbsent(const Fact& fact) { return fact.As<Fact::Absent>(); }

Fact Count(const Fact& list) {
  if (list.As<Fact::Unknown>()) return {};
  return Integer(IsAbsent(list) ? 0 : std::ssize(ItemsOf(list)));
}

template <Fact (*F)(const Fact&)>
Fact Unary(Facts a) {
  return F(a[0]);
}
template <Fact (*F)(const Fact&, const Fact&)>
Fact Binary(Facts a) {
  return F(a[0], a[1]);
}
template <Fact (*F)(const Type&)>
Fact OfType(Facts a) {
  return OfTypes(a[0], F);
}

using enum Builtin::Takes;
constexpr Builtin kBuiltins[] = {
    {"rank", 1, 1, OfType<Rank>, kValues},
    {"shape", 1, 1, OfType<Shape>, kValues},
    {"type", 1, 1, OfType<ElementTypeOf>, kValues},
    {"dim", 2, 2,
     [](Facts a) {
       return OfTypes(
           a[0], [&](const Type& type) { return Gather(Shape(type), a[1]); });
     },
     kValues},
    {"uses", 1, 1, [](Facts a) { return Map(a[0], Uses); }, kValues},
    {"axis", 2, 2, Binary<Axis>, kValues},
    {"value", 1, 1, [](Facts a) { return a[0].ToData(); }, kValues},
    {"has", 1, 1, [](Facts a) { return Fact{!IsAbsent(a[0])}; }, kAnything},
    {"otherwise", 2, 2, [](Facts a) { return a[IsAbsent(a[0]) ? 1 : 0]; },
     kAnything},
    {"select", 3, 3, Select, kAnything},
    {"list", 0, kAny, Concat},
    {"concat", 1, kAny, Concat},
    {"count", 1, 1, [](Facts a) { return Count(a[0].ToData()); }, kAnything},
    {"gather", 2, 2, Binary<Gather>},
    {"slice", 2, 3, Slice},
    {"range", 1, 2, Range},
    {"inverse", 1, 1, Unary<Inverse>},
    {"broadcast", 2, kAny, BroadcastShapes},
    {"min", 1, kAny, [](Facts a) { return Fold(a, {Fact::Absent()}, Least); },
     kAnything},
    {"max", 1, kAny,
     [](Facts a) { return Fold(a, {Fact::Absent()}, Greatest); }, kAnything},
    {"sum", 1, kAny, [](Facts a) { return Fold(a, {Dim(0)}, Plus); },
     kAnything},
    {"product", 1, kAny, [](Facts a) { return Fold(a, {Dim(1)}, Times); },
     kAnything},
    {"mod", 2, 2, Binary<Remainder>},
    {"abs", 1, 1,
     [](Facts a) {
       return Map(
           a[0], [](const Fact& x) { return Greatest(x, Minus({Dim(0)}, x)); });
     }},
    {"sqrt", 1, 1,
     [](Facts a) {
       return OfReals(a[0], [](double x) { return std::sqrt(x); });
     }},
    {"exp", 1, 1,
     [](Facts a) {
       return OfReals(a[0], [](double x) { return std::exp(x); });
     }},
    {"log", 1, 1,
     [](Facts a) {
       return OfReals(a[0], [](double x) { return std::log(x); });
     }},
    {"real", 1, 1,
     [](Facts a) { return OfReals(a[0], [](double x) { return x; }); }},
    {"floor", 1, 1, [](Facts a) { return Map(a[0], Floor); }},
    {"+", 2, 2, Binary<Plus>},
    {"-", 2, 2, Binary<Minus>},
    {"*", 2, 2, Binary<Times>},
    {"/", 2, 2, Binary<Over>},
    {"^", 2, 2, Binary<Power>},
    {"==", 2, 2, [](Facts a) { return Truth(AreEqual(a[0], a[1])); }},
    {"!=", 2, 2, [](Facts a) { return Not(Truth(AreEqual(a[0], a[1]))); }},
    {"<", 2, 2, [](Facts a) { return IsOrdered(a, kLess, false); }},
    {"<=", 2, 2, [](Facts a) { return IsOrdered(a, kLess, true); }},
    {">", 2, 2, [](Facts a) { return IsOrdered(a, kGreater, false); }},
    {">=", 2, 2, [](Facts a) { return IsOrdered(a, kGreater, true); }},
    {"not", 1, 1, Unary<Not>},
    {"or", 2, 2, Binary<Either>, kAnything},
    {"and", 2, 2, [](Facts a) { return Not(Either(Not(a[0]), Not(a[1]))); },
     kAnything},
};

}  // namespace

std::span<const Builtin> Builtins() { return kBuiltins; }

const Builtin* FindBuiltin(std::string_view name) {
  const Builtin* found = std::ranges::find(kBuiltins, name, &Builtin::name);
  return found == std::end(kBuiltins) ? nullptr : found;
}

std::optional<double> Fact::ToNumber() const {
  if (As<double>()) return *As<double>();
  if (!As<Dim>() || !As<Dim>()->has_size()) return std::nullopt;
  return static_cast<double>(As<Dim>()->size());
}

std::optional<int64_t> Fact::ToInteger() const {
  if (As<Dim>() && As<Dim>()->has_size()) return As<Dim>()->size();
  const double* number = As<double>();
  if (!number || *number != std::trunc(*number) || std::abs(*number) > 0x1p53)
    return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::optional<Attribute> Fact::ToAttribute() const {
  if (As<Attribute>()) return *As<Attribute>();
  if (As<bool>()) return *As<bool>();
  if (As<std::string>()) return *As<std::string>();
  if (As<double>()) return *As<double>();
  if (As<Dim>() && As<Dim>()->has_size()) return As<Dim>()->size();
  if (!As<List>()) return std::nullopt;
  Ints integers;
  std::vector<float> reals;
  for (const Fact& each : *As<List>()) {
    const Fact item = each.ToData();
    const std::optional<double> number = item.ToNumber();
    if (!number) return std::nullopt;
    reals.push_back(static_cast<float>(RoundTo(ElementType::kF32, *number)));
    if (item.As<Dim>()) integers.push_back(item.As<Dim>()->size());
  }
  return integers.size() == reals.size() ? Attribute(integers)
                                         : Attribute(reals);
}

Fact Fact::ToData() const {
  if (!As<Value*>()) return *this;
  const Value& value = **As<Value*>();
  Fact items;
  if (const std::optional<std::vector<Dim>> dims = ViewDims(value)) {
    items = ListOf(*dims, Integer);
  } else if (const std::optional<Tensor> data = ViewConstant(value);
             data && data->is_numeric() && data->num_elements() <= kMostItems) {
    items = IsFloat(data->element_type()) ? ListOf(data->ToDoubles(), Real)
                                          : ListOf(data->ToInts(), Integer);
  }
  return value.type().rank() == 0 ? ItemsOf(items).front() : items;
}

Fact Fact::From(const Attribute& attribute) {
  return std::visit(
      Overloaded{
          [](int64_t number) { return Integer(number); },
          [](float number) { return Fact{static_cast<double>(number)}; },
          [](const std::string& text) { return Fact{text}; },
          [](const Ints& list) { return ListOf(list, Integer); },
          [](const std::vector<float>& list) { return ListOf(list, Real); },
          [&](const auto&) { return Fact{attribute}; }},
      attribute.variant());
}

}  // namespace graphir::pattern::internal
