#include "graphir/text/printer.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "lib/support/hash_tables.h"
#include "lib/support/quote.h"
#include "lib/text/lexer.h"
#include "lib/text/literal_printer.h"

namespace graphir {
namespace {

// Whether a constant is printed as an operand of its only user. It must be
// small, and have no name, notes or declared type.
bool IsInline(const Value& value) {
  constexpr int64_t kMostElements = 8;
  if (value.kind() != Value::Kind::kConstant || !value.name().empty() ||
      !value.initializer() || !value.has_one_use()) {
    return false;
  }
  const Node* user = value.uses().begin()->user();
  return user && &user->graph() == &value.graph() && !value.is_pinned() &&
         value.notes().empty() && !value.declared_type().is_known() &&
         value.initializer()->num_elements() <= kMostElements;
}

class Printer : LiteralPrinter {
 public:
  Printer(const Module& module, Sink write, const TextOptions& options)
      : LiteralPrinter(std::move(write), options.weights),
        module_(module),
        inferred_types_(options.inferred_types),
        serials_(module.value_id_limit()) {}

  void PrintModule() {
    Write(absl::StrCat("gir ", kTextVersion, "\n"));
    if (!module_.attributes().empty() || !module_.notes().empty()) {
      Write("module");
      PrintAttributes(" ", module_.attributes());
      PrintNotes(module_.notes());
      Write("\n");
    }
    PrintOpsets(module_.opsets(), "", "\n");
    for (const auto& graph : module_.entry_graphs()) {
      num_unnamed_ = 0;
      Write("\ngraph ");
      PrintGraph(*graph);
      Write("\n");
    }
    for (const auto& function : module_.functions()) PrintFunction(*function);
  }

 private:
  void PrintOpsets(const Opsets& opsets, std::string_view before,
                   std::string_view after) {
    for (const auto& [domain, version] : opsets) {
      Write(before, "opset ");
      if (!domain.empty()) Write(QuoteUnlessWord(domain), " ");
      Write(absl::StrCat(version), after);
    }
  }

  void PrintAttributes(std::string_view lead, const Attributes& attributes) {
    if (attributes.empty()) return;
    Write(lead);
    LiteralPrinter::PrintAttributes(attributes, [&](const Graph& graph) {
      Write("graph ");
      PrintGraph(graph);
    });
  }

  void PrintFunction(const Function& function) {
    num_unnamed_ = 0;
    Write("\nfunction ", function.op().ToString());
    if (!function.parameters().empty()) {
      Write(" parameters [");
      Join(function.parameters(),
           [&](const std::string& name) { Write(QuoteUnlessWord(name)); });
      Write("]");
    }
    PrintAttributes(" defaults ", function.defaults());
    PrintOpsets(function.opsets(), " ", "");
    Write(" ");
    PrintGraph(function.body());
    Write("\n");
  }

  void PrintGraph(const Graph& graph) {
    const size_t outer_names = in_scope_.size();
    if (!graph.name().empty()) {
      // A body's name is quoted, or it could be read as a keyword of the
      // function's header, such as `opset`.
      const bool is_body =
          graph.function() && &graph.function()->body() == &graph;
      Write(is_body ? Quote(graph.name()) : QuoteUnlessWord(graph.name()));
    }
    Write("(");
    Join(graph.inputs(), [&](const Value* input) {
      Define(*input);
      PrintInitializer(" = ", *input);
    });
    Write(")");
    PrintNotes(graph.notes());
    Write(" {\n");
    indent_ += "  ";
    for (const Value& constant : graph.constants()) {
      if (IsInline(constant)) continue;
      Write(indent_);
      Define(constant);
      PrintInitializer(" = const ", constant);
      Write("\n");
    }
    for (const Node& node : graph.nodes()) PrintNode(node);
    Write(indent_, graph.outputs().empty() ? "return" : "return ");
    Join(graph.outputs(),
         [&](const GraphOutput& output) { PrintOutput(output); });
    indent_.resize(indent_.size() - 2);
    Write("\n", indent_, "}");
    for (; in_scope_.size() > outer_names; in_scope_.pop_back()) {
      --name_counts_[in_scope_.back()];
    }
  }

  void PrintInitializer(std::string_view lead, const Value& value) {
    if (value.initializer()) {
      Write(lead);
      PrintTensor(*value.initializer());
    } else if (value.sparse_initializer()) {
      Write(lead);
      PrintSparseTensor(*value.sparse_initializer());
    }
  }

  void PrintNode(const Node& node) {
    Write(indent_);
    Join(node.outputs(),
         [&](const Value* output) { output ? Define(*output) : Write("_"); });
    Write(node.outputs().empty() ? "" : " = ", node.op().ToString(), "(");
    Join(node.inputs(), [&](const Value* input) {
      if (input && IsInline(*input)) return PrintTensor(*input->initializer());
      Write(input ? Label(*input) : "_");
    });
    Write(")");
    PrintAttributes(" ", node.attributes());
    PrintNotes(node.notes(),
               node.name().empty() ? "" : "name " + Quote(node.name()));
    if (inferred_types_ && !node.outputs().empty()) {
      Write("  // ");
      Join(node.outputs(), [&](const Value* output) {
        Write(output ? output->type().ToString() : "_");
      });
    }
    Write("\n");
  }

  void PrintOutput(const GraphOutput& output) {
    Write(Label(output.value()));
    if (output.name() != output.value().name()) {
      Write(" as ", QuoteUnlessWord(output.name()));
    }
    PrintType(output.declared_type());
    PrintNotes(output.notes());
  }

  void PrintType(const Type& type) {
    if (type != Type()) Write(": ", type.ToString());
  }

  void Define(const Value& value) {
    if (value.name().empty()) {
      serials_[value.id()] = num_unnamed_++;
    } else {
      serials_[value.id()] = name_counts_[value.name()]++;
      in_scope_.emplace_back(value.name());
    }
    Write(Label(value));
    PrintType(value.declared_type());
    PrintNotes(value.notes(), value.is_pinned() ? "pinned" : "");
  }

  // Values that share a name are told apart as %x, %x#1, %x#2.
  std::string Label(const Value& value) const {
    const uint32_t serial = serials_[value.id()];
    if (value.name().empty()) return absl::StrCat("%", serial);
    std::string label = Describe(value);
    if (serial > 0) absl::StrAppend(&label, "#", serial);
    return label;
  }

  const Module& module_;
  const bool inferred_types_;
  std::string indent_;
  std::vector<uint32_t> serials_;  // By id.
  uint32_t num_unnamed_ = 0;
  HashMap<std::string_view, uint32_t> name_counts_;
  std::vector<std::string_view> in_scope_;
};

}  // namespace

void PrintText(const Module& module,
               const std::function<void(std::string_view)>& write,
               const TextOptions& options) {
  Printer(module, write, options).PrintModule();
}

std::string ToText(const Module& module, const TextOptions& options) {
  std::string text;
  PrintText(module, [&](std::string_view piece) { text += piece; }, options);
  return text;
}

std::string Describe(const Attribute& attribute) {
  std::string text;
  LiteralPrinter([&](std::string_view piece) { text += piece; }, false)
      .PrintAttribute(attribute, [&](const Graph&) { text += "a graph"; });
  return text;
}

}  // namespace graphir
