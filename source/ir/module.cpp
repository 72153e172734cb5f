#include "ir/module.h"

#include "base/diagnostics.h"

#include <bit>

#include "ir/evaluate.h"

namespace ombre::ir {

Constant* Module::intern(const Type* type, uint64_t bits, std::vector<Constant*> parts) {
  return &constants_.try_emplace({type, bits, parts}, type, bits, parts).first->second;
}

Constant* Module::zero(const Type* type) { return intern(type, 0); }

Constant* Module::integer(const Type* type, int64_t value) {
  if (type->is_vector()) return aggregate(type, std::vector(type->length, integer(type->element, value)));
  return intern(type, make_integer(type->scalar, value).integer);
}

Constant* Module::real(const Type* type, double value) {
  if (type->is_vector()) return aggregate(type, std::vector(type->length, real(type->element, value)));
  return intern(type, std::bit_cast<uint64_t>(make_real(type->scalar, value).real));
}

Constant* Module::aggregate(const Type* type, std::vector<Constant*> parts) {
  if (llvm::all_of(parts, [](const Constant* part) { return part->is_zero(); })) return zero(type);
  return intern(type, 0, std::move(parts));
}

Constant* Module::part(const Constant* aggregate, size_t index) {
  return index < aggregate->parts().size() ? aggregate->parts()[index] : zero(aggregate->type()->part(index));
}

Global* Module::add_global(std::string name, Space space, const Type* contents) {
  Global& global = global_storage_.emplace_back(types.memory(space, contents));
  global.name = std::move(name);
  return globals_.emplace_back(&global);
}

void Module::change_contents(Global& global, const Type* contents) {
  ensure(!global.has_uses(), "a global that is used keeps its type");
  global.type_ = types.memory(global.space(), contents);
}

void Module::remove_global(Global& global) { std::erase(globals_, &global); }

Function& Module::add_function(std::string name, ArrayRef<const Type*> parameters, TypeList results) {
  Function& function = function_storage_.emplace_back(*this, std::move(name));
  for (const Type* type : parameters) function.body().add_argument(type);
  function.result_types = std::move(results);
  return *functions_.emplace_back(&function);
}

void Module::remove_functions_if(llvm::function_ref<bool(Function&)> is_unwanted) {
  std::erase_if(functions_, [&](Function* function) {
    if (!is_unwanted(*function)) return false;
    while (!function->body().empty()) function->body().terminator().erase();
    return true;
  });
}

}  // namespace ombre::ir
