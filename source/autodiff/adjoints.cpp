#include "autodiff/adjoints.h"

#include <utility>

#include "autodiff/tapes.h"
#include "ir/cotangent_type.h"

namespace ombre::autodiff {

using namespace ir;

Value* zero_cotangent(Module& module, const Value* linear) {
  return module.zero(cotangent_type(module.types, linear->type()));
}

Value* add_values(Builder& builder, Value* a, Value* b) {
  if (is_zero(a)) return b;
  if (is_zero(b)) return a;
  return map_elements(builder, {a, b},
                      [](Builder& inside, const Values& terms) { return inside.apply(Op::Add, terms); });
}

void Adjoints::apply(Sum& sum, const Update& update) {
  Value* old =
      is_zero(sum.total) ? builder_.module().zero(update.cotangent->type()) : builder_.extract(sum.total, update.path);
  sum.total = builder_.insert(sum.total, add_values(builder_, old, update.cotangent), update.path);
}

void Adjoints::add(Value* value, Value* cotangent, const Values& path) {
  if (!cotangent || !linearity_.is_linear(value)) return;
  Sum& sum = sums_[value];
  if (sum.total) return apply(sum, {cotangent, path});
  if (!path.empty()) return sum.waiting.push_back({cotangent, path});
  sum.total = cotangent;
  for (const Update& update : std::exchange(sum.waiting, {})) apply(sum, update);
}

Value* Adjoints::take(Value* value) {
  if (!sums_[value].waiting.empty()) add(value, zero_cotangent(builder_.module(), value));
  Value* total = lend(value);
  if (total && total->region() && total->name.empty()) total->name = value->name;
  return total;
}

Value* Adjoints::take_or_zero(Value* value) {
  Value* total = take(value);
  return total ? total : zero_cotangent(builder_.module(), value);
}

Value* Adjoints::lend(Value* value) { return std::exchange(sums_[value].total, nullptr); }

}  // namespace ombre::autodiff
