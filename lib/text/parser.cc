#include "graphir/text/parser.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "graphir/ir/verifier.h"
#include "graphir/ops/inference.h"
#include "graphir/ops/registry.h"
#include "graphir/ops/standard.h"
#include "graphir/support/status.h"
#include "lib/ir/limits.h"
#include "lib/support/errors.h"
#include "lib/support/hash_tables.h"
#include "lib/text/lexer.h"
#include "lib/text/literal_parser.h"

namespace graphir {
namespace {

using Kind = Token::Kind;

// What a text that states no opset is written in. Part of the format.
constexpr int64_t kDefaultOpset = 20;

// `%name: type <notes>`, or `_` with no token.
struct Definition {
  Token token;
  Type type;
  Notes notes;
  bool pinned = false;
};

// One key for `%x` and `%"x"`, and another for `%x#2`.
std::string KeyOf(const Token& token) {
  if (token.content.empty()) return std::string(token.text);
  const size_t mark = token.text.find_last_of("#\"");
  const bool numbered =
      mark != std::string_view::npos && token.text[mark] == '#';
  return absl::StrCat(numbered ? token.text.substr(mark) : "", " ",
                      token.content);
}

class Parser {
 public:
  Parser(std::string_view text, Module& module)
      : lexer_(text), module_(module) {}

  absl::Status ParseModule() {
    ParseVersion();
    if (lexer_.Accept("module")) {
      if (lexer_.At("{")) module_.attributes() = ParseGraphlessAttributes();
      module_.set_notes(ParseNotes(lexer_));
    }
    ParseOpsets(module_.opsets());
    bool has_main = false;
    while (lexer_.peek().kind != Kind::kEnd || (lexer_.ok() && !has_main)) {
      if (lexer_.Accept("function")) {
        ParseFunction();
      } else if (lexer_.Accept("graph")) {
        ParseGraph(std::exchange(has_main, true) ? module_.AddEntryGraph("")
                                                 : module_.main());
      } else {
        lexer_.FailExpected("'graph' or 'function'");
      }
    }
    return lexer_.status();
  }

 private:
  void ParseVersion() {
    if (!lexer_.Accept("gir")) return;
    const std::string_view where = lexer_.peek().text;
    const int64_t version = lexer_.ExpectInt();
    if (version != kTextVersion) {
      lexer_.Fail(where, absl::StrCat("this is version ", version,
                                      " of the text form; this graphir reads "
                                      "version ",
                                      kTextVersion));
    }
  }

  Attributes ParseGraphlessAttributes() {
    return ParseAttributes(lexer_, [&] {
      lexer_.Fail(lexer_.peek().text, "a graph cannot stand here");
      return nullptr;
    });
  }

  void ParseOpsets(Opsets& opsets) {
    while (lexer_.Accept("opset")) {
      const std::string_view where = lexer_.peek().text;
      std::string domain =
          lexer_.peek().kind == Kind::kNumber ? "" : lexer_.ExpectName();
      if (domain == "ai.onnx") domain = "";
      if (opsets.Find(domain)) lexer_.Fail(where, "this opset is given twice");
      opsets.Set(domain, lexer_.ExpectInt());
    }
  }

  void ParseFunction() {
    const std::string_view where = lexer_.peek().text;
    const Op op = ParseOp(lexer_);
    if (module_.FindFunction(op)) {
      return lexer_.Fail(where, "this function is defined twice");
    }
    Function& function = module_.AddFunction(op);
    if (lexer_.Accept("parameters")) {
      lexer_.List("[", "]", [&] {
        function.parameters().push_back(lexer_.ExpectName());
      });
    }
    if (lexer_.Accept("defaults")) {
      function.defaults() = ParseAttributes(
          lexer_, [&] { return &ParseGraph(function.AddDefaultGraph()); });
    }
    ParseOpsets(function.opsets());
    ParseGraph(function.body());
  }

  Graph& ParseGraph(Graph& graph) {
    if (depth_++ > module_.limits().nesting) {
      lexer_.Fail(
          lexer_.peek().text,
          OverLimit("regions nest too deep", module_.limits(), &Limits::nesting)
              .message());
    }
    const size_t outer_values = defined_.size();
    graph.set_name(lexer_.At("(") ? "" : lexer_.ExpectName());
    lexer_.List("(", ")", [&] { ParseInput(graph); });
    graph.set_notes(ParseNotes(lexer_));
    lexer_.Expect("{");
    while (lexer_.ok() && !lexer_.At("return") && !lexer_.At("}")) {
      ParseStatement(graph);
    }
    if (lexer_.Accept("return") && !lexer_.At("}")) {
      do ParseOutput(graph);
      while (lexer_.Accept(","));
    }
    lexer_.Expect("}");
    for (; defined_.size() > outer_values; defined_.pop_back()) {
      values_.erase(defined_.back());
    }
    --depth_;
    return graph;
  }

  void ParseInput(Graph& graph) {
    Definition definition = ParseDefinition();
    Value& input = graph.AddInput("", definition.type);
    Define(input, std::move(definition));
    if (!lexer_.Accept("=")) return;
    if (lexer_.At("sparse")) {
      input.set_initializer(ParseSparseTensor(lexer_));
    } else {
      input.set_initializer(ParseTensor(lexer_));
    }
  }

