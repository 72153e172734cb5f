#pragma once

#include <string>

namespace ombre::runtime::cuda {

/// A cubin of `source` for a device of compute capability `architecture`, such as 90, from the disk cache or from
/// NVRTC. For a device that is newer than NVRTC it is PTX, which the driver compiles.
std::string compile_for_device(const std::string& source, int architecture);

}  // namespace ombre::runtime::cuda
