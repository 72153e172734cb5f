// A stand-in for NVIDIA's driver and for NVRTC, which lets the tests use ombre's "cuda" device with no GPU. A "cubin"
// is a shared library that the host's compiler built behind emulated_device.h. A real cubin loads too, but does
// nothing.
//
// It stops the process if ombre breaks a rule of the real driver that it knows: a call with no current context, a copy
// outside an allocation, or a grid that is too large.

#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "base/half.h"

namespace {

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "emulated CUDA: %s\n", rule);
  std::abort();
}

std::string path_of(int descriptor) { return "/dev/fd/" + std::to_string(descriptor); }

int file_with(const char* bytes, size_t size) {
  int descriptor = memfd_create("emulated", 0);
  require(write(descriptor, bytes, size) == ssize_t(size), "a file could not be written");
  return descriptor;
}

// The threads of one block.

using Kernel = void (*)(void**);
enum class State { Ready, AtBarrier, AtMask, AtExchange, Done };

struct Thread {
  static constexpr size_t stack_bytes = 1 << 20;
  void* stack = nullptr;
  jmp_buf resume;
  bool has_started = false;
  State state = State::Ready;
  const void* place = nullptr;
  unsigned lanes = 0;
  unsigned long long given = 0;
};

Thread threads[1024];
unsigned long long exchanged[1024];
unsigned current = 0;
jmp_buf scheduler;
Kernel running_kernel = nullptr;
void** running_parameters = nullptr;

void wait(State state) {
  threads[current].state = state;
  if (!_setjmp(threads[current].resume)) _longjmp(scheduler, 1);
}

/// Runs the current thread until it waits or ends. `setcontext` makes a system call, so it only starts threads.
void resume() {
  Thread& thread = threads[current];
  if (_setjmp(scheduler)) return;
  if (thread.has_started) _longjmp(thread.resume, 1);
  thread.has_started = true;
  if (!thread.stack) thread.stack = std::malloc(Thread::stack_bytes);
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {.ss_sp = thread.stack, .ss_size = Thread::stack_bytes};
  makecontext(
      &start,
      [] {
        running_kernel(running_parameters);
        wait(State::Done);
      },
      0);
  setcontext(&start);
}

/// Lets some lanes of a warp go on: those of an exchange that all have reached, or else those that ask for their mask
/// at the earliest place in the code.
bool release_lanes(unsigned first, unsigned count) {
  Thread* warp = threads + first;
  auto lanes_where = [&](auto holds) {
    unsigned lanes = 0;
    for (unsigned lane = 0; lane < count; ++lane) lanes |= unsigned(holds(warp[lane])) << lane;
    return lanes;
  };
  unsigned released = 0;
  const void* earliest = nullptr;
  for (Thread* lane = warp; lane < warp + count && !released; ++lane) {
    if (lane->state == State::AtMask && (!earliest || lane->place < earliest)) earliest = lane->place;
    if (lane->state != State::AtExchange) continue;
    unsigned arrived =
        lanes_where([&](Thread& other) { return other.state == lane->state && other.lanes == lane->lanes; });
    if (arrived == lane->lanes) released = arrived;
  }
  if (!released)
    released = lanes_where([&](Thread& lane) { return lane.state == State::AtMask && lane.place == earliest; });
  require(released || !lanes_where([](Thread& lane) { return lane.state == State::AtExchange; }),
          "a lane of a warp operation's mask never reached it");
  for (unsigned lane = 0; lane < count; ++lane) {
    if (!(released >> lane & 1)) continue;
    exchanged[first + lane] = warp[lane].given;
    warp[lane].lanes = released;
    warp[lane].state = State::Ready;
  }
  return released != 0;
}

// The driver's state.

constexpr unsigned most_groups[] = {0x7fffffff, 65535, 65535};
constexpr char library_mark[] = "emulated";
thread_local int contexts = 0;
std::map<char*, size_t> allocations;

char* checked(unsigned long long address, size_t bytes) {
  require(contexts > 0, "there is no current context");
  char* start = reinterpret_cast<char*>(address);
  auto after = allocations.upper_bound(start);
  require(after != allocations.begin() && start + bytes <= std::prev(after)->first + std::prev(after)->second,
          "a copy is outside any allocation");
  return start;
}

struct Unit {
  std::string source;
  std::string image;
};

}  // namespace

