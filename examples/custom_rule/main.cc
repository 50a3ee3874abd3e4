#include <iostream>

#include "graphir/io/model_file.h"
#include "graphir/pass/pipeline.h"
#include "graphir/pattern/rule.h"
#include "graphir/support/status.h"

absl::Status Optimize(const char* in, const char* out) {
  using namespace graphir;           // NOLINT(google-build-using-namespace)
  using namespace graphir::pattern;  // NOLINT(google-build-using-namespace)
  const Pattern x = Input("x", IsFloat());
  const Rule mish = Rule("mish")
                        .Match(x * Tanh(Call(Op("Softplus"), {x})))
                        .Replace(Call(Op("Mish"), {x}));

  GRAPHIR_ASSIGN_OR_RETURN(Module module, LoadModel(in));
  Pipeline pipeline({.target = OnnxTarget({.opset = 18}), .explain = true});
  pipeline.Add(ApplyRules({mish}));
  GRAPHIR_ASSIGN_OR_RETURN(const Report report, pipeline.Run(module));
  std::cout << report.ToText();
  return SaveModel(module, out);
}

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 3 ? Optimize(argv[1], argv[2])
                : absl::InvalidArgumentError("usage: fuse_mish IN OUT");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
