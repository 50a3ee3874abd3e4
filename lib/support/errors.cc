#include "lib/support/errors.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graphir/support/status.h"

namespace graphir {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t swap = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({swap, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

absl::Status UnknownName(std::string_view kind, std::string_view word,
                         std::span<const std::string> known) {
  const std::string lower = absl::AsciiStrToLower(word);
  const size_t allowed = std::max<size_t>(2, word.size() / 3);
  const std::string* nearest = nullptr;
  size_t least = allowed + 1;
  for (const std::string& name : known) {
    const std::string other = absl::AsciiStrToLower(name);
    size_t distance = EditDistance(lower, other);
    if (lower.size() > 2 && absl::StrContains(other, lower)) {
      distance = std::min(distance, allowed);
    }
    if (distance < least) {
      least = distance;
      nearest = &name;
    }
  }
  const std::string head = absl::StrCat("unknown ", kind, " '", word, "'");
  if (nearest) return Invalid(head, "; did you mean '", *nearest, "'?");
  if (known.empty()) return Invalid(head, "; there are none");
  constexpr size_t kMostListed = 40;
  if (known.size() > kMostListed) return Invalid(head);
  return Invalid(head, "; choose from ", absl::StrJoin(known, ", "));
}

absl::Status CaughtException() {
  // What unwinds a cancelled thread is no C++ exception, and must go on.
  if (!std::current_exception()) throw;
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::length_error&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const absl::BadStatusOrAccess& error) {
    return error.status();
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("exception: ", error.what()));
  } catch (...) {
    return absl::InternalError("an exception of unknown type");
  }
}

void internal::CheckFailed(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: graphir check failed: %s\n", file, line,
               condition);
  std::abort();
}

}  // namespace graphir
