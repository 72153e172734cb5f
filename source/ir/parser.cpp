#include "ir/parser.h"

#include <fmt/core.h>
#include <llvm/ADT/ScopeExit.h>

#include <charconv>
#include <functional>
#include <unordered_map>

#include "base/diagnostics.h"
#include "ir/builder.h"
#include "ir/printer.h"
#include "ir/scanner.h"
#include "ir/spelling.h"
#include "ir/type_rules.h"
#include "ir/verifier.h"

namespace ombre::ir {
namespace {

constexpr size_t max_nesting = 1200;
/// Types are walked as trees, which a nest of structs can double at each level.
constexpr size_t max_nested_fields = 1 << 24;

/// The things of one kind that the text has defined.
template <class Thing>
class Table {
 public:
  void define(const SpelledName& name, Thing thing) {
    if (!things_.emplace(name.spelling, thing).second) {
      reject_text(name.location, fmt::format("'{}' is already defined", name.spelling));
    }
    order_.push_back(name.spelling);
  }

  Thing operator[](const SpelledName& name) const {
    auto found = things_.find(name.spelling);
    if (found == things_.end()) reject_text(name.location, fmt::format("'{}' is not defined here", name.spelling));
    return found->second;
  }

  size_t size() const { return order_.size(); }
  void shrink_to(size_t size) {
    for (; order_.size() > size; order_.pop_back()) things_.erase(order_.back());
  }

 private:
  std::unordered_map<std::string_view, Thing> things_;
  std::vector<std::string_view> order_;
};

/// `%name` or `%name: type`.
struct Definition {
  SpelledName name;
  const Type* type = nullptr;
};

class Parser {
 public:
  Parser(const SourceFile& file, Module& module) : in_(file), module_(module) {}

  void run() {
    for (in_.skip_lines(); !in_.at_end(); in_.skip_lines()) declaration();
    for (const auto& action : after_declarations_) action();
  }

 private:
  void declaration() {
    if (in_.accept("form")) {
      module_.form = in_.one_of<Form>(spelling::forms, "the name of a form");
    } else if (in_.accept("matrix_layout")) {
      module_.matrix_layout = in_.one_of<MatrixLayout>(spelling::layouts, "'row_major' or 'column_major'");
    } else if (in_.accept("struct")) {
      structure();
    } else if (in_.accept("global")) {
      global();
    } else if (in_.accept("entry")) {
      entry();
    } else if (in_.accept("func")) {
      function();
    } else {
      in_.expected("'form', 'matrix_layout', 'struct', 'global', 'entry' or 'func'");
    }
  }

  auto nest() {
    if (++nesting_ > max_nesting) reject_text(in_.here(), fmt::format("nested more than {} deep", max_nesting));
    return llvm::make_scope_exit([this] { --nesting_; });
  }

  /// Items with commas between them, on any number of lines.
  void list(std::string_view open, std::string_view close, llvm::function_ref<void()> item) {
    in_.expect(open);
    in_.skip_lines();
    if (in_.accept(close)) return;
    do {
      in_.skip_lines();
      item();
      in_.skip_lines();
    } while (in_.accept(","));
    in_.expect(close);
  }

  /// Takes `word(...)` if it is next.
  bool attribute(std::string_view word, llvm::function_ref<void()> argument) {
    if (!in_.accept(word)) return false;
    in_.expect("(");
    argument();
    in_.expect(")");
    return true;
  }

  bool flag(std::string_view word, bool& is_set) { return in_.accept(word) && (is_set = true); }

  /// Reads the name of something that may be declared further down.
  template <class Thing>
  void reference(const Table<Thing>& table, Thing& slot) {
    after_declarations_.push_back([&table, &slot, name = in_.name("@")] { slot = table[name]; });
  }

  void structure() {
    SpelledName name = in_.name("$");
    std::vector<Field> fields;
    list("{", "}", [&] {
      Field& field = fields.emplace_back(Field{.name = in_.name("").name});
      in_.expect(":");
      field.type = type();
      flag("differentiable", field.is_differentiable);
      field.matrix_layout = in_.accept_one_of<MatrixLayout>(spelling::layouts);
    });
    size_t count = fields.size();
    for (const Field& field : fields) count += nested_fields_[field.type->innermost()];
    if (count > max_nested_fields) {
      reject_text(name.location, fmt::format("this struct holds more than {} fields in all", max_nested_fields));
    }
    structs_.define(name, module_.types.structure(name.name, std::move(fields)));
    nested_fields_[structs_[name]] = count;
  }

