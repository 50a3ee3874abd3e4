#include "graphir/ir/op.h"

#include <array>
#include <memory>
#include <mutex>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "lib/ir/core_marker.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"

const char graphir_core_marker = 0;

namespace graphir {

Op::Op(std::string_view domain, std::string_view name,
       std::string_view overload) {
  using Spelling = std::array<std::string_view, 3>;
  static std::mutex mutex;
  static absl::NoDestructor<HashMap<Spelling, std::unique_ptr<Key>>> table;

  if (domain == "ai.onnx") domain = "";
  const std::scoped_lock lock(mutex);
  if (auto it = table->find(Spelling{domain, name, overload});
      it != table->end()) {
    key_ = it->second.get();
    return;
  }
  auto key = std::make_unique<Key>(
      Key{std::string(domain), std::string(name), std::string(overload)});
  key_ = key.get();
  table->emplace(Spelling{key_->domain, key_->name, key_->overload},
                 std::move(key));
}

std::string Op::ToString() const {
  std::string text =
      domain().empty() ? name() : absl::StrCat(domain(), ".", name());
  // The last dot of a word ends the domain. Keywords open other statements.
  const bool keyword =
      text == "return" || text == "const" || text == "sparse" || text == "_";
  if (!IsWord(text) || name().find('.') != std::string::npos || keyword) {
    text = absl::StrCat(Quote(domain()), ".", Quote(name()));
  }
  if (!overload().empty()) absl::StrAppend(&text, ":", Quote(overload()));
  return text;
}

}  // namespace graphir
