// What messages advise a user to do. The generic layers spell no flag of the
// command themselves, so the wording of each remedy is here.

#ifndef GRAPHIR_SUPPORT_ADVICE_H_
#define GRAPHIR_SUPPORT_ADVICE_H_

#include <cstdint>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace graphir::advice {

inline constexpr std::string_view kAllowUnchecked = "pass --allow-unchecked";
inline constexpr std::string_view kFixInputShapes = "pass --input-shape";
inline constexpr std::string_view kGiveInputs = "pass --inputs FILE.npz";
inline constexpr std::string_view kFreezeDefaults = "pass --freeze-defaults";
inline constexpr std::string_view kNameSignature = "with --signature";
inline constexpr std::string_view kPartition = "pass --partition";
inline constexpr std::string_view kPrintWeights = "print it with --weights";

inline std::string RaiseOpset(int64_t opset) {
  return "pass --opset " + std::to_string(opset);
}

inline std::string LowerOpset(int64_t opset) {
  return "pass --max-opset " + std::to_string(opset);
}

// A whole reason for a refusal.
inline std::string NeedsOpset(int64_t opset) {
  return "needs opset " + std::to_string(opset) + ": " + RaiseOpset(opset);
}

}  // namespace graphir::advice
#pragma GCC visibility pop

#endif  // GRAPHIR_SUPPORT_ADVICE_H_