  Binding binding() {
    Binding slot{.index = in_.count()};
    if (in_.accept(",")) slot.set = in_.count();
    return slot;
  }

  void global() {
    SpelledName name = in_.name("@");
    in_.expect(":");
    Location start = in_.here();
    const Type* handle = type();
    if (!handle->is_memory()) reject_text(start, "a global has the type of a handle, such as 'buffer<[f32]>'");
    Global& global = *module_.add_global(name.name, handle->space, handle->element);
    global.location = name.location;
    globals_.define(name, &global);
    if (in_.accept("=")) global.initializer = in_.peek() == '(' ? contents(global.contents()) : constant();
    auto interpolation = [&] {
      global.interpolation = in_.one_of<Interpolation>(spelling::interpolations, "a kind of interpolation");
    };
    while (attribute("interpolation", interpolation) || flag("differentiable", global.is_differentiable) ||
           flag("parameter", global.is_entry_point_parameter) || flag("push_constant", global.is_push_constant) ||
           attribute("shadow", [&] { reference(globals_, global.shadow); }) ||
           attribute("register", [&] { global.hlsl_register = binding(); }) ||
           attribute("binding", [&] { global.vulkan_binding = binding(); }) ||
           attribute("semantic", [&] { global.semantic = in_.string(); })) {
    }
  }

  void entry() {
    EntryPoint& entry = module_.entry;
    reference(functions_, entry.function);
    entry.stage = in_.accept_one_of<Stage>(spelling::stages).value_or(Stage::Compute);
    auto group_size = [&] {
      for (uint32_t& size : entry.group_size) {
        size = in_.count();
        if (!in_.accept(",")) break;
      }
    };
    while (attribute("group_size", group_size) ||
           attribute("element_count", [&] { reference(globals_, entry.element_count); })) {
    }
  }

  void function() {
    SpelledName name = in_.name("@");
    Function& function = module_.add_function(name.name);
    function.location = name.location;
    functions_.define(name, &function);
    std::vector<Definition> parameters = arguments(function.body(), {});
    if (in_.accept("->")) {
      do function.result_types.push_back(type());
      while (in_.accept(","));
    }
    auto inlining = [&] { function.inlining = in_.one_of<Inlining>(spelling::inlinings, "'always' or 'never'"); };
    auto hint = [&] {
      function.checkpoint_hint = in_.one_of<CheckpointHint>(spelling::hints, "'recompute' or 'store'");
    };
    DerivativeRules& rules = function.rules;
    while (attribute("inline", inlining) || attribute("prefer", hint) || flag("builtin", rules.is_builtin) ||
           attribute("forward", [&] { reference(functions_, rules.forward); }) ||
           attribute("backward", [&] { reference(functions_, rules.backward); }) ||
           attribute("substitute", [&] { reference(functions_, rules.substitute); })) {
    }
    after_declarations_.push_back([this, &function, parameters, body = in_] {
      in_ = body;
      block(function.body(), parameters);
    });
    in_.skip_braces();
  }

  const Type* type() {
    auto nested = nest();
    Types& types = module_.types;
    if (in_.peek() == '$') return structs_[in_.name("$")];
    if (in_.accept("label")) return types.label();
    if (in_.accept("ptr")) return types.pointer(type_argument());
    if (std::optional<Space> space = in_.accept_one_of<Space>(spelling::spaces)) {
      return types.memory(*space, type_argument());
    }
    if (!in_.accept("[")) {
      const Type* numeric = numeric_type(in_.peek_word());
      if (!numeric) in_.expected("a type");
      in_.word();
      return numeric;
    }
    std::optional<uint32_t> length;
    if (spelling::is_digit(in_.peek())) {
      length = in_.count();
      in_.expect("x");
    }
    const Type* element = type();
    in_.expect("]");
    return length ? types.array(element, *length) : types.unsized(element);
  }

  const Type* type_argument() {
    in_.expect("<");
    const Type* argument = type();
    in_.expect(">");
    return argument;
  }

