// What the GRU and the LSTM share on the host. One product weighs the inputs of
// all steps and directions. Then each step is a product with the state, and one
// kernel for all the gates.

#ifndef GRAPHIR_KERNELS_CUDA_RECURRENT_H_
#define GRAPHIR_KERNELS_CUDA_RECURRENT_H_

#include "kernels/cuda/kernels.h"
#include "kernels/cuda/workspace.h"

namespace graphir::cuda {

// A layer's arguments, and what it keeps in float32. D is the number of
// directions, G that of the gates, and H the hidden size.
struct Layer {
  // The arguments must have passed CheckLayer.
  Layer(const RecurrentArgs& given, int num_gates, Workspace& workspace);

  // Fills `inputs`, `r`, `bias` and `state`, and prepares `blas`.
  Status Begin(Blas blas, Stream stream) const;
  // Fills `feedback` from a state, for the gates from `first` up to `end`.
  Status FeedBack(const float* from, int first, int end, Blas blas) const;
  // From the layer's type, where null stands for zeros.
  Status Load(const void* from, float* to, int64_t size, Stream stream) const;
  // From a state to the layer's type.
  Status Save(const float* from, void* to, Stream stream) const;

  int64_t state_size() const { return directions * args.batch * args.hidden; }

  RecurrentArgs args;
  int64_t gates;
  int64_t directions;
  float* inputs;    // [steps, batch, D, G, H]: x · wᵀ
  float* feedback;  // [D, batch, G, H]: state · rᵀ
  float* r;         // [D, G, H, H]
  float* bias;      // [D, 2, G, H]
  float* state;     // [D, batch, H]
  float* next;      // [D, batch, H]
};

Status CheckLayer(const RecurrentArgs& args);

}  // namespace graphir::cuda

#endif  // GRAPHIR_KERNELS_CUDA_RECURRENT_H_
