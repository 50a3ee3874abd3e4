// Optimises a model from C, and converts it if OUT has another format.
//
//   cc main.c -lgraphir -o optimise && ./optimise in.onnx out.onnx

#include <graphir/c_api.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: %s IN OUT\n", argv[0]);
    return 2;
  }
  graphir_optimize_options options = {.struct_size = sizeof options};
  // Each format has a target of its own name.
  const char* extension = strrchr(argv[2], '.');
  if (extension && strcmp(extension, ".gir") != 0)
    options.target = extension + 1;

  graphir_module model = {0};
  graphir_module result = {0};
  graphir_report report = {0};
  graphir_buffer summary = {0};
  const bool failed = graphir_module_load(argv[1], NULL, &model) ||
                      graphir_optimize(model, &options, &result, &report) ||
                      graphir_module_save(result, argv[2], NULL) ||
                      graphir_report_to_text(report, &summary);
  if (failed) {
    fprintf(stderr, "%s\n", graphir_last_error());
  } else {
    fputs(summary.data, stdout);
  }

  graphir_buffer_release(summary);
  graphir_report_release(report);
  graphir_module_release(result);
  graphir_module_release(model);
  return failed ? 2 : 0;
}
