// Which elements a Resize of static shapes reads, and with which weights. Use
// it only where Refuse may be called; see refuse.h.

#ifndef GRAPHIR_PASS_RESAMPLING_H_
#define GRAPHIR_PASS_RESAMPLING_H_

#include <cstdint>
#include <string>
#include <vector>

#include "graphir/pass/node_reader.h"

#pragma GCC visibility push(default)
namespace graphir {

// What happens to one axis. The scale is `times` / `per`, so that one from
// sizes stays exact.
struct Stretch {
  int64_t from;
  int64_t to;
  double times = 1;
  double per = 1;

  bool changes() const { return from != to || times != per; }
  bool fits_sizes() const {
    return times * static_cast<double>(from) == per * static_cast<double>(to);
  }
};

// The attributes of a Resize, and a stretch for each of its axes.
struct Resampling {
  std::string mode;
  std::string transform;
  std::string rounding;
  double cubic_coefficient;
  bool excludes_outside;
  bool antialias;
  std::vector<Stretch> stretches = {};
};

Resampling ReadResampling(const NodeReader& resize);

// One term of a sum: for each element along the result's axis, a place on the
// input's and its weight. The mode "nearest" has one tap, without weights.
struct Tap {
  Ints sources;
  std::vector<double> weights = {};
};
std::vector<Tap> TapsOf(const Resampling& resampling, const Stretch& stretch,
                        const NodeReader& resize);

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_RESAMPLING_H_
