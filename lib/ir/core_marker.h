// Tells two copies of the core in one process apart. It is defined beside the
// table of interned operators, so each copy that has that table has a marker.

#ifndef GRAPHIR_LIB_IR_CORE_MARKER_H_
#define GRAPHIR_LIB_IR_CORE_MARKER_H_

extern "C" [[gnu::visibility("default")]] const char graphir_core_marker;

#endif  // GRAPHIR_LIB_IR_CORE_MARKER_H_
