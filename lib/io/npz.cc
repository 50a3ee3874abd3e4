#include "graphir/io/npz.h"

#include <zip.h>

#include <deque>
#include <memory>
#include <tuple>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/strip.h"
#include "graphir/io/model_file.h"
#include "graphir/support/status.h"
#include "lib/io/npy.h"
#include "lib/ir/limits.h"
#include "lib/support/errors.h"
#include "lib/support/quote.h"

namespace graphir {
namespace {

template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { kRelease(handle); }
};
using Source = std::unique_ptr<zip_source_t, Releaser<zip_source_free>>;
using Archive = std::unique_ptr<zip_t, Releaser<zip_discard>>;
using Entry = std::unique_ptr<zip_file_t, Releaser<zip_fclose>>;

// 1980-01-01, the first day that a zip archive can name.
constexpr zip_uint16_t kFixedDate = 1 << 5 | 1;

Source InMemory(std::string_view bytes) {
  return Source(
      zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr));
}

// Null if `source` is not an archive. The caller keeps its reference to it.
Archive Open(const Source& source, int flags) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, nullptr)
                         : nullptr);
  if (archive) zip_source_keep(source.get());
  return archive;
}

// Reads to the end, and does not trust a stated size.
absl::StatusOr<std::string> ReadAll(
    absl::FunctionRef<zip_int64_t(void*, size_t)> read) {
  std::string bytes;
  char chunk[16 << 10];
  while (const zip_int64_t count = read(chunk, sizeof chunk)) {
    if (count < 0) return Invalid("its data is damaged");
    bytes.append(chunk, count);
  }
  return bytes;
}

// Refuses an array that is larger than it claims to be.
absl::StatusOr<Tensor> ReadArray(zip_t* archive, zip_uint64_t index,
                                 zip_uint64_t claimed) {
  const Entry entry(zip_fopen_index(archive, index, 0));
  if (!entry) return Invalid(zip_strerror(archive));
  GRAPHIR_ASSIGN_OR_RETURN(
      std::string bytes, ReadAll([&](void* to, size_t size) {
        const zip_int64_t count = zip_fread(entry.get(), to, size);
        if (std::cmp_greater(count, claimed)) return zip_int64_t{-1};
        claimed -= count;
        return count;
      }));
  return DecodeNpy(std::move(bytes));
}

absl::StatusOr<NamedData> Decode(std::string_view bytes, const Limits& limits) {
  const Source source = InMemory(bytes);
  const Archive archive = Open(source, ZIP_RDONLY);
  if (!archive || bytes.empty())
    return Invalid(
        "this is not an .npz archive, or is cut short; write it with "
        "numpy.savez");
  NamedData arrays;
  int64_t room = limits.run_bytes;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* file = zip_get_name(archive.get(), i, ZIP_FL_ENC_RAW);
    const std::string name(absl::StripSuffix(file ? file : "", ".npy"));
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), i, 0, &entry) != 0)
      return Invalid(zip_strerror(archive.get()));
    if (std::cmp_greater(entry.size, room))
      return OverLimit("the arrays are too large", limits, &Limits::run_bytes);
    room -= static_cast<int64_t>(entry.size);
    GRAPHIR_ASSIGN_OR_RETURN(
        arrays[name],
        Within(ReadArray(archive.get(), i, entry.size), "array ", Quote(name)));
  }
  return arrays;
}

absl::StatusOr<std::string> Encode(const NamedData& arrays) {
  // libzip writes nothing for an archive with no entries.
  if (arrays.empty()) return std::string("PK\5\6").append(18, '\0');
  std::deque<std::string> contents;  // libzip reads them as it closes.
  const Source source = InMemory({});
  Archive archive = Open(source, ZIP_TRUNCATE);
  if (!archive) return absl::ResourceExhaustedError("out of memory");
  for (const auto& [name, datum] : arrays) {
    absl::StatusOr<std::string> bytes = datum.tensor()
                                            ? EncodeNpy(*datum.tensor())
                                            : Invalid("it is not a tensor");
    GRAPHIR_RETURN_IF_ERROR(Within(bytes.status(), "array ", Quote(name)));
    const Source entry = InMemory(contents.emplace_back(*std::move(bytes)));
    const zip_int64_t index =
        zip_file_add(archive.get(), (name + ".npy").c_str(), entry.get(), 0);
    if (index < 0)
      return Invalid("array ", Quote(name), ": ", zip_strerror(archive.get()));
    zip_source_keep(entry.get());
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive.get(), index, 0, kFixedDate, 0);
  }
  if (zip_close(archive.get()) != 0)
    return Invalid(zip_strerror(archive.get()));
  std::ignore = archive.release();  // Closing freed it.
  if (zip_source_open(source.get()) != 0)
    return Invalid("the archive cannot be read back");
  return ReadAll([&](void* to, size_t size) {
    return zip_source_read(source.get(), to, size);
  });
}

}  // namespace

absl::StatusOr<NamedData> LoadNpz(const std::string& path,
                                  const Limits& limits) try {
  const absl::StatusOr<Buffer> file = Buffer::MapFile(path);
  return Within(file.ok() ? Decode(file->bytes(), limits) : file.status(),
                path);
} catch (...) {
  return CaughtException();
}

absl::Status SaveNpz(const NamedData& arrays, const std::string& path) try {
  const absl::StatusOr<std::string> bytes = Encode(arrays);
  GRAPHIR_RETURN_IF_ERROR(Within(bytes.status(), "cannot write ", path));
  return SaveFile(*bytes, path);
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
