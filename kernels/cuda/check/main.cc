// Tests each CUDA kernel against the CPU reference, and measures its bandwidth.
// It prints Markdown. The exit status is 0 if all agree, 1 if some do not, and
// 2 if it cannot run.

#include <cstdio>
#include <exception>
#include <string_view>

#include "kernels/cuda/check/harness.h"

int main(int argc, char** argv) {
  namespace check = graphir::cuda::check;
  bool small = false;
  bool tests = true;
  bool bandwidth = true;
  for (int i = 1; i < argc; ++i) {
    const std::string_view flag = argv[i];
    if (flag == "--small") {
      small = true;
    } else if (flag == "--no-tests") {
      tests = false;
    } else if (flag == "--no-bandwidth") {
      bandwidth = false;
    } else {
      std::fprintf(stderr,
                   "usage: %s [--small] [--no-tests] [--no-bandwidth]\n",
                   argv[0]);
      return 2;
    }
  }
  try {
    graphir::cuda::Device device;
    check::OrThrow(device.Open());
    const bool agree = !tests || check::CheckKernels(device, small);
    if (tests)
      std::printf("\n%s\n\n",
                  agree ? "All kernels agree." : "Some kernels FAILED.");
    // A fault would fail the measuring too, and so change the exit status.
    if (bandwidth && agree) check::MeasureBandwidth(device, small);
    return agree ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "graphir-cuda-check: %s\n", error.what());
    return 2;
  }
}
