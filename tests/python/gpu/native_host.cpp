// A host that was written against slangc's output for native_host.slang. It runs the threads of a kernel one by one,
// and its exit status is the line of the first check that fails.

#include "emulated_device.h"

#include GENERATED

Index threadIdx, blockIdx, blockDim = {1, 1, 1}, gridDim;
unsigned __activemask() { return 1u << threadIdx.x; }
const unsigned long long* exchange_in_warp(unsigned, unsigned long long mine) {
  static unsigned long long given[32];
  given[threadIdx.x] = mine;
  return given;
}

#define CHECK(condition) \
  if (!(condition)) return __LINE__

template <typename T>
TensorView view(T* data, unsigned stride, unsigned size) {
  return {reinterpret_cast<unsigned char*>(data), {stride}, {size}, 1};
}

int call_device_functions() {
  scene_Particle_0 particles[2] = {{}, {{1, 2, 3}, 5}}, gradients[2] = {};
  CHECK(weigh(1, {particles, nullptr, false}, 1) == 15);
  CHECK(weigh(1, scene_Store_0{particles, gradients, true}, 2) == 15);
  CHECK(gradients[1].position_0.z == 10 && gradients[1].density_0 == 6);

  State_0 state = {Matrix<float, 2, 3>{{{1, 2, 3}, {4, 5, 6}}}, {}, 7, 8};
  FixedArray<float, 2> sums;
  CHECK(turn(&state, &sums).y == 5 && sums[0] == 6 && sums[1] == 15);
  CHECK(state.a_0 == 8 && state.b_0 == 7 && state.flags_0[1]);

  float numbers[6] = {0, 1, 2, 3, 4, 5};
  Record_0 records[2] = {};
  SLANG_globalParams.bias_0 = 0.5;
  CHECK(poke(numbers, {records, 2}) == &records[1].value_0);
  CHECK(numbers[2] == 2 && numbers[5] == 30 && records[1].value_0 == 16.5 && records[1].isNew_0 &&
        !records[1].isLive_0);
  return 0;
}

int launch_kernels() {
  float x[6] = {1, 0, 2, 0, 3, 0}, y[4] = {}, dx[3] = {100, 100, 100}, dy[3] = {1, 2, 3};
  const auto launch = [&](auto kernel) {
    blockDim.x = 2;
    for (blockIdx.x = 0; blockIdx.x < 2; ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < 2; ++threadIdx.x)
        kernel(DiffTensorView_0{view(x, 8, 3), {view(dx, 4, 3)}}, {view(y, 4, 3), {view(dy, 4, 3)}}, {{0, 0, 0.5}});
    }
  };
  launch(__kernel__square);
  CHECK(y[2] == 4.5 && y[3] == 0);
  launch(__kernel__square_bwd_diff);
  CHECK(dx[2] == 109 && dy[2] == 0);
  launch(__kernel__square_fwd_diff);
  CHECK(dy[2] == 327);

  bool is_set[3] = {};
  describe(view(x, 12, 2), view(is_set, 1, 3));
  CHECK(x[3] == 12 && x[4] == 1 && !is_set[0] && is_set[1] && !is_set[2]);
  return 0;
}

int main() {
  const int line = call_device_functions();
  return line != 0 ? line : launch_kernels();
}
