#pragma once

#include <llvm/ADT/STLExtras.h>

#include <cstdint>

namespace ombre::runtime {

/// `OMBRE_THREADS`, or the number of processors that this process may use.
uint32_t thread_count();

/// Calls `task` with each number below `count`, on this thread and on those threads of a shared pool that are free. If
/// this thread has to wait for the others, it calls `while_waiting` now and then. Neither may throw.
///
/// Several threads may call this at once, and so may the child of a fork.
void for_each_task(
    uint32_t count, llvm::function_ref<void(uint32_t)> task, llvm::function_ref<void()> while_waiting = [] {});

}  // namespace ombre::runtime
