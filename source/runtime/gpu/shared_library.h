#pragma once

#include <string>
#include <vector>

namespace ombre::runtime {

/// A library that is opened at run time, so that ombre builds and imports without it. It is never closed.
class SharedLibrary {
 public:
  /// Opens the file that the environment `variable` names, or else the first of `candidates` that loads.
  /// Throws a `RunError` that ends with `advice` if there is none.
  SharedLibrary(const char* variable, std::vector<std::string> candidates, const char* advice);

  /// Throws a `RunError` if the library lacks it.
  template <typename Function>
  void find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }

 private:
  void* symbol(const char* name) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace ombre::runtime
