#pragma once

#include <map>
#include <string_view>

namespace ombre {

/// The files of `prelude/`, built into the library, by their path inside that folder.
const std::map<std::string_view, std::string_view>& embedded_files();

}  // namespace ombre
