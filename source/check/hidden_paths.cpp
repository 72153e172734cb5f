#include "check/hidden_paths.h"

#include "check/derivative_flow.h"
#include "check/signatures.h"
#include "check/statements.h"

namespace ombre::check {
namespace {

bool is_bit_cast(const Function& function) {
  constexpr std::string_view prefixes[] = {"asint",       "asuint",   "asfloat",  "asdouble", "bit_cast",
                                           "reinterpret", "f32tof16", "f16tof32", "pack",     "unpack"};
  return function.is_in_prelude() &&
         llvm::any_of(prefixes, [&](std::string_view prefix) { return function.name.starts_with(prefix); });
}

/// The variable that `place` is a part of, if that is `static` or `groupshared` and the part holds a real number.
const Expr* global_holding(Checker& c, const Expr* place) {
  const Expr* root = place;
  while (is_part(root)) root = root->operands[0];
  if (!root->is(ExprKind::Variable) || root->variable->is_no_diff) return nullptr;
  typed::Storage storage = root->variable->storage;
  bool is_global = storage == typed::Storage::Static || storage == typed::Storage::GroupShared;
  return is_global && may_hold_reals(c, place->type) ? root : nullptr;
}

bool mentions_named_local(const Expr* expr) {
  if (!expr || expr->is(ExprKind::NoDiff)) return false;
  if (expr->is(ExprKind::Variable)) return expr->variable->is_local() && !expr->variable->name.empty();
  return llvm::any_of(expr->operands, mentions_named_local);
}

}  // namespace

HiddenPaths::HiddenPaths(Checker& c) : c_(c) {
  for (size_t i = 0; i < c.checked_functions.size(); ++i) {
    Function& function = *c.checked_functions[i];
    Enter enter(c, function);
    for_each_expression(function.body->block, [&](const Expr& expr) { note(function, expr); });
  }
  tell_callers();
}

bool HiddenPaths::casts_bits(Function& function) const {
  return is_bit_cast(function) || casting_.contains(&definition_of(function));
}

const Expr* HiddenPaths::global_set_by(const Expr& call) const {
  auto found = stores_.find(&definition_of(*callee_of(&call).function));
  return found != stores_.end() ? found->second : global_output_of(call);
}

void HiddenPaths::note(Function& function, const Expr& expr) {
  const Expr* global = nullptr;
  if (expr.is(ExprKind::Assign) || expr.is(ExprKind::Update)) {
    global = global_holding(c_, expr.operands[0]);
    if (global && !mentions_named_local(expr.operands[1])) return;
  } else if (Function* callee = is_call(expr) ? callee_of(&expr).function : nullptr) {
    if (is_bit_cast(*callee)) casting_.insert(&function);
    if (!callee->is_in_prelude()) callers_[&definition_of(*callee)].push_back(&function);
    if (llvm::any_of(expr.operands, [&](const Expr* operand) { return global_holding(c_, operand); }) &&
        mentions_named_local(&expr)) {
      global = global_output_of(expr);
    }
  }
  if (global) stores_.try_emplace(&function, global);
}

const Expr* HiddenPaths::global_output_of(const Expr& call) const {
  Signature signature = signature_of(c_, callee_of(&call));
  for (auto [parameter, operand] : llvm::zip(signature.parameters, call.operands)) {
    if (parameter.direction == Direction::In) continue;
    if (const Expr* global = global_holding(c_, operand)) return global;
  }
  return nullptr;
}

void HiddenPaths::tell_callers() {
  std::vector<const Function*> pending(c_.checked_functions.begin(), c_.checked_functions.end());
  while (!pending.empty()) {
    const Function* callee = pending.back();
    pending.pop_back();
    for (const Function* caller : callers_[callee]) {
      bool is_news = casting_.contains(callee) && casting_.insert(caller).second;
      if (stores_.contains(callee)) is_news |= stores_.try_emplace(caller, stores_.at(callee)).second;
      if (is_news) pending.push_back(caller);
    }
  }
}

}  // namespace ombre::check