  /// `f32`, `f32x3` or `f32x3x4`; null for any other word.
  const Type* numeric_type(std::string_view word) {
    std::string_view scalar = word.substr(0, word.find('x'));
    auto found = llvm::find(spelling::scalars, scalar);
    if (found == spelling::scalars.end()) return nullptr;
    auto kind = static_cast<ScalarKind>(found - spelling::scalars.begin());
    std::vector<uint32_t> sizes;
    for (word.remove_prefix(scalar.size()); !word.empty(); word.remove_prefix(2)) {
      if (word.size() < 2 || word[0] != 'x' || word[1] < '1' || word[1] > '4' || sizes.size() == 2) return nullptr;
      sizes.push_back(word[1] - '0');
    }
    if (sizes.size() == 2) return module_.types.matrix(kind, sizes[0], sizes[1]);
    return module_.types.vector(kind, sizes.empty() ? 1 : sizes[0]);
  }

  bool at_literal() {
    std::string_view word = in_.peek_word();
    return spelling::is_digit(in_.peek()) || in_.peek() == '-' || word == "true" || word == "false" || word == "inf" ||
           word == "nan";
  }

  bool at_type() {
    std::string_view word = in_.peek_word();
    return in_.peek() == '[' || in_.peek() == '$' || numeric_type(word) || llvm::is_contained(spelling::spaces, word);
  }

  Constant* constant() {
    if (at_literal()) return scalar(nullptr);
    if (!at_type()) in_.expected("a value");
    const Type* of = type();
    if (!of->is_scalar()) return contents(of);
    in_.expect("(");
    Constant* value = scalar(of);
    in_.expect(")");
    return value;
  }

  /// With no type, the literal's own spelling decides.
  Constant* scalar(const Type* of) {
    Location location = in_.here();
    std::string_view text = in_.literal();
    bool is_truth = text == "true" || text == "false";
    bool is_unsigned = text.ends_with('u');
    std::optional<int64_t> whole = is_truth ? text == "true" : read_integer(text.substr(0, text.size() - is_unsigned));
    const Types& types = module_.types;
    if (!of) of = is_truth ? types.boolean() : is_unsigned ? types.u32() : whole ? types.i32() : types.f32();
    if (of->is_float()) {
      double real = 0;
      auto [end, error] = std::from_chars(text.begin(), text.end(), real);
      if (error == std::errc() && end == text.end()) return module_.real(of, real);
    } else if (whole && module_.integer(of, *whole)->as_integer() == *whole) {
      return module_.integer(of, *whole);
    }
    reject_text(location, fmt::format("'{}' is not a value of type {}", text, print(of)));
  }

  Constant* contents(const Type* of) {
    if (of->is_scalar()) return scalar(of);
    auto nested = nest();
    Location start = in_.here();
    std::vector<Constant*> parts;
    list("(", ")", [&] {
      if (!of->is_unsized() && parts.size() == of->part_count()) in_.expected("no more parts");
      parts.push_back(contents(of->part(parts.size())));
    });
    if (of->is_vector() && parts.size() == 1) parts.resize(of->length, parts.front());
    if (!of->is_unsized() && !parts.empty() && parts.size() != of->part_count()) {
      reject_text(start, fmt::format("{} has {} parts", print(of), of->part_count()));
    }
    return module_.aggregate(of, std::move(parts));
  }

  Value* operand() {
    if (in_.peek() == '%') return locals_[in_.name("%")];
    if (in_.peek() == '@') return globals_[in_.name("@")];
    return constant();
  }

  Definition definition() {
    Definition defined{in_.name("%")};
    if (in_.accept(":")) defined.type = type();
    return defined;
  }

  /// The type that the text gives, or else the one at `index` of `implied`.
  static const Type* type_of(const Definition& defined, const TypeList& implied, size_t index) {
    if (defined.type) return defined.type;
    if (index < implied.size()) return implied[index];
    reject_text(defined.name.location,
                fmt::format("the type of '{0}' does not follow; write '{0}: type'", defined.name.spelling));
  }

  std::vector<Definition> arguments(Region& region, const TypeList& implied) {
    std::vector<Definition> all;
    if (in_.peek() != '(') return all;
    list("(", ")", [&] {
      all.push_back(definition());
      region.add_argument(type_of(all.back(), implied, all.size() - 1));
    });
    return all;
  }

