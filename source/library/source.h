#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "compiler/shader.h"
#include "ombre/ombre.h"

namespace ombre::library {

/// The shader behind a `ShaderModule`, which its functions keep alive.
class Source {
 public:
  /// Reads `path` unless `text` is given.
  Source(const std::string& path, std::optional<std::string> text, const ModuleOptions& options);

  /// Runs `work` alone on the shader, with room to recurse. What it reports about the source becomes a `SourceError`.
  void use(const std::function<void(Shader&)>& work);

  const std::vector<Message>& warnings() const { return warnings_; }

 private:
  std::mutex mutex_;
  std::optional<Shader> shader_;
  std::vector<Message> warnings_;
};

}  // namespace ombre::library
