// Flat hash tables, whose elements move when they grow. They are Boost's, as
// Abseil's corrupt the heap if an allocation fails.

#ifndef GRAPHIR_LIB_SUPPORT_HASH_TABLES_H_
#define GRAPHIR_LIB_SUPPORT_HASH_TABLES_H_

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

#endif  // GRAPHIR_LIB_SUPPORT_HASH_TABLES_H_