  void ParseOutput(Graph& graph) {
    Value* value = ParseUse();
    if (!value) return;
    GraphOutput& output = graph.AddOutput(*value);
    if (lexer_.Accept("as")) output.set_name(lexer_.ExpectName());
    if (lexer_.Accept(":")) output.set_declared_type(ParseType(lexer_));
    output.set_notes(ParseNotes(lexer_));
  }

  void ParseStatement(Graph& graph) {
    const std::string_view where = lexer_.peek().text;
    std::vector<Definition> results;
    if (lexer_.peek().kind == Kind::kValue || lexer_.At("_")) {
      do {
        results.push_back(lexer_.Accept("_") ? Definition()
                                             : ParseDefinition());
      } while (lexer_.Accept(","));
      lexer_.Expect("=");
    } else if (lexer_.peek().kind == Kind::kEnd) {
      return lexer_.FailExpected("'}'");
    }
    if (!lexer_.Accept("const")) return ParseNode(graph, std::move(results));
    if (results.size() != 1 || results[0].token.kind != Kind::kValue) {
      return lexer_.Fail(where, "a constant defines one value");
    }
    Define(lexer_.At("sparse") ? graph.AddConstant(ParseSparseTensor(lexer_))
                               : graph.AddConstant(ParseTensor(lexer_)),
           std::move(results[0]));
  }

  void ParseNode(Graph& graph, std::vector<Definition> results) {
    Node& node =
        graph.AddNode({.op = ParseOp(lexer_), .num_outputs = results.size()});
    ImportDomain(node);
    ParseOperands(node);
    if (lexer_.At("{")) {
      node.attributes() = ParseAttributes(
          lexer_, [&] { return &ParseGraph(node.AddRegion()); });
    }
    std::string name;
    node.set_notes(ParseNotes(lexer_, &name));
    node.set_name(std::move(name));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].token.kind == Kind::kValue) {
        Define(*node.output(i), std::move(results[i]));
      } else {
        node.OmitOutput(i);
      }
    }
    // Bare numbers further on take their types from these.
    if (lexer_.ok()) InferTypes(node);
  }

  void ImportDomain(const Node& node) {
    const std::string& domain = node.op().domain();
    if (!module_.opsets().Find(domain) && !node.graph().opset(domain)) {
      module_.opsets().Set(domain, domain.empty() ? kDefaultOpset : 1);
    }
  }

  void ParseOperands(Node& node) {
    std::vector<Value*> inputs;
    std::vector<std::pair<size_t, Token>> numbers;
    lexer_.List("(", ")", [&] {
      Value*& input = inputs.emplace_back();
      if (AtNumber(lexer_)) {
        numbers.emplace_back(inputs.size() - 1, lexer_.Take());
      } else if (ElementTypeFromName(lexer_.peek().text)) {
        input = &node.graph().AddConstant(ParseTensor(lexer_));
      } else if (!lexer_.Accept("_")) {
        input = ParseUse();
      }
    });
    node.SetInputs(inputs);
    const ElementType element = ElementTypeForNumbers(node);
    for (const auto& [index, token] : numbers) {
      if (element == ElementType::kUnknown) {
        return lexer_.Fail(
            token.text, absl::StrCat("this number needs a type, as in f32[] {",
                                     token.text, "}"));
      }
      node.SetInput(index, &node.graph().AddConstant(ParseElements(
                               lexer_, element, {}, {&token, 1})));
    }
  }

  static ElementType ElementTypeForNumbers(const Node& node) {
    const OpInfo* info = FindOpInfo(node);
    if (info && (info->inputs_share_element_type || node.op() == ops::kPow)) {
      for (const Value* input : node.inputs()) {
        if (!input) continue;
        const ElementType element = input->type().element_type();
        if (IsFloat(element) || IsInteger(element)) return element;
      }
    }
    return ElementType::kUnknown;
  }

  Definition ParseDefinition() {
    Definition definition{lexer_.Expect(Kind::kValue, "a value, such as %x")};
    if (lexer_.Accept(":")) definition.type = ParseType(lexer_);
    definition.notes = ParseNotes(lexer_, nullptr, &definition.pinned);
    return definition;
  }

  void Define(Value& value, Definition definition) {
    const Token& token = definition.token;
    value.set_name(token.content);
    value.set_declared_type(definition.type);
    value.set_notes(std::move(definition.notes));
    value.set_pinned(definition.pinned);
    if (!values_.emplace(defined_.emplace_back(KeyOf(token)), &value).second) {
      lexer_.Fail(token.text, absl::StrCat(token.text, " is defined twice"));
    }
  }

  // Null after an error.
  Value* ParseUse() {
    const Token token = lexer_.Expect(Kind::kValue, "a value, such as %x");
    const auto it = values_.find(KeyOf(token));
    if (it != values_.end()) return it->second;
    lexer_.Fail(token.text, absl::StrCat(token.text, " is not defined"));
    return nullptr;
  }

  Lexer lexer_;
  Module& module_;
  int depth_ = 0;
  HashMap<std::string, Value*> values_;  // Those in scope.
  std::vector<std::string> defined_;     // Their keys, in order.
};

}  // namespace

absl::StatusOr<Module> ParseText(std::string_view text,
                                 const ParseOptions& options) try {
  Module module;
  module.set_op_registry(options.registry);
  module.limits() = options.limits;
  GRAPHIR_RETURN_IF_ERROR(Parser(text, module).ParseModule());
  GRAPHIR_RETURN_IF_ERROR(Verify(module));
  InferTypes(module);
  return module;
} catch (...) {
  return CaughtException();
}

}  // namespace graphir
