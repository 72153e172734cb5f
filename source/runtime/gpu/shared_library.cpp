#include "runtime/gpu/shared_library.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "runtime/environment.h"
#include "runtime/program.h"

namespace ombre::runtime {

SharedLibrary::SharedLibrary(const char* variable, std::vector<std::string> candidates, const char* advice) {
  if (std::optional<std::string> named = environment_variable(variable)) candidates = {*named};
  std::string first_problem;
  for (const std::string& candidate : candidates) {
    name_ = candidate;
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_) return;
    if (first_problem.empty()) first_problem = dlerror();
  }
  throw RunError(fmt::format("{}. {}, or name the library in {}", first_problem, advice, variable));
}

void* SharedLibrary::symbol(const char* name) const {
  void* address = dlsym(handle_, name);
  if (!address) throw RunError(fmt::format("{} is too old for ombre: it lacks {}", name_, name));
  return address;
}

}  // namespace ombre::runtime
