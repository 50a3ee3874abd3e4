// The numeric checks of one run of a pipeline.

#ifndef GRAPHIR_LIB_PASS_CHECKS_H_
#define GRAPHIR_LIB_PASS_CHECKS_H_

#include <optional>
#include <string>

#include "graphir/pass/pipeline.h"
#include "lib/check/rewrite_checker.h"
#include "lib/support/hash_tables.h"

namespace graphir::internal {

// It borrows the options.
class Checks {
 public:
  explicit Checks(const PipelineOptions& options)
      : options_(options),
        checker_({options.backend, options.device, options.seed}) {}

  // As a Rewrite was told.
  struct Leeway {
    bool allow_unchecked;
    std::optional<double> max_error;
  };
  // Returns why the rewrite must not be made, to follow "1 GELU site".
  std::optional<std::string> Vet(const check::PendingRewrite& rewrite,
                                 const Node& site, const Leeway& leeway,
                                 PassReport& report);
  // An error that must end the pipeline, as that of a device or a hook.
  absl::Status status() const;

  // With Check::kModel, makes `module` the one that later ones are held to.
  absl::Status RecordModel(const Module& module);
  // Fails with DataLoss, and names the rule at fault, if the passes since the
  // last call have changed the answer. `pass` stands for them.
  absl::Status CheckModel(const Module& module, const PassReport& pass);
  bool checks_model() const { return original_.has_value(); }

 private:
  void NoteAuthor(const check::PendingRewrite& rewrite);
  std::string Blame(const std::string& value, const PassReport& pass) const;

  const PipelineOptions& options_;
  check::RewriteChecker checker_;
  absl::Status hook_status_;
  std::optional<Module> original_;
  // By the name of a value: the rule that last changed how it is computed.
  HashMap<std::string, std::string> authors_;
};

}  // namespace graphir::internal

#endif  // GRAPHIR_LIB_PASS_CHECKS_H_
