#include "graphir/ir/type.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "lib/support/quote.h"

namespace graphir {

// What few types have, kept apart so that a tensor type stays small.
struct Type::Labels {
  std::string opaque_domain, opaque_name, denotation;
  std::vector<std::string> dim_denotations;
  bool operator==(const Labels&) const = default;
};

Type::Type(Storage storage)
    : storage_(std::make_shared<const Storage>(std::move(storage))) {}

const Type::Storage& Type::storage() const {
  if (storage_) return *storage_;
  static const absl::NoDestructor<Storage> kUnknown;
  return *kUnknown;
}

const Type::Labels& Type::labels() const {
  if (storage_ && storage_->labels) return *storage_->labels;
  static const absl::NoDestructor<Labels> kNone;
  return *kNone;
}

// A model has few types and many values. Those that share one take less memory
// and compare at once.
Type Type::Tensor(ElementType element, std::vector<Dim> dims) {
  constexpr size_t kRecentTypes = 256;
  thread_local std::array<Type, kRecentTypes> recent;
  Type& type = recent[absl::HashOf(element, dims) % kRecentTypes];
  if (!type.rank() || type.element_type() != element ||
      type.storage_->dims != dims) {
    type = Type({.kind = Kind::kTensor,
                 .ranked = true,
                 .element = element,
                 .dims = std::move(dims)});
  }
  return type;
}

Type Type::UnrankedTensor(ElementType element) {
  return Type({.kind = Kind::kTensor, .element = element});
}

Type Type::SparseTensor(const Type& dense) {
  Storage storage = dense.storage();
  storage.kind = Kind::kSparseTensor;
  return Type(std::move(storage));
}

Type Type::Sequence(Type item) {
  return Type({.kind = Kind::kSequence, .item = std::move(item)});
}

Type Type::Optional(Type item) {
  return Type({.kind = Kind::kOptional, .item = std::move(item)});
}

Type Type::Map(ElementType key, Type item) {
  return Type({.kind = Kind::kMap, .element = key, .item = std::move(item)});
}

Type Type::Opaque(std::string domain, std::string name) {
  return Type({.kind = Kind::kOpaque,
               .labels = std::make_shared<Labels>(
                   Labels{std::move(domain), std::move(name)})});
}

const Type& Type::item() const { return storage().item; }

ElementType Type::key_type() const {
  return kind() == Kind::kMap ? storage().element : ElementType::kUnknown;
}

const std::string& Type::opaque_domain() const {
  return labels().opaque_domain;
}

const std::string& Type::opaque_name() const { return labels().opaque_name; }

const std::string& Type::denotation() const { return labels().denotation; }

std::string_view Type::dim_denotation(size_t axis) const {
  const std::vector<std::string>& all = labels().dim_denotations;
  return axis < all.size() ? all[axis] : std::string_view();
}

Type Type::WithDenotations(std::string whole,
                           std::vector<std::string> per_dim) const {
  while (!per_dim.empty() && per_dim.back().empty()) per_dim.pop_back();
  Labels given{opaque_domain(), opaque_name(), std::move(whole),
               std::move(per_dim)};
  if (given == labels()) return *this;
  Storage copy = storage();
  copy.labels = std::make_shared<Labels>(std::move(given));
  return Type(std::move(copy));
}

bool Type::is_static() const {
  return is_tensor() && rank() && std::ranges::all_of(dims(), &Dim::is_static);
}

Type Type::WithElementType(ElementType element) const {
  if (is_tensor() && element == element_type()) return *this;
  return rank() ? Tensor(element, storage().dims) : UnrankedTensor(element);
}

Type Type::MapDims(const std::function<Dim(Dim)>& map) const {
  if (!storage_) return *this;
  Storage copy = *storage_;
  std::ranges::transform(copy.dims, copy.dims.begin(), map);
  copy.item = item().MapDims(map);
  return copy.dims == storage_->dims && copy.item == item()
             ? *this
             : Type(std::move(copy));
}

Type Type::WithoutSizes() const {
  return MapDims([](Dim) { return Dim(); });
}

Type Type::WithoutFormulas() const {
  const auto is_formula = [](Dim d) {
    return d.is_symbolic() && !d.is_symbol();
  };
  if (!item().is_known() && std::ranges::none_of(dims(), is_formula))
    return *this;
  return MapDims([&](Dim dim) { return is_formula(dim) ? Dim() : dim; });
}

namespace {

void AppendDenotation(std::string& text, std::string_view denotation) {
  if (!denotation.empty()) {
    absl::StrAppend(&text, " denotes ", Quote(denotation));
  }
}

std::string TensorText(const Type& type) {
  std::string text = absl::StrCat(ToString(type.element_type()), "[");
  if (!type.rank()) text += '*';
  for (size_t axis = 0; axis < type.dims().size(); ++axis) {
    absl::StrAppend(&text, axis > 0 ? ", " : "", type.dims()[axis].ToString());
    AppendDenotation(text, type.dim_denotation(axis));
  }
  return text += ']';
}

std::string KindText(const Type& type) {
  switch (type.kind()) {
    case Type::Kind::kUnknown:
      break;
    case Type::Kind::kTensor:
      return TensorText(type);
    case Type::Kind::kSparseTensor:
      return absl::StrCat("sparse(", TensorText(type), ")");
    case Type::Kind::kSequence:
      return absl::StrCat("sequence(", type.item().ToString(), ")");
    case Type::Kind::kOptional:
      return absl::StrCat("optional(", type.item().ToString(), ")");
    case Type::Kind::kMap:
      return absl::StrCat("map(", ToString(type.key_type()), ", ",
                          type.item().ToString(), ")");
    case Type::Kind::kOpaque:
      return absl::StrCat("opaque(", Quote(type.opaque_domain()), ", ",
                          Quote(type.opaque_name()), ")");
  }
  return "?";
}

int Certainty(Dim dim) {
  return dim.is_static() ? 3 : dim.is_symbol() ? 2 : dim.is_symbolic() ? 1 : 0;
}

// Merges two types of one kind part by part.
template <typename MergeTypes, typename MergeTensors>
Type MergeParts(const Type& a, const Type& b, MergeTypes merge_types,
                MergeTensors merge_tensors) {
  switch (a.kind()) {
    case Type::Kind::kTensor:
      return merge_tensors();
    case Type::Kind::kSparseTensor:
      return Type::SparseTensor(merge_tensors());
    case Type::Kind::kSequence:
      return Type::Sequence(merge_types(a.item(), b.item()));
    case Type::Kind::kOptional:
      return Type::Optional(merge_types(a.item(), b.item()));
    case Type::Kind::kMap:
      return Type::Map(a.key_type(), merge_types(a.item(), b.item()));
    default:
      return a;
  }
}

}  // namespace

std::string Type::ToString() const {
  std::string text = KindText(*this);
  AppendDenotation(text, denotation());
  return text;
}

// GCC does not apply the header's visibility to a friend.
[[gnu::visibility("default")]] bool operator==(const Type& a, const Type& b) {
  if (a.storage_ == b.storage_) return true;
  const Type::Storage& x = a.storage();
  const Type::Storage& y = b.storage();
  return x.kind == y.kind && x.ranked == y.ranked && x.element == y.element &&
         x.dims == y.dims && x.item == y.item && a.labels() == b.labels();
}

Type CommonType(const Type& a, const Type& b) {
  if (a == b) return a;
  if (a.kind() != b.kind() || a.key_type() != b.key_type()) return {};
  return MergeParts(a, b, CommonType, [&] {
    const ElementType element = a.element_type() == b.element_type()
                                    ? a.element_type()
                                    : ElementType::kUnknown;
    if (!a.rank() || a.rank() != b.rank()) return Type::UnrankedTensor(element);
    std::vector<Dim> dims(a.dims().size());
    std::ranges::transform(a.dims(), b.dims(), dims.begin(),
                           [](Dim x, Dim y) { return x == y ? x : Dim(); });
    return Type::Tensor(element, std::move(dims));
  });
}

Type RefineType(const Type& a, const Type& b) {
  if (!a.is_known()) return b;
  if (a.kind() != b.kind() || a == b) return a;
  return MergeParts(a, b, RefineType, [&] {
    const ElementType element = a.element_type() != ElementType::kUnknown
                                    ? a.element_type()
                                    : b.element_type();
    if (!a.rank()) return b.WithElementType(element);
    if (a.rank() != b.rank()) return a.WithElementType(element);
    std::vector<Dim> dims(a.dims().size());
    std::ranges::transform(a.dims(), b.dims(), dims.begin(), [](Dim x, Dim y) {
      return Certainty(x) >= Certainty(y) ? x : y;
    });
    return Type::Tensor(element, std::move(dims));
  });
}

bool HaveSameShape(const Type& a, const Type& b) {
  return a.rank() && b.rank() &&
         std::ranges::equal(a.dims(), b.dims(), [](Dim x, Dim y) {
           return x == y && (x.is_static() || x.is_symbolic());
         });
}

bool AreCompatible(const Type& a, const Type& b) {
  if (!a.is_known() || !b.is_known()) return true;
  if (a.kind() != b.kind() || a.key_type() != b.key_type()) return false;
  if (a.element_type() != b.element_type() &&
      a.element_type() != ElementType::kUnknown &&
      b.element_type() != ElementType::kUnknown) {
    return false;
  }
  if (!a.rank() || !b.rank()) return AreCompatible(a.item(), b.item());
  return std::ranges::equal(a.dims(), b.dims(), [](Dim x, Dim y) {
    return !x.is_static() || !y.is_static() || x == y;
  });
}

}  // namespace graphir
