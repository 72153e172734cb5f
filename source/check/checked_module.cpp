#include "check/checked_module.h"

#include <algorithm>

#include "check/attributes.h"
#include "check/entry_points.h"
#include "check/instantiate/instantiate.h"
#include "check/modules.h"
#include "check/names.h"
#include "check/validate.h"
#include "syntax/parser.h"

namespace ombre::check {
namespace {

Module& primary_module(Checker& c) { return c.modules[1]; }

FunctionHandle handle_for(Checker& c, const Callee& callee) {
  Function& function = *callee.function;
  return {.name = qualified_name(function),
          .signature = describe(c, function),
          .location = function.location,
          .stage = declared_stage(c, function),
          .needs_generic_arguments = callee.arguments.size() < function.generics.size(),
          .callee = std::make_shared<Callee>(callee)};
}

bool is_redeclaration(const Function& function) {
  return !function.has_body() &&
         std::any_of(function.redeclarations.begin(), function.redeclarations.end(),
                     [&](const Function* other) { return other->has_body() && other->module == function.module; });
}

}  // namespace

CheckedModule::CheckedModule(const std::string& path, std::optional<std::string> text, LoadOptions options)
    : checker_(std::make_unique<Checker>(std::move(options))) {
  Checker& c = *checker_;
  c.context.owner = &c.root;
  load_modules(c, path, std::move(text));
  validate_modules(c);
  c.throw_if_errors();
  warnings_ = c.diagnostics.all();
}

CheckedModule::~CheckedModule() = default;

std::vector<const SourceFile*> CheckedModule::files() const {
  std::vector<const SourceFile*> files;
  for (const Module& module : checker_->modules) {
    if (module.is_prelude) continue;
    for (const syntax::Tree* tree : module.trees) {
      for (const std::unique_ptr<SourceFile>& file : tree->files) files.push_back(file.get());
    }
  }
  return files;
}

std::vector<FunctionHandle> CheckedModule::functions() {
  std::vector<FunctionHandle> handles;
  for (Decl* decl : primary_module(*checker_).decls) {
    auto* function = dyn_cast<Function>(decl);
    if (function && !is_redeclaration(*function)) handles.push_back(handle_for(*checker_, {function}));
  }
  return handles;
}

std::vector<FunctionHandle> CheckedModule::functions_marked(const std::vector<std::string_view>& attributes) {
  std::vector<FunctionHandle> handles;
  for (std::string_view attribute : attributes) {
    for (Function* function : check::functions_marked(*checker_, attribute)) {
      if (!is_redeclaration(*function)) handles.push_back(handle_for(*checker_, {function}));
    }
  }
  return handles;
}

std::vector<FunctionHandle> CheckedModule::find(const std::string& name) {
  Checker& c = *checker_;
  Diagnostics unparsed;
  const syntax::Expr* source = c.trees.emplace_back(syntax::parse_expression(name, unparsed))->expression;
  if (!source) return {};
  // The host names things as the primary module would, but may reach what is private.
  auto* host = c.make_decl<Namespace>(c.root, {}, source->location);
  host->module = &primary_module(c);
  Enter enter(c, *host);
  c.context.ignores_access = true;
  {
    Attempt attempt(c);
    resolve_meaning(c, *source);
    if (attempt.failed() && attempt.errors().front().code != "generic-arguments") return {};
  }
  std::optional<Overloads> overloads = resolve_meaning(c, *source).functions;
  if (overloads) std::erase_if(overloads->members, [](const Member& member) { return member.decl->is_in_prelude(); });
  std::vector<FunctionHandle> handles;
  for (const Callee& callee :
       overloads ? enumerate_overloads(c, *overloads, source->location) : std::vector<Callee>()) {
    handles.push_back(handle_for(c, callee));
  }
  c.throw_if_errors();
  return handles;
}

std::unique_ptr<typed::Program> CheckedModule::instantiate(const FunctionHandle& function, const std::string& stage) {
  Checker& c = *checker_;
  if (function.needs_generic_arguments) {
    c.error(function.location, "generic-arguments", "'{}' is generic", function.name)
        .help(fmt::format("give its arguments with its name: '{}<...>'", function.name));
  } else if (!stage.empty()) {
    check_entry_point(c, *function.callee, stage);
  }
  c.throw_if_errors();
  return check::instantiate(c, *function.callee);
}

}  // namespace ombre::check
