// Writes the nodes that bring a tensor from one layout to another.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_LAYOUT_WRITER_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_LAYOUT_WRITER_H_

#include <cstddef>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "graphir/pass/emitter.h"
#include "passes/fuse/attention/chain.h"
#include "passes/fuse/attention/layout.h"

namespace graphir::attention {

// How many nodes LayoutWriter::Fetch writes. Nothing if it cannot be done.
std::optional<size_t> CostOfFetching(const Link& link, const Layout& by_head,
                                     const Layout& to);

// Whether a Reshape between the two would only insert axes of size 1.
bool IsUnsqueezing(const Layout& from, const Layout& to);

class LayoutWriter {
 public:
  explicit LayoutWriter(Emitter& emit) : emit_(emit) {}

  Emitter& emitter() const { return emit_; }

  // Lets sizes that are known only in a run be read off `value`. The first
  // offer that has a size is taken.
  void Offer(Value* value, Layout layout);

  // `to` has every factor of `from`. The tensor is repeated along the others.
  Value* Arrange(Value* value, Layout from, const Layout& to);
  // The operand that `link` leads to, unscaled. `by_head` is that operand as
  // [batch][head][position][channel]; `to` is that too, or
  // [batch][position][head channel].
  Value* Fetch(const Link& link, const Layout& by_head, const Layout& to);
  // Broadcasts to `layout`, whose axes of size 1 change nothing.
  Value* Expand(Value* value, const Layout& layout);

 private:
  Value* TakePart(const Link& link, Part part);
  Value* Reshape(Value* value, const Layout& from, const Layout& to);
  Value* Transpose(Value* value, const Layout& from, const Layout& to);
  Size Measure(const Axis& axis);
  std::optional<Size> MeasureAtOnce(const Axis& symbolic);

  Emitter& emit_;
  std::vector<std::pair<Value*, Layout>> offers_;
  std::map<std::pair<const Value*, size_t>, Values> splits_;
};

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_LAYOUT_WRITER_H_
