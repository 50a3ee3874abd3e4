// What a pipeline did, what it left, and why. These are plain values, which
// refer to no module.

#ifndef GRAPHIR_PASS_REPORT_H_
#define GRAPHIR_PASS_REPORT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graphir/eval/deviation.h"
#include "graphir/eval/device.h"
#include "graphir/text/summary.h"

#pragma GCC visibility push(default)
namespace graphir {

// A place that came close to matching a rule.
struct NearMiss {
  std::string rule;
  std::string at;    // The value where it went wrong, as Describe gives it.
  std::string node;  // The name of the node that computes that value, if any.
  std::string expected;
  std::string found;
  // Whether all of the pattern is there, but for a constant, a guard, an
  // attribute or a condition.
  bool has_structure = true;

  // "%scaled: expected scale 0.707107, found 0.666667"
  std::string ToString() const;
};

// Places that matched, but were left as they were for one reason.
struct Refusal {
  std::string subject;
  std::string reason;
  std::vector<std::string> sites;

  // "36 GELU sites need opset 20: pass --opset 20 or --target onnxruntime"
  std::string ToString() const;
};

// The nodes of a change, cut out of their graph.
struct Drawing {
  struct Side {
    std::string dot;   // As ToDot gives it.
    std::string text;  // As ToText gives it, without weights.
  };
  Side before;
  // None for a change that is no Rewrite, such as folding.
  std::optional<Side> after = {};
};

// A change that was made.
struct AppliedRewrite {
  // Its place in the run, from 1, as PipelineOptions::max_rewrites counts. It
  // is 0 in a required pass.
  int64_t number = 0;
  std::string rule;
  std::string site;  // As Describe gives it.
  // Null unless PipelineOptions::draw.
  std::shared_ptr<const Drawing> drawing = {};
};

// What a report keeps of a Counterexample.
struct FailedCheck {
  std::string rule;
  std::string site;         // As Describe gives it.
  std::string description;  // "x = 7 gives 6 against 7"
  Drawing drawing;
  // The tensors that show it, as Describe gives them.
  std::map<std::string, std::string> inputs = {};
};

// The outcomes of testing rewrites numerically. One that failed was not made,
// and is among the refusals too.
struct CheckCounts {
  int64_t passed = 0;
  int64_t failed = 0;
  // By "<rule>: <reason>".
  std::map<std::string, int64_t> unchecked = {};

  int64_t num_unchecked() const;
};

// What an approximation costs at one node, whether or not it was made.
struct SiteDeviation {
  std::string site;         // As Describe gives it.
  std::string replacement;  // "ShiftMax at scale 0.0625"
  Deviation deviation = {};
  bool replaced = false;
  // If it was measured: the relative error at the model's outputs with only
  // this site approximated, in its narrowest form.
  std::optional<double> sensitivity = {};
};

// What all of a pass's approximations cost at an output of the model.
struct OutputDeviation {
  std::string output;
  Deviation deviation = {};
};

// For a repeated pass it sums up all runs, but has only the refusals, near
// misses and failed checks of the last. `nodes_after` counts its changes alone.
struct PassReport {
  std::string name;
  bool changed = false;
  int64_t runs = 1;
  double seconds = 0;
  int64_t nodes_before = 0;
  int64_t nodes_after = 0;
  // Rewrites by the name of their rule, and whatever else the pass counted.
  std::map<std::string, int64_t> counters = {};
  std::vector<Refusal> refusals = {};
  // Empty unless PipelineOptions::explain.
  std::vector<NearMiss> near_misses = {};
  CheckCounts checks = {};
  // A pass or a rule that approximates changed what the model computes.
  bool approximated = false;
  std::vector<SiteDeviation> site_deviations = {};
  std::vector<OutputDeviation> output_deviations = {};
  std::vector<AppliedRewrite> rewrites = {};
  // Empty unless PipelineOptions::draw. Identical sites count as one.
  std::vector<FailedCheck> counterexamples = {};
};

struct Report {
  std::string target;
  ModuleStats before = {};
  ModuleStats after = {};
  std::vector<PassReport> passes = {};
  // About the run as a whole, as when repeated passes did not settle.
  std::vector<std::string> warnings = {};
  // What PipelineOptions::device has run, in this pipeline and before it.
  std::optional<DeviceReport> device = {};

  // If so, the result is not equivalent to the source, whatever the checks say.
  bool approximated() const;

  // For people: near misses, a line for each pass, deviations, refusals,
  // checks, and last a table of what changed.
  std::string ToText() const;
  // All but the drawings, in the format that docs/command.md describes.
  std::string ToJson() const;
  // A page that needs no other file. Its drawings are laid out by Graphviz, as
  // in text/svg.h; without that they are text, and the page says why.
  std::string ToHtml() const;
};

}  // namespace graphir
#pragma GCC visibility pop

#endif  // GRAPHIR_PASS_REPORT_H_
