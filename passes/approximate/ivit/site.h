// A node that one of I-ViT's operators can stand for.

#ifndef GRAPHIR_PASSES_APPROXIMATE_IVIT_SITE_H_
#define GRAPHIR_PASSES_APPROXIMATE_IVIT_SITE_H_

#include <optional>
#include <string>
#include <vector>

#include "graphir/ir/module.h"
#include "graphir/passes/approximate_ivit.h"
#include "passes/approximate/node_model.h"

namespace graphir {

class IvitSite {
 public:
  // Nothing unless `node` is a Softmax, a GELU or a LayerNormalization.
  static std::optional<IvitSite> At(Node& node,
                                    const ApproximateIvitOptions& options);

  Node& node() const { return *node_; }
  Op replacement() const { return replacement_; }
  // For reports: "GELU".
  const char* subject() const;
  // Why the node cannot be replaced, worded to follow "1 GELU site"; or empty.
  // The methods below require that it is empty.
  std::string Obstacle() const;

  // The largest magnitude in `x` that the integers must be able to hold.
  double RangeOf(const Tensor& x) const;
  // The scales worth trying, none so fine that `range` would not fit.
  std::vector<double> Scales(double range) const;

  // Writes the replacement.
  approximate::Writer WriterAt(double scale) const;

 private:
  IvitSite(Node& node, Op replacement, const ApproximateIvitOptions& options)
      : node_(&node), replacement_(replacement), options_(&options) {}

  const Type& type() const { return node_->input(0)->type(); }
  std::optional<int64_t> Axis() const;
  bool IsAlongLastAxis() const;
  std::string NormObstacle() const;
  Value* Write(Emitter& emit, const Values& operands, double scale) const;

  Node* node_;
  Op replacement_;
  const ApproximateIvitOptions* options_;
};

}  // namespace graphir

#endif  // GRAPHIR_PASSES_APPROXIMATE_IVIT_SITE_H_
