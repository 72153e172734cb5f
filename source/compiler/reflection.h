#pragma once

#include <string>

#include "compiler/target.h"

namespace ombre {

/// A GPU kernel's bindings and layouts as JSON, under the keys of slangc's `-reflection-json`.
std::string reflection_json(Target target, const gpu::Interface& interface);

}  // namespace ombre
