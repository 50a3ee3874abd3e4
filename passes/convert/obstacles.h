// Collects what stands in the way of a conversion, to be reported all at once.
//
//   Obstacles obstacles;
//   obstacles.Add("SVDF has no equivalent", Describe(node));
//   if (!committed) obstacles.AddRefusedRewrite();
//   return obstacles.ToStatus("ONNX");

#ifndef GRAPHIR_PASSES_CONVERT_OBSTACLES_H_
#define GRAPHIR_PASSES_CONVERT_OBSTACLES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "lib/support/hash_tables.h"

namespace graphir {

class Obstacles {
 public:
  // Sites with one `reason` share a line, so it should name none of them. It
  // ends with the remedy, if there is one.
  void Add(std::string_view reason, std::string_view where);
  // For a Rewrite whose Commit returned false. The pipeline has its reason, and
  // lists that below the error if this same pass returns it.
  void AddRefusedRewrite() { refused_rewrite_ = true; }

  bool empty() const { return groups_.empty() && !refused_rewrite_; }
  // OK if empty. Otherwise a line for each reason, in the order they came:
  //
  //   cannot convert to ONNX:
  //     SVDF has no equivalent (2 sites, such as circle.SVDF %y)
  absl::Status ToStatus(std::string_view format) const;

 private:
  struct Group {
    std::string reason;
    std::string example;
    int64_t count = 0;
  };

  std::vector<Group> groups_;
  HashMap<std::string, size_t> indices_;
  bool refused_rewrite_ = false;
};

}  // namespace graphir

#endif  // GRAPHIR_PASSES_CONVERT_OBSTACLES_H_
