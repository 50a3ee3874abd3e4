// Builds a FlatBuffer that holds no weights, only the places where they will
// follow it, so that they can be streamed.

#ifndef GRAPHIR_LIB_CIRCLE_FILE_BUILDER_H_
#define GRAPHIR_LIB_CIRCLE_FILE_BUILDER_H_

#include <cstdint>
#include <vector>

#include "flatbuffers/flatbuffer_builder.h"
#include "graphir/ir/buffer.h"

namespace graphir::circle {

struct FileLayout {
  std::vector<Buffer> pieces;
  uint64_t size = 0;
  // Where the last vector ends. If that is past 2 GB, the file is not valid.
  uint64_t flatbuffer_size = 0;

  void Append(Buffer piece);
};

class FileBuilder {
 public:
  flatbuffers::FlatBufferBuilder& flat() { return flat_; }

  // Both add a field to the open table. A vector's offset may point anywhere
  // ahead, so it is as valid after the tables as among them.
  void AddVectorField(flatbuffers::voffset_t field, Buffer data);
  // This field holds the offset of data that lies outside the FlatBuffer.
  void AddOffsetField(flatbuffers::voffset_t field, Buffer data);

  FileLayout Finish(flatbuffers::uoffset_t root, const char* identifier);

 private:
  struct Block {
    Buffer data;
    size_t field;  // Counted from the end, as the builder grows downwards.
  };

  flatbuffers::FlatBufferBuilder flat_;
  std::vector<Block> vectors_;
  std::vector<Block> outside_;
};

}  // namespace graphir::circle

#endif  // GRAPHIR_LIB_CIRCLE_FILE_BUILDER_H_