extern "C" {

struct Index {
  unsigned x, y, z;
} threadIdx, blockIdx, blockDim, gridDim;

/// For tests to read.
int emulated_compilations = 0;
int emulated_launches = 0;
int emulated_synchronizations = 0;
int emulated_live_allocations = 0;
void* emulated_last_stream = nullptr;
/// For tests to set.
void* emulated_pinned_memory = nullptr;
int emulated_is_capturing = 0;

void __syncthreads() { wait(State::AtBarrier); }

unsigned __activemask() {
  threads[current].place = __builtin_return_address(0);
  wait(State::AtMask);
  return threads[current].lanes;
}

const unsigned long long* exchange_in_warp(unsigned lanes, unsigned long long mine) {
  threads[current].lanes = lanes;
  threads[current].given = mine;
  wait(State::AtExchange);
  return exchanged + current / 32 * 32;
}

unsigned pack_half(float value) { return ombre::double_to_half(value); }
float unpack_half(unsigned bits) { return ombre::half_to_double(bits); }

static void run_block() {
  unsigned count = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned at = 0; at < count; ++at) threads[at].state = State::Ready, threads[at].has_started = false;
  for (bool has_waiting = true; has_waiting;) {
    for (unsigned first = 0; first < count; first += 32) {
      do {
        for (current = first; current < std::min(first + 32, count); ++current) {
          threadIdx = {current % blockDim.x, current / blockDim.x % blockDim.y, current / blockDim.x / blockDim.y};
          if (threads[current].state == State::Ready) resume();
        }
      } while (release_lanes(first, std::min(32u, count - first)));
    }
    has_waiting = false;
    for (unsigned at = 0; at < count; ++at) {
      if (threads[at].state == State::AtBarrier) threads[at].state = State::Ready, has_waiting = true;
    }
  }
}

int cuLaunchKernel(Kernel kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned, void* stream, void** parameters, void**) {
  require(contexts > 0, "there is no current context");
  require(grid_x - 1 < most_groups[0] && grid_y - 1 < most_groups[1] && grid_z - 1 < most_groups[2],
          "the grid does not fit");
  ++emulated_launches;
  emulated_last_stream = stream;
  if (!kernel) return 0;
  running_kernel = kernel;
  running_parameters = parameters;
  gridDim = {grid_x, grid_y, grid_z};
  blockDim = {block_x, block_y, block_z};
  for (blockIdx.z = 0; blockIdx.z < grid_z; ++blockIdx.z) {
    for (blockIdx.y = 0; blockIdx.y < grid_y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < grid_x; ++blockIdx.x) run_block();
    }
  }
  return 0;
}

int cuInit(unsigned) { return 0; }
int cuDriverGetVersion(int* version) { return *version = 13000, 0; }
int cuGetErrorString(int, const char** text) { return *text = "emulated error", 0; }
int cuDeviceGetCount(int* count) { return *count = 1, 0; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, 0; }
int cuDeviceTotalMem_v2(size_t* bytes, int) { return *bytes = size_t(1) << 30, 0; }
int cuDevicePrimaryCtxRetain(void** context, int) { return *context = &allocations, 0; }
int cuCtxPushCurrent_v2(void*) { return ++contexts, 0; }
int cuCtxPopCurrent_v2(void**) { return --contexts, 0; }
int cuCtxSynchronize() { return ++emulated_synchronizations, 0; }
int cuStreamSynchronize(void*) { return ++emulated_synchronizations, 0; }

int cuStreamIsCapturing(void*, int* status) { return *status = emulated_is_capturing, 0; }

int cuPointerGetAttribute(void*, int, void* address) { return address != emulated_pinned_memory; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  const std::map<int, int> values = {
      {1, 1024}, {4, 64}, {5, most_groups[0]}, {6, most_groups[1]}, {7, most_groups[2]}, {8, 49152}, {75, 9}, {76, 0}};
  return *value = values.at(attribute), 0;
}

int cuModuleLoadData(void** module, const char* image) {
  require(contexts > 0, "there is no current context");
  *module = nullptr;
  if (std::memcmp(image, "\177ELF", 4) == 0) return 0;
  require(std::strcmp(image, library_mark) == 0, "the image is not a cubin");
  size_t size = 0;
  std::memcpy(&size, image + sizeof(library_mark), sizeof(size));
  // The file stays open, since the loader knows libraries by their paths.
  *module = dlopen(path_of(file_with(image + sizeof(library_mark) + sizeof(size), size)).c_str(), RTLD_NOW);
  require(*module, dlerror());
  return 0;
}

