// Works out which factors are the batch, the heads and the positions.

#ifndef GRAPHIR_PASSES_FUSE_ATTENTION_ROLES_H_
#define GRAPHIR_PASSES_FUSE_ATTENTION_ROLES_H_

#include "passes/fuse/attention/layout.h"
#include "passes/fuse/attention/site.h"

namespace graphir::attention {

// What the formula alone says of the factors.
struct Roles {
  // Each element of these is an attention by itself.
  Axis batch;
  Axis heads;
  Axis queries;
  Axis keys;
  Axis channels;
  Axis value_channels;
};

// Moves factors between the batch, the heads and the queries, so that the heads
// are those that the projections have beside their channels.
void FindHeads(const Site& site, Roles& roles);

// Sets the layouts of `site`. Keys and values get fewer heads where they are
// repeated for a group of queries.
void AssignRoles(const Roles& roles, Site& site);

// Looks through the Concats that append to past keys and values, if both are
// there and the operator can take their place.
void ReadPast(Site& site, Factors& factors);

}  // namespace graphir::attention

#endif  // GRAPHIR_PASSES_FUSE_ATTENTION_ROLES_H_
