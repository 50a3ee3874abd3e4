// What a match of a rotary formula rotates, and how.
//
// The formulas bind these names:
//   x1, x2    the first and the second channel of each pair
//   cos, sin  the tables
//   joined    the Concat that brings the channels of the pairs together again
//   x, turned x and rotate(x), where the tables have x's width
//   rest      channels after the rotated ones, which stay as they are; `tail`,
//             where they are one more input of `joined`

#ifndef GRAPHIR_PASSES_FUSE_ROTARY_SITE_H_
#define GRAPHIR_PASSES_FUSE_ROTARY_SITE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "graphir/pattern/match.h"
#include "passes/fuse/rotary/channels.h"

namespace graphir::rotary {

struct Site {
  // The operand is the `width` channels of `source` from `offset` on. Its axes
  // but the last are `leading`, as are the first ones of the source.
  Rows source = {};
  int64_t offset = 0;
  int64_t width = 0;
  std::vector<Dim> leading = {};

  int64_t pairs = 0;
  bool interleaved = false;
  std::array<Value*, 2> tables = {};
  // Whether they have an entry for each channel, and not for each pair.
  bool has_wide_tables = false;
  // Whether they and the pairs' channels end in an axis of size 1.
  bool has_unit_axis = false;
  // What cuts x1, x2 and the rest from the source.
  std::vector<const Node*> cuts = {};
};

// Nothing unless the formula takes the channels apart as it joins them again.
std::optional<Site> ReadSite(const MatchResult& match, bool has_wide_tables);

}  // namespace graphir::rotary

#endif  // GRAPHIR_PASSES_FUSE_ROTARY_SITE_H_
