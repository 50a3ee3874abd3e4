// Records what a change looks like, while its old nodes are still there.

#ifndef GRAPHIR_LIB_PASS_DRAWING_H_
#define GRAPHIR_LIB_PASS_DRAWING_H_

#include <memory>

#include "graphir/pass/report.h"
#include "lib/check/excerpt.h"

namespace graphir::internal {

// These two leave out the model's names, so that like sites are drawn alike.
std::shared_ptr<const Drawing> DrawRewrite(
    const check::PendingRewrite& rewrite);
// For a change that is no Rewrite, of which only the site is known.
std::shared_ptr<const Drawing> DrawSite(const Node& site);

Drawing DrawModules(const Module& before, const Module& after);

}  // namespace graphir::internal

#endif  // GRAPHIR_LIB_PASS_DRAWING_H_
