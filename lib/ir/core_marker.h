// Tells two copies of the core in one process apart. It is defined beside the
// table of interned operators, so no copy that matters is without it.

#ifndef GRAPHIR_LIB_IR_CORE_MARKER_H_
#define GRAPHIR_LIB_IR_CORE_MARKER_H_

extern "C" [[gnu::visibility("default")]] const char graphir_core_marker;

#endif  // GRAPHIR_LIB_IR_CORE_MARKER_H_
