#include "runtime/interpreter/interpreter.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "runtime/interpreter/group.h"
#include "runtime/interpreter/waves.h"

namespace ombre::runtime {
namespace {

using namespace interpreter;

ir::Precision precision_of(InterpreterOptions options) {
  return options.floats_as_f64 ? ir::Precision::Float64 : ir::Precision::Declared;
}

class InterpreterProgram final : public Program {
 public:
  InterpreterProgram(std::shared_ptr<ir::Module> module, InterpreterOptions options)
      : module_(std::move(module)),
        code_(flatten(*module_->entry.function, precision_of(options))),
        bounds_(options.bounds) {
    llvm::copy_if(module_->globals(), std::back_inserter(inputs_),
                  [](const ir::Global* global) { return is_supplied_by_host(global->space()); });
  }

  void run(std::span<const Argument> arguments, Index3 groups) override {
    Dispatch dispatch{.code = code_, .bounds = bounds_, .arguments = bind(arguments)};
    if (const ir::Global* element_count = module_->entry.element_count) {
      Datum count;
      dispatch.arguments.at(llvm::find(inputs_, element_count) - inputs_.begin()).read({}, count);
      dispatch.group_count[0] = count.lanes[0];
    } else {
      dispatch.group_count = groups;
      dispatch.group_size = module_->entry.group_size;
      dispatch.races.emplace();
    }
    GroupRunner runner(dispatch);
    for_each_index(dispatch.group_count, [&](Index3 id) {
      dispatch.group_id = id;
      runner.run();
      ++dispatch.group_index;
    });
    for (HostMemory& argument : dispatch.arguments) argument.finish();
  }

 private:
  std::vector<HostMemory> bind(std::span<const Argument> arguments) const {
    ensure(arguments.size() == inputs_.size(), "a program is run with the wrong number of arguments");
    std::vector<HostMemory> bound;
    for (size_t index = 0; index < arguments.size(); ++index) {
      const HostShape& shape = code_.host_shapes[index];
      if (arguments[index].bytes < shape.size) {
        throw RunError(
            fmt::format("'{}' needs {} bytes, but has {}", inputs_[index]->name, shape.size, arguments[index].bytes));
      }
      bound.emplace_back(shape, arguments[index]);
    }
    return bound;
  }

  std::shared_ptr<ir::Module> module_;
  Code code_;
  Bounds bounds_;
  std::vector<const ir::Global*> inputs_;
};

}  // namespace

std::unique_ptr<Program> make_interpreter_program(std::shared_ptr<ir::Module> module, InterpreterOptions options) {
  const ir::EntryPoint& entry = module->entry;
  if (!entry.function) throw RunError("the module has no entry point to run");
  if (entry.stage != ir::Stage::Compute) {
    fail(entry.function->location, "unsupported", "the interpreter runs only compute shaders");
  }
  return std::make_unique<InterpreterProgram>(std::move(module), options);
}

std::vector<ir::Constant*> interpret(ir::Function& function, ir::ArrayRef<ir::Constant*> arguments,
                                     InterpreterOptions options) {
  ensure(arguments.size() == function.parameters().size(), "a function is given the wrong number of arguments");
  Code code = flatten(function, precision_of(options));
  for (Root& root : code.roots) {
    if (root.home == Root::Home::Host) root.home = Root::Home::Nowhere;
  }
  Dispatch dispatch{.code = code, .bounds = options.bounds, .group_storage = code.group_storage};
  Invocation invocation(dispatch);
  invocation.start({});
  for (size_t index = 0; index < arguments.size(); ++index) {
    ensure(arguments[index]->type() == function.parameters()[index]->type(), "an argument has the wrong type");
    if (code.parameters[index] != no_slot) invocation.slot(code.parameters[index]) = to_datum(*arguments[index]);
  }
  for (invocation.resume(); invocation.waiting_at(); invocation.resume()) {
    if (invocation.waiting_at()->action == Action::WaveOp) run_wave_op({&invocation}, code.precision);
  }
  std::vector<ir::Constant*> results;
  for (size_t index = 0; index < code.results.size(); ++index) {
    results.push_back(
        to_constant(function.module(), invocation.slot(code.results[index]), function.result_types[index]));
  }
  return results;
}

}  // namespace ombre::runtime
