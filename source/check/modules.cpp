#include "check/modules.h"

#include <algorithm>
#include <filesystem>

#include "base/embedded.h"
#include "check/declare.h"
#include "syntax/parser.h"

namespace ombre::check {
namespace {

namespace fs = std::filesystem;
using syntax::ModuleDecl;

constexpr std::string_view extension = ".slang";

std::string with_hyphens(std::string name) {
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

/// What `module "dir/a_b.slang";` and `implementing a_b;` have in common.
std::string comparable_name(std::string_view name) {
  if (name.ends_with(extension)) name.remove_suffix(extension.size());
  return with_hyphens(std::string(name.substr(name.find_last_of("/.") + 1)));
}

std::string identity_of(const std::string& path) {
  std::error_code ignored;
  return fs::weakly_canonical(path, ignored).string();
}

const ModuleDecl* find_line(const syntax::Tree& tree, ModuleDecl::Role role) {
  for (const syntax::Decl* decl : tree.decls) {
    if (auto* line = dyn_cast<ModuleDecl>(decl); line && line->role == role) return line;
  }
  return nullptr;
}

bool states_visibility(const syntax::Decl* decl) {
  using syntax::Modifier;
  const syntax::Modifiers& modifiers = decl->modifiers;
  if (modifiers.has(Modifier::Public) || modifiers.has(Modifier::Internal) || modifiers.has(Modifier::Private)) {
    return true;
  }
  ArrayRef<const syntax::Decl*> members;
  if (auto* aggregate = dyn_cast<syntax::AggregateDecl>(decl)) members = aggregate->members;
  if (auto* space = dyn_cast<syntax::NamespaceDecl>(decl)) members = space->members;
  return std::any_of(members.begin(), members.end(), states_visibility);
}

void add_visible(Module& module, const Module& imported) {
  if (!module.visible.insert(&imported).second) return;
  for (const Module* exported : imported.exported_imports) add_visible(module, *exported);
}

/// Parsed once, for all the shaders of the process. They are never freed, as other threads may outlive `main`.
const std::vector<const syntax::Tree*>& prelude_trees() {
  static const auto* const trees = [] {
    auto* parsed = new std::vector<const syntax::Tree*>;
    Diagnostics diagnostics;
    for (auto [path, text] : embedded_files()) {
      if (!path.ends_with(extension)) continue;
      auto file = std::make_unique<SourceFile>("prelude/" + std::string(path), std::string(text), true);
      parsed->push_back(syntax::parse(std::move(file), {}, diagnostics).release());
    }
    diagnostics.throw_if_errors();
    return parsed;
  }();
  return *trees;
}

class Loader {
 public:
  explicit Loader(Checker& c) : c_(c) {
    options_.include_directories = c.options.include_dirs;
    options_.defines.assign(c.options.defines.begin(), c.options.defines.end());
  }

  void load_prelude() {
    Module& prelude = c_.modules.emplace_back(Module{.name = "prelude", .is_prelude = true});
    c_.root.module = &prelude;
    c_.root.scope = c_.make_scope(nullptr, &c_.root);
    prelude.trees = prelude_trees();
    finished_.push_back(&prelude);
  }

  Module& load_module(std::unique_ptr<SourceFile> file) {
    Module& module = c_.modules.emplace_back(Module{.name = fs::path(file->path()).stem().string()});
    add_file(module, std::move(file));
    finished_.push_back(&module);
    return module;
  }

  /// Imported modules go first, which gives shader parameters Slang's order.
  void declare_all() {
    for (Module* module : finished_) {
      module->visible.insert({module, &c_.modules.front()});
      for (const Module* imported : module->imports) add_visible(*module, *imported);
      declare_module(c_, *module);
    }
  }

 private:
  const syntax::Tree& add_file(Module& module, std::unique_ptr<SourceFile> file) {
    owners_[identity_of(file->path())] = &module;
    const syntax::Tree& tree = *c_.trees.emplace_back(syntax::parse(std::move(file), options_, c_.diagnostics));
    if (module.trees.empty()) module.language_version = tree.language_version;
    module.trees.push_back(&tree);
    for (const syntax::Decl* decl : tree.decls) {
      if (states_visibility(decl)) module.is_legacy = false;
      if (auto* line = dyn_cast<ModuleDecl>(decl)) follow(module, *line);
    }
    return tree;
  }

  void follow(Module& module, const ModuleDecl& line) {
    Nesting nesting(c_, line.location);
    if (line.role == ModuleDecl::Role::Import) return import(module, line);
    module.is_legacy = false;
    if (line.role == ModuleDecl::Role::Include) return include(module, line);
    if (line.role == ModuleDecl::Role::Module && module.trees.size() == 1) {
      module.name = line.name;
      module.is_public_by_default = line.modifiers.has(syntax::Modifier::Public);
    }
  }

  void import(Module& module, const ModuleDecl& line) {
    std::unique_ptr<SourceFile> file = find_file(line);
    if (!file) return;
    Module* imported = owners_[identity_of(file->path())];
    if (!imported) {
      imported = &load_module(std::move(file));
    } else if (std::find(finished_.begin(), finished_.end(), imported) == finished_.end()) {
      c_.error(line.location, "import-cycle", "module '{}' imports itself", line.name);
      return;
    }
    if (find_line(*imported->trees.front(), ModuleDecl::Role::Implementing)) {
      c_.error(line.location, "module-file", "'{}' is a part of a module, not a module", line.name)
          .help("import the module that it implements");
    }
    module.imports.push_back(imported);
    if (line.modifiers.has(syntax::Modifier::Exported)) module.exported_imports.push_back(imported);
  }

  void include(Module& module, const ModuleDecl& line) {
    std::unique_ptr<SourceFile> file = find_file(line);
    if (!file || owners_[identity_of(file->path())] == &module) return;
    const ModuleDecl* implementing = find_line(add_file(module, std::move(file)), ModuleDecl::Role::Implementing);
    if (!implementing || comparable_name(implementing->name) != comparable_name(module.name)) {
      c_.error(line.location, "module-file", "'{}' does not implement module '{}'", line.name, module.name)
          .help(fmt::format("start that file with 'implementing {};'", module.name));
    }
  }

  std::unique_ptr<SourceFile> find_file(const ModuleDecl& line) {
    std::string name(line.name);
    if (!line.is_string) std::replace(name.begin(), name.end(), '.', '/');
    if (!name.ends_with(extension)) name += extension;
    std::vector<std::string> folders = {fs::path(line.location.file->path()).parent_path().string()};
    folders.insert(folders.end(), c_.options.include_dirs.begin(), c_.options.include_dirs.end());
    for (const std::string& folder : folders) {
      for (const std::string& spelling : {name, with_hyphens(name)}) {
        if (auto file = syntax::read_source_file((fs::path(folder) / spelling).string())) return file;
      }
    }
    if (line.name == "glsl") {
      c_.unsupported(line.location, "GLSL");
    } else {
      c_.error(line.location, "missing-module", "cannot find '{}'", name).help("add its folder to the include path");
    }
    return nullptr;
  }

  Checker& c_;
  syntax::Options options_;
  std::map<std::string, Module*> owners_;
  std::vector<Module*> finished_;
};

}  // namespace

void load_modules(Checker& c, const std::string& path, std::optional<std::string> text) {
  auto file = text ? std::make_unique<SourceFile>(path, std::move(*text)) : syntax::read_source_file(path);
  if (!file) c.stop({}, "missing-file", fmt::format("cannot read '{}'", path));
  Loader loader(c);
  loader.load_prelude();
  const Module& primary = loader.load_module(std::move(file));
  if (const ModuleDecl* line = find_line(*primary.trees.front(), ModuleDecl::Role::Implementing)) {
    c.error(line->location, "module-file", "this file is a part of module '{}', not a module", line->name)
        .help("compile the file that starts with 'module'");
  }
  c.throw_if_errors();
  loader.declare_all();
}

}  // namespace ombre::check
