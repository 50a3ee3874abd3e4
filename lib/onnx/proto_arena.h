// Holds the messages that graphir fills. One that fails to allocate a field
// cannot be destroyed, and an arena does not try to.

#ifndef GRAPHIR_LIB_ONNX_PROTO_ARENA_H_
#define GRAPHIR_LIB_ONNX_PROTO_ARENA_H_

#include <cstddef>

#include "google/protobuf/arena.h"

namespace graphir {

class ProtoArena {
 public:
  ProtoArena() : arena_(first_block_, sizeof first_block_) {}

  template <typename Proto>
  Proto& New() {
    return *google::protobuf::Arena::Create<Proto>(&arena_);
  }

 private:
  alignas(std::max_align_t) char first_block_[2048];
  google::protobuf::Arena arena_;
};

}  // namespace graphir

#endif  // GRAPHIR_LIB_ONNX_PROTO_ARENA_H_
