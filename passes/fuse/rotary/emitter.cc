#include "passes/fuse/rotary/emitter.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <utility>

#include "graphir/ops/standard.h"
#include "graphir/pass/emitter.h"

namespace graphir::rotary {
namespace {

class RotaryWriter {
 public:
  RotaryWriter(const Site& site, ElementType type, Emitter& emit)
      : site_(site),
        type_(type),
        emit_(emit),
        rank_(site.leading.size() + 1),
        tables_(site.tables) {}

  Value* Emit(Tables& tables) {
    Require(rank_ == 3 || rank_ == 4, "needs an operand of rank 3 or 4, not ",
            rank_);
    for (const Node* cut : site_.cuts) emit_.rewrite().Cover(*cut);
    for (Value*& table : tables_) {
      if (site_.has_wide_tables)
        table = tables.Narrow(*table, site_.interleaved, emit_);
      if (site_.has_unit_axis) table = emit_.Squeeze(table, {-1});
      table = emit_.Cast(table, type_);
      table = emit_.Unsqueeze(
          table, Iota(static_cast<int64_t>(rank_) - RankOf(table)));
    }
    Value* x = emit_.Cast(Operand(), type_);
    RequireWellFormed(x->type().rank() == rank_);
    for (Value* table : tables_) x = BroadcastWith(x, *table);
    Value* y = rank_ == 3 ? Rotate(x, 1) : RotateHeads(x);
    const Type& result = emit_.rewrite().site().output(0)->type();
    if (result.rank() == rank_) return y;
    return Reshaped(y, rank_ - 1, result.dims().subspan(rank_ - 1));
  }

 private:
  // With its first `kept` axes as they are, and then the static sizes `tail`.
  Value* Reshaped(Value* value, size_t kept, std::span<const Dim> tail) {
    Ints shape(kept, 0);
    for (const Dim dim : tail) shape.push_back(dim.size());
    return emit_.Call(ops::kReshape, {value, emit_.List(shape)});
  }

  Value* Operand() {
    auto [x, width] = site_.source;
    if (x->type().rank() != rank_) x = Reshaped(x, rank_ - 1, {{width}});
    if (width == site_.width) return x;
    return emit_.Slice(x, std::ssize(site_.leading), site_.offset,
                       site_.offset + site_.width);
  }

  // The operator never broadcasts x, as the products did.
  Value* BroadcastWith(Value* x, Value& table) {
    const auto stays = [](Dim mine, Dim other) {
      return Broadcast(mine, other) == mine;
    };
    if (std::ranges::equal(x->type().dims().first(rank_ - 1),
                           table.type().dims().first(rank_ - 1), stays))
      return x;
    Value* leading = emit_.Call(
        ops::kSlice,
        {emit_.Call(ops::kShape, {&table}), emit_.List({0}), emit_.List({-1})});
    return emit_.Call(ops::kExpand,
                      {x, emit_.Concat({leading, emit_.List({1})}, 0)});
  }

  bool TablesIgnore(size_t axis) const {
    return std::ranges::all_of(tables_, [&](const Value* table) {
      return table->type().dims()[axis] == 1;
    });
  }

  // The heads are on the axis along which the tables do not vary.
  Value* RotateHeads(Value* x) {
    const Dim third = site_.leading[2];
    const bool sequence_first =
        TablesIgnore(2) && third.size() > (TablesIgnore(1) ? 1 : 0);
    Require(sequence_first || TablesIgnore(1),
            TablesIgnore(2) ? "needs a fixed number of heads"
                            : "needs tables that are the same for all heads");
    for (Value*& table : tables_)
      table = emit_.Squeeze(table, {sequence_first ? 2 : 1});
    if (!sequence_first) return Rotate(x, std::nullopt);
    Value* y = Rotate(Reshaped(x, 2, {{third * site_.width}}), third.size());
    return Reshaped(y, 2, {{third, site_.width}});
  }

  Value* Rotate(Value* x, std::optional<int64_t> heads) {
    Attributes attributes;
    if (site_.interleaved) attributes.Set("interleaved", 1);
    if (heads) attributes.Set("num_heads", *heads);
    if (site_.width != 2 * site_.pairs)
      attributes.Set("rotary_embedding_dim", 2 * site_.pairs);
    return emit_.Call(ops::kRotaryEmbedding, {x, tables_[0], tables_[1]},
                      std::move(attributes));
  }

  const Site& site_;
  const ElementType type_;
  Emitter& emit_;
  const size_t rank_;
  std::array<Value*, 2> tables_;
};

}  // namespace

Value* EmitSite(const Site& site, ElementType type, Tables& tables,
                Emitter& emit) {
  return RotaryWriter(site, type, emit).Emit(tables);
}

}  // namespace graphir::rotary