int cuModuleUnload(void*) { return 0; }

int cuModuleGetFunction(void** function, void* module, const char* name) {
  require(!module || dlsym(module, name), "there is no such kernel");
  return *function = module ? dlsym(module, "launch_emulated") : nullptr, 0;
}

int cuMemAllocAsync(char** address, size_t bytes, void*) {
  require(contexts > 0 && bytes > 0, "an allocation is empty, or has no context");
  *address = static_cast<char*>(std::memset(std::malloc(bytes), 0xff, bytes));
  allocations[*address] = bytes;
  return ++emulated_live_allocations, 0;
}

int cuMemPoolCreate(void** pool, const void*) { return *pool = &allocations, 0; }
int cuMemPoolSetAttribute(void*, int, void*) { return 0; }
int cuMemAllocFromPoolAsync(char** address, size_t bytes, void*, void*) { return cuMemAllocAsync(address, bytes, {}); }

/// Only for a real cubin, which never runs.
int cuModuleGetGlobal_v2(char** address, size_t* bytes, void* module, const char*) {
  require(!module, "an emulated module has no globals");
  return cuMemAllocAsync(address, *bytes = 65536, nullptr);
}

int cuMemFreeAsync(char* address, void*) {
  require(contexts > 0 && allocations.erase(address) == 1, "memory is freed twice, or with no context");
  std::free(address);
  return --emulated_live_allocations, 0;
}

int cuMemcpyHtoDAsync_v2(unsigned long long to, const void* from, size_t bytes, void*) {
  return std::memcpy(checked(to, bytes), from, bytes), 0;
}

int cuMemcpyDtoHAsync_v2(void* to, unsigned long long from, size_t bytes, void*) {
  return std::memcpy(to, checked(from, bytes), bytes), 0;
}

int cuMemsetD8Async(unsigned long long to, unsigned char value, size_t bytes, void*) {
  return std::memset(checked(to, bytes), value, bytes), 0;
}

int cuMemcpyDtoDAsync_v2(void* to, const void* from, size_t bytes, void*) { return std::memcpy(to, from, bytes), 0; }

// NVRTC.

int nvrtcVersion(int* major, int* minor) { return *major = 0, *minor = 0, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 1, 0; }
int nvrtcGetSupportedArchs(int* architectures) { return *architectures = 90, 0; }
int nvrtcDestroyProgram(Unit** unit) { return delete *unit, 0; }
int nvrtcGetProgramLogSize(Unit*, size_t* bytes) { return *bytes = 0, 0; }
int nvrtcGetProgramLog(Unit*, char*) { return 0; }
int nvrtcGetCUBINSize(Unit* unit, size_t* bytes) { return *bytes = unit->image.size(), 0; }
int nvrtcGetCUBIN(Unit* unit, char* cubin) { return unit->image.copy(cubin, unit->image.size()), 0; }
int nvrtcGetPTXSize(Unit*, size_t*) { return 1; }
int nvrtcGetPTX(Unit*, char*) { return 1; }

int nvrtcCreateProgram(Unit** unit, const char* source, const char*, int, const char* const*, const char* const*) {
  return *unit = new Unit{source, {}}, 0;
}

/// OMBRE_EMULATED_COMPILER is the command that builds a library from standard input.
int nvrtcCompileProgram(Unit* unit, int, const char* const*) {
  ++emulated_compilations;
  std::string source = unit->source;
  size_t name = source.find(") ", source.rfind("__launch_bounds__")) + 2;
  source += "extern \"C\" void launch_emulated(void** parameters) { call_kernel(ombre::" +
            source.substr(name, source.find('(', name) - name) + ", parameters); }\n";
  int input = file_with(source.data(), source.size());
  int output = file_with("", 0);
  std::string command = std::getenv("OMBRE_EMULATED_COMPILER") + (" -o " + path_of(output) + " < " + path_of(input));
  int status = std::system(command.c_str());
  size_t size = lseek(output, 0, SEEK_END);
  std::string library(size, '\0');
  require(pread(output, library.data(), size, 0) == ssize_t(size), "a file could not be read");
  unit->image = std::string(library_mark, sizeof(library_mark)) +
                std::string(reinterpret_cast<char*>(&size), sizeof(size)) + library;
  close(input);
  close(output);
  return status != 0;
}
}
