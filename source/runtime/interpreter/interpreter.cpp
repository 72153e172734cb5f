#include "runtime/interpreter/interpreter.h"

#include <fmt/core.h>

#include "base/diagnostics.h"
#include "runtime/interpreter/group.h"

namespace ombre::runtime {
namespace {

using namespace interpreter;

ir::Precision precision_of(InterpreterOptions options) {
  return options.floats_as_f64 ? ir::Precision::Float64 : ir::Precision::Declared;
}

std::vector<HostMemory> bind_arguments(const Code& code, std::span<const Argument> arguments, Trace* trace) {
  ensure(arguments.size() == code.host_shapes.size(), "a program is run with the wrong number of arguments");
  std::vector<HostMemory> bound;
  for (const Root& root : code.roots) {
    if (root.home != Root::Home::Host) continue;
    const HostShape& shape = code.host_shapes[root.index];
    Argument argument = arguments[root.index];
    if (argument.bytes < shape.size) {
      throw RunError(fmt::format("'{}' needs {} bytes, but has {}", root.name, shape.size, argument.bytes));
    }
    bound.emplace_back(shape, argument, root.index, trace);
  }
  return bound;
}

void run_entry_point(const ir::Module& module, Dispatch& dispatch, std::span<const Argument> arguments, Launch launch) {
  dispatch.arguments = bind_arguments(dispatch.code, arguments, dispatch.trace);
  if (const ir::Global* element_count = module.entry.element_count) {
    // The globals are the roots from number one on.
    const Root& root = dispatch.code.roots[llvm::find(module.globals(), element_count) - module.globals().begin() + 1];
    Datum count;
    dispatch.arguments.at(root.index).read({}, count);
    dispatch.group_count[0] = count.lanes[0];
  } else {
    dispatch.group_count = launch.groups;
    dispatch.group_size = module.entry.group_size;
  }
  if (!dispatch.trace) dispatch.races.emplace(/*is_mapped=*/module.entry.element_count != nullptr);
  GroupRunner runner(dispatch);
  for_each_index(dispatch.group_count, [&](Index3 id) {
    dispatch.group_id = id;
    if (dispatch.group_index >= launch.first && dispatch.group_index < launch.end) runner.run();
    ++dispatch.group_index;
  });
  for (HostMemory& argument : dispatch.arguments) argument.finish();
}

class InterpreterProgram final : public Program {
 public:
  InterpreterProgram(std::shared_ptr<ir::Module> module, InterpreterOptions options)
      : module_(std::move(module)),
        code_(flatten(*module_->entry.function, precision_of(options))),
        bounds_(options.bounds) {}

  void run(std::span<const Argument> arguments, Index3 groups) override {
    Dispatch dispatch{.code = code_, .bounds = bounds_};
    run_entry_point(*module_, dispatch, arguments, {groups});
  }

 private:
  std::shared_ptr<ir::Module> module_;
  Code code_;
  Bounds bounds_;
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

void trace_run(ir::Module& module, std::span<const Argument> arguments, Launch launch, InterpreterOptions options,
               Trace& trace) {
  Code code = flatten(*module.entry.function, precision_of(options));
  Dispatch dispatch{.code = code, .bounds = options.bounds, .trace = &trace};
  run_entry_point(module, dispatch, arguments, launch);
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
  std::vector<Datum> given;
  for (auto [argument, parameter] : llvm::zip(arguments, function.parameters())) {
    ensure(argument->type() == parameter->type(), "an argument has the wrong type");
    given.push_back(to_datum(*argument));
  }
  std::vector<ir::Constant*> results;
  for (const Datum& result : invocation.call_aside(function, given)) {
    results.push_back(to_constant(function.module(), result, function.result_types[results.size()]));
  }
  return results;
}

}  // namespace ombre::runtime
