// One visitor out of several lambdas, for std::visit.

#ifndef GRAPHIR_LIB_SUPPORT_OVERLOADED_H_
#define GRAPHIR_LIB_SUPPORT_OVERLOADED_H_

namespace graphir {

template <typename... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_SUPPORT_OVERLOADED_H_
