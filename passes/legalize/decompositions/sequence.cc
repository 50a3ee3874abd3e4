// Operators that read a sequence, where the nodes that built it show its items.

#include "passes/common/sequences.h"
#include "passes/legalize/decompositions/decompositions.h"

namespace graphir::legalize {
namespace {

Values ReadSequence(Decomposer& s) {
  // The numeric check runs every edit again for each reader.
  constexpr int64_t kCostOfEdit = 4096;
  s.Spend(kCostOfEdit * CountEdits(*s.input(0)));
  return {WriteSequenceReader(s.node(), s)};
}

}  // namespace

Table SequenceRows() {
  return {{kConcatFromSequence, ReadSequence},
          {kSequenceAt, ReadSequence},
          {kSequenceLength, ReadSequence}};
}

}  // namespace graphir::legalize
