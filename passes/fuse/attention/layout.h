// Layouts: which axis of a tensor holds the batch, the heads and so on, through
// any chain of Reshapes and Transposes.
//
// Each axis is a product of factors, the outermost first. A projection is
// [batch][position][head channel], and one Reshape and one Transpose later it
// is [batch][head][position][channel]. A Reshape regroups factors and a
// Transpose permutes axes, so a chain of them is summed up by its two ends.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_LAYOUT_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_LAYOUT_H_

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graphir/ir/dim.h"

namespace graphir::attention {

struct Factor {
  int id;
  // The size in one tensor's type. Two tensors may name it by different
  // symbols.
  Dim size;

  friend bool operator==(Factor a, Factor b) { return a.id == b.id; }
};

// An axis of size 1 has no factors.
using Axis = std::vector<Factor>;
using Layout = std::vector<Axis>;

Dim SizeOf(const Axis& axis);
Axis Flatten(const Layout& layout);
bool Has(const Axis& axis, Factor factor);
// The factors of `axis` that `other` has, and those that it lacks.
Axis Common(Axis axis, const Axis& other);
Axis Without(Axis axis, const Axis& other);
// The factors whose sizes are known only in a run.
Axis Symbolic(Axis axis);
// Whether `size` may turn out to be 1 where `other` does not.
bool MayStretch(Dim size, Dim other);
// Whether that holds for a factor that both have.
bool MayStretch(const Axis& axis, const Axis& other);
// The factors of `axis` in a tensor whose size on that axis is `size`; none if
// that is 1. Nothing if it is another static size, or if it would have to be
// divided among several factors.
std::optional<Axis> WithSize(Axis axis, Dim size);

// The layouts on a short way from `from` to `to`, without `from`. Each follows
// from the one before by a Reshape, a Transpose or an Expand. `to` has every
// factor of `from`, and may have more.
std::vector<Layout> Route(const Layout& from, const Layout& to);

// The factors of one site. A Reshape may cut one in two, which leaves earlier
// layouts coarse: refine those before comparing them with later ones.
class Factors {
 public:
  Axis NewAxis(Dim size);
  Axis Refined(const Axis& axis) const;
  Layout Refined(Layout layout) const;
  // The same elements in the same order as a tensor of `dims`. Nothing if the
  // sizes cannot be shown to divide each other.
  std::optional<Layout> Reshaped(const Layout& layout,
                                 std::span<const Dim> dims);

 private:
  struct Cut {
    Factor outer;
    Factor inner;
  };

  int count_ = 0;
  std::map<int, Cut> cuts_;
};

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_LAYOUT_H_
