// The library's hash tables, for the passes, which cannot include its private
// headers. lib/support/hash_tables.h says why they are Boost's.

#ifndef GRAPHIR_PASSES_COMMON_HASH_TABLES_H_
#define GRAPHIR_PASSES_COMMON_HASH_TABLES_H_

#include "absl/container/hash_container_defaults.h"
#include "boost/unordered/unordered_flat_map.hpp"
#include "boost/unordered/unordered_flat_set.hpp"

namespace graphir {

template <typename Key, typename T>
using HashMap =
    boost::unordered_flat_map<Key, T, absl::DefaultHashContainerHash<Key>,
                              absl::DefaultHashContainerEq<Key>>;

template <typename Key>
using HashSet =
    boost::unordered_flat_set<Key, absl::DefaultHashContainerHash<Key>,
                              absl::DefaultHashContainerEq<Key>>;

}  // namespace graphir

#endif  // GRAPHIR_PASSES_COMMON_HASH_TABLES_H_