  void define(const Definition& defined, Value* value) {
    value->name = defined.name.name;
    locals_.define(defined.name, value);
  }

  void block(Region& region, const std::vector<Definition>& arguments) {
    auto nested = nest();
    size_t outer_count = locals_.size();
    for (size_t index = 0; index < arguments.size(); ++index) define(arguments[index], region.argument(index));
    in_.expect("{");
    for (in_.skip_lines(); in_.peek() != '}'; in_.skip_lines()) {
      instruction(region);
      if (in_.peek() != '\n' && in_.peek() != '}') in_.expected("the end of the line");
    }
    if (region.empty() || !region.terminator().has(Terminator)) Builder(region, in_.here()).yield();
    in_.expect("}");
    locals_.shrink_to(outer_count);
  }

  void instruction(Region& region) {
    std::vector<Definition> results;
    if (in_.peek() == '%') {
      do results.push_back(definition());
      while (in_.accept(","));
      in_.expect("=");
    }
    std::optional<Op> op = find_op(in_.peek_word());
    if (!op) in_.expected("the name of an op");
    Instruction& made = Builder(region, in_.here()).create(*op, {});
    in_.word();
    operands(made);
    attributes(made);
    if (made.has(Structured)) regions(made);
    TypeList implied = implied_result_types(made).value_or(TypeList());
    for (size_t index = 0; index < results.size(); ++index) {
      define(results[index], made.add_result(type_of(results[index], implied, index)));
    }
    for (size_t index = results.size(); index < implied.size(); ++index) made.add_result(implied[index]);
  }

  void operands(Instruction& made) {
    if (made.has(Calls)) {
      made.attributes.callee = functions_[in_.name("@")];
      list("(", ")", [&] { made.add_operand(operand()); });
    } else if (in_.peek() == '%' || in_.peek() == '@' || at_literal() || at_type()) {
      do made.add_operand(operand());
      while (in_.accept(","));
    }
  }

  void attributes(Instruction& made) {
    Attributes& all = made.attributes;
    if (made.is(Op::Swizzle)) {
      for (char letter : in_.word()) all.literals.push_back(spelling::components.find(letter));
    }
    auto literals = [&] {
      do all.literals.push_back(in_.integer());
      while (in_.accept(","));
    };
    while (attribute("literals", literals) || attribute("text", [&] { all.text = in_.string(); }) ||
           attribute("max_trips", [&] { all.max_trips = in_.count(); }) || flag("reversed", all.is_reversed) ||
           attribute("unroll", [&] { all.unroll = in_.accept("fully") ? Attributes::unroll_fully : in_.count(); }) ||
           flag("through_memory", all.through_memory) || flag("passive", all.is_passive)) {
    }
  }

  void regions(Instruction& made) {
    if (made.is(Op::Switch)) return cases(made);
    Region& first = made.add_region();
    block(first, arguments(first, made.is(Op::Scope) ? TypeList{module_.types.label()} : types_of(made.operands())));
    if (!made.is(Op::If)) return;
    if (in_.accept("else")) return block(made.add_region(), {});
    Builder(made.add_region(), made.location).yield();
  }

  void cases(Instruction& made) {
    for (bool is_last = false; !is_last;) {
      in_.skip_lines();
      is_last = in_.accept("default");
      if (!is_last && !in_.accept("case")) in_.expected("'case' or 'default'");
      for (bool has_more = in_.peek() != '{'; has_more; has_more = in_.accept(",")) {
        made.attributes.literals.push_back(in_.integer());
        made.attributes.literals.push_back(made.regions().size());
      }
      block(made.add_region(), {});
    }
  }

  Scanner in_;
  Module& module_;
  Table<const Type*> structs_;
  std::unordered_map<const Type*, size_t> nested_fields_;
  Table<Global*> globals_;
  Table<Function*> functions_;
  Table<Value*> locals_;
  std::vector<std::function<void()>> after_declarations_;
  size_t nesting_ = 0;
};

}  // namespace

std::unique_ptr<Module> parse(const SourceFile& file) {
  auto module = std::make_unique<Module>();
  Parser(file, *module).run();
  if (std::optional<Violation> violation = find_violation(*module)) {
    fail(violation->location, "invalid-ir", violation->message);
  }
  return module;
}

}  // namespace ombre::ir
