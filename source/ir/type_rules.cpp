#include "ir/type_rules.h"

#include <fmt/core.h>

#include <set>

#include "base/diagnostics.h"
#include "ir/printer.h"

#include "ir/cotangent_type.h"

namespace ombre::ir {
namespace {

struct Mismatch {
  std::string message;
};

std::string describe(const Instruction& instruction, const Mismatch& mismatch) {
  return fmt::format("{}: {}", info(instruction.op()).name, mismatch.message);
}

void require(bool holds, const char* rule) {
  if (!holds) throw Mismatch{rule};
}

std::string spell(const TypeList& types) {
  std::string text;
  for (const Type* type : types) text += (text.empty() ? "" : ", ") + print(type);
  return "(" + text + ")";
}

void require_types(const TypeList& found, const TypeList& wanted, const char* what) {
  if (found != wanted) throw Mismatch{fmt::format("{} should be {}, not {}", what, spell(wanted), spell(found))};
}

void require_type(const Type* found, const Type* wanted, const char* what) {
  if (found != wanted) throw Mismatch{fmt::format("{} should be {}, not {}", what, print(wanted), print(found))};
}

TypeList joined(TypeList first, const TypeList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

const Type* follow(const Type* type, ArrayRef<Value*> path) {
  for (const Value* index : path) {
    const Type* of = index->type();
    bool is_address = type->is_unsized() && of->scalar == ScalarKind::U64;
    require(of->is_scalar() && of->is_integer() && (byte_size(of->scalar) == 4 || is_address),
            "an index must be an i32 or a u32");
    if (type->is_struct()) {
      std::optional<int64_t> field = constant_integer(index);
      require(field && *field >= 0 && *field < type->part_count(), "a field's index must be a constant in range");
      type = type->part(*field);
    } else {
      require(type->is_vector() || type->is_array_or_tape(), "the path leads into something that has no parts");
      type = type->element;
    }
  }
  return type;
}

/// Applies the rule of one instruction, and throws a `Mismatch` where it is broken.
class Rules {
 public:
  explicit Rules(const Instruction& instruction)
      : self_(instruction), types_(instruction.module().types), rule_(info(instruction.op()).rule) {}

  /// Checks the operands, and gives the result types where they follow.
  std::optional<TypeList> check_operands() const {
    const OpInfo& op = info(self_.op());
    require(self_.operand_count() >= op.min_operands, "too few operands");
    require(self_.operand_count() <= op.max_operands, "too many operands");
    require(self_.has(Calls) == (self_.attributes.callee != nullptr), "calls, and only calls, have a callee");
    require(self_.has(Structured) != self_.regions().empty(), "structured ops, and only those, have regions");
    switch (rule_) {
      case TypeRule::SameNumeric: return same(operand(0)->is_float() || operand(0)->is_integer(), "needs numbers");
      case TypeRule::SameFloat: return same(operand(0)->is_float(), "needs floats");
      case TypeRule::SameInteger: return same(operand(0)->is_integer(), "needs integers");
      case TypeRule::SameBits:
        return same(operand(0)->is_integer() || operand(0)->is_bool(), "needs integers or bools");
      case TypeRule::Compare:
        same(operand(0)->is_primitive(), "needs scalars or vectors");
        return TypeList{mask_for(operand(0))};
      case TypeRule::Select:
        require(operand(1)->is_primitive(), "needs scalars or vectors");
        require_types(types_of(self_.operands()), {mask_for(operand(1)), operand(1), operand(1)}, "the operands");
        return TypeList{operand(1)};
      case TypeRule::Convert:
      case TypeRule::Bitcast: return conversion();
      case TypeRule::Construct:
      case TypeRule::Splat:
      case TypeRule::Any:
      case TypeRule::Variable:
      case TypeRule::Allocate: return std::nullopt;
      case TypeRule::Sum:
        require(operand(0)->is_vector() && !operand(0)->is_bool(), "needs a vector of numbers");
        return TypeList{operand(0)->element};
      case TypeRule::Swizzle: return swizzle();
      case TypeRule::Extract: return TypeList{follow(operand(0), self_.path())};
      case TypeRule::Insert:
        require_type(operand(1), follow(operand(0), self_.path()), "the part");
        return TypeList{operand(0)};
      case TypeRule::Identity: return TypeList{operand(0)};
      case TypeRule::Address: return TypeList{types_.pointer(contents(0))};
      case TypeRule::Element: return TypeList{types_.pointer(follow(pointee(), self_.operands(1)))};
      case TypeRule::Load: return TypeList{pointee()};
      case TypeRule::Store: require_type(operand(1), pointee(), "the value"); return TypeList{};
      case TypeRule::Read: return TypeList{follow(contents(0), self_.path())};
      case TypeRule::Write:
        require_type(operand(1), follow(writable_contents(), self_.path()), "the value");
        return TypeList{};
      case TypeRule::Length:
        require((operand(0)->is_memory() ? contents(0) : operand(0))->is_unsized(), "needs a buffer or a tape");
        return TypeList{types_.u32()};
      case TypeRule::Copy: return copy();
      case TypeRule::Atomic:
      case TypeRule::AtomicCompare: return atomic();
      case TypeRule::ThreadId: return TypeList{types_.vector(ScalarKind::U32, 3)};
      case TypeRule::Index: return TypeList{types_.u32()};
      case TypeRule::Vote: return TypeList{types_.boolean()};
      case TypeRule::Ballot: return TypeList{types_.vector(ScalarKind::U32, 4)};
      case TypeRule::Texture:
        require(operand(0)->is_memory() && is_texture(operand(0)->space), "needs a texture");
        return self_.has(Writes) ? std::optional(TypeList{}) : std::nullopt;
      case TypeRule::NoResult:
        for (const Value* value : self_.operands()) require(value->type()->is_scalar(), "needs scalars");
        return TypeList{};
      case TypeRule::Check: return check();
      case TypeRule::If:
        require_type(operand(0), types_.boolean(), "the condition");
        require(self_.regions().size() == 2, "needs two regions");
        return alternatives();
      case TypeRule::Switch: cases(); return alternatives();
      case TypeRule::Loop: return loop();
      case TypeRule::Yield: return TypeList{};
      case TypeRule::Scope: only_region({types_.label()}, {}); return TypeList{};
      case TypeRule::Leave: require_type(operand(0), types_.label(), "the operand"); return TypeList{};
      case TypeRule::Call:
      case TypeRule::ForwardCall:
      case TypeRule::BackwardCall: return call();
    }
    return std::nullopt;
  }

  /// For the ops whose one result states its own type.
  void check_stated_result() const {
    if (self_.is(Op::Foreign)) return;
    require(self_.results().size() == 1, "needs one result");
    const Type* result = self_.type();
    bool has_parts = result->is_vector() || result->is_array() || result->is_struct();
    switch (rule_) {
      case TypeRule::Convert:
      case TypeRule::Bitcast:
        require(result->is_primitive() && result->width() == operand(0)->width(), "must keep the width");
        if (rule_ == TypeRule::Convert) break;
        require(byte_size(result->scalar) == byte_size(operand(0)->scalar), "must keep the size");
        break;
      case TypeRule::Construct:
        require(has_parts && result->part_count() == self_.operand_count(), "needs one operand for each part");
        for (size_t index = 0; index < self_.operand_count(); ++index) {
          require_type(operand(index), result->part(index), "a part");
        }
        break;
      case TypeRule::Splat:
        require(result->is_vector() || result->is_array(), "gives a vector or an array");
        require_type(operand(0), result->element, "the operand");
        break;
      case TypeRule::Variable: require(result->is_pointer(), "gives a pointer"); break;
      case TypeRule::Allocate: require(result->is_memory() && result->space == Space::Local, "gives a local"); break;
      default: break;
    }
  }

 private:
  const Type* operand(size_t index) const { return self_.operand(index)->type(); }
  const Type* mask_for(const Type* type) const { return types_.vector(ScalarKind::Bool, type->width()); }
  static TypeList yielded(Region& region) { return types_of(region.terminator().operands()); }

  const Type* pointee() const {
    require(operand(0)->is_pointer(), "needs a pointer");
    return operand(0)->element;
  }

  const Type* contents(size_t index) const {
    require(operand(index)->is_memory(), "needs a handle to memory");
    return operand(index)->element;
  }

  const Type* writable_contents() const {
    const Type* type = contents(0);
    require(is_writable(operand(0)->space), "the memory is read-only");
    return type;
  }

  TypeList same(bool is_fit, const char* rule) const {
    require(is_fit, rule);
    for (size_t index = 1; index < self_.operand_count(); ++index) {
      require_type(operand(index), operand(0), "every operand");
    }
    return {operand(0)};
  }

  std::optional<TypeList> conversion() const {
    require(operand(0)->is_primitive(), "needs a scalar or a vector");
    if (!self_.is(Op::PackHalf) && !self_.is(Op::UnpackHalf)) return std::nullopt;
    const Type* from = types_.vector(ScalarKind::F32, operand(0)->width());
    const Type* to = types_.vector(ScalarKind::U32, operand(0)->width());
    if (self_.is(Op::UnpackHalf)) std::swap(from, to);
    require_type(operand(0), from, "the operand");
    return TypeList{to};
  }

  TypeList check() const {
    size_t count = self_.is(Op::Checked) ? 1 : 0;
    require_types(types_of(self_.operands(count)), {types_.boolean(), types_.u32(), types_.u32()}, "the operands");
    require(count == 0 || (operand(0)->is_scalar() && operand(0)->is_integer()), "needs an integer");
    require(self_.attributes.literals.size() == 1, "needs the kind of its fault");
    return TypeList(count, operand(0));
  }

  TypeList swizzle() const {
    const std::vector<int64_t>& components = self_.attributes.literals;
    require(operand(0)->is_vector(), "needs a vector");
    require(components.size() >= 2 && components.size() <= 4, "needs two to four components");
    for (int64_t each : components) require(each >= 0 && each < operand(0)->length, "a component is out of range");
    return {types_.vector(operand(0)->scalar, components.size())};
  }

  TypeList copy() const {
    const std::vector<int64_t>& literals = self_.attributes.literals;
    Values all = self_.operands(2);
    ArrayRef<Value*> paths = all;
    require(literals.size() == 1 && static_cast<size_t>(literals[0]) <= paths.size(), "needs the first path's length");
    require_type(follow(contents(1), paths.drop_front(literals[0])),
                 follow(writable_contents(), paths.take_front(literals[0])), "the source");
    return {};
  }

  TypeList atomic() const {
    const Type* target = follow(operand(0)->is_pointer() ? pointee() : writable_contents(), self_.path());
    require(target->is_scalar() || (target->is_vector() && !self_.has_uses()),
            "needs a scalar, or no use of its result");
    bool may_be_bytes = operand(0)->is_pointer() ? target == types_.u32() : operand(0)->space == Space::RWBytes;
    bool adds_float = self_.is(Op::AtomicAdd) && operand(1) == types_.scalar(ScalarKind::F32);
    if (may_be_bytes && (adds_float || operand(1) == types_.scalar(ScalarKind::U64))) target = operand(1);
    for (size_t index = 1; index < self_.path_start(); ++index) require_type(operand(index), target, "the value");
    return {target};
  }

  TypeList alternatives() const {
    TypeList results = yielded(self_.region());
    for (Region* region : self_.regions()) {
      require(region->arguments().empty(), "its regions take no arguments");
      require_types(yielded(*region), results, "what each region yields");
    }
    return results;
  }

  void cases() const {
    const std::vector<int64_t>& pairs = self_.attributes.literals;
    require(operand(0)->is_scalar() && operand(0)->is_integer(), "needs an integer");
    require(pairs.size() % 2 == 0, "its literals are pairs of a value and a region");
    std::set<int64_t> seen;
    for (size_t index = 0; index < pairs.size(); index += 2) {
      require(seen.insert(pairs[index]).second, "a case is listed twice");
      require(static_cast<size_t>(pairs[index + 1]) < self_.regions().size(), "a case has no region");
    }
  }

  void only_region(const TypeList& arguments, const TypeList& yields) const {
    require(self_.regions().size() == 1, "needs one region");
    require_types(types_of(self_.region().arguments()), arguments, "the region's arguments");
    require_types(yielded(self_.region()), yields, "what the region yields");
  }

  TypeList loop() const {
    require_type(operand(0), types_.i32(), "the count");
    TypeList operands = types_of(self_.operands());
    only_region(operands, joined({types_.boolean()}, types_of(self_.operands(1))));
    bool always_goes_on = constant_integer(self_.region().terminator().operand(0)) == 1;
    require(!self_.attributes.is_reversed || always_goes_on, "a reversed loop cannot exit early");
    return operands;
  }

  TypeList call() const {
    Signature signature = call_signature(self_.op(), *self_.attributes.callee);
    require_types(types_of(self_.operands()), signature.parameters, "the arguments");
    // The host's backward call may take the cotangent of a half as a float.
    for (auto [type, result] : llvm::zip(signature.results, self_.results())) {
      if (self_.is(Op::BackwardCall) && result->type() == cotangent_type(types_, type)) type = result->type();
    }
    return signature.results;
  }

  const Instruction& self_;
  Types& types_;
  TypeRule rule_;
};

}  // namespace

std::optional<TypeList> implied_result_types(const Instruction& instruction) {
  try {
    return Rules(instruction).check_operands();
  } catch (const Mismatch& mismatch) {
    fail(instruction.location, "invalid-ir", describe(instruction, mismatch));
  }
}

std::optional<std::string> find_type_error(const Instruction& instruction) {
  try {
    Rules rules(instruction);
    if (std::optional<TypeList> implied = rules.check_operands()) {
      require_types(types_of(instruction.results()), *implied, "the results");
    } else {
      rules.check_stated_result();
    }
    return std::nullopt;
  } catch (const Mismatch& mismatch) {
    return describe(instruction, mismatch);
  }
}

bool is_on_word_pair(const Instruction& access) {
  TypeRule rule = info(access.op()).rule;
  return (rule == TypeRule::Atomic || rule == TypeRule::AtomicCompare) &&
         access.operand(0)->type()->space == Space::RWBytes && access.type()->scalar == ScalarKind::U64;
}

Signature call_signature(Op call, const Function& callee) {
  TypeList parameters = types_of(callee.parameters());
  const TypeList& results = callee.result_types;
  if (call == Op::ForwardCall) return {joined(parameters, parameters), joined(results, results)};
  if (call == Op::BackwardCall) return {joined(parameters, results), parameters};
  return {parameters, results};
}

}  // namespace ombre::ir
