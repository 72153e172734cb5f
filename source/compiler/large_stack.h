#pragma once

#include <functional>

namespace ombre {

/// Runs `work` on a thread with a very large stack, waits for it, and rethrows what it threw.
///
/// The compiler walks trees, regions and call graphs by recursion. Their depth is limited, but the limits multiply,
/// and a host's own threads may have as little as 128 KiB.
void run_on_large_stack(const std::function<void()>& work);

}  // namespace ombre
