// record-types: declares what inference knows of an ONNX model's inner values,
// which viewers show and quantisers need. Runtimes act on declared shapes, so
// it declares only what holds in every run. It changes no node, and so reports
// no change.

#ifndef GRAPHIR_PASSES_RECORD_TYPES_H_
#define GRAPHIR_PASSES_RECORD_TYPES_H_

#include "graphir/pass/pass.h"

#pragma GCC visibility push(default)
namespace graphir {

Pass RecordTypes();

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASSES_RECORD_TYPES_H_
