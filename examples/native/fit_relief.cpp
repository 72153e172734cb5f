// Finds the heights of a relief from one picture of it, by gradient descent through relief.slang.
// Usage: fit_relief OUTPUT.bmp [SIZE [STEPS]]

#include <ombre/ombre.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

namespace {

using Floats = std::vector<float>;

class Adam {
 public:
  explicit Adam(size_t count) : means_(count), squares_(count) {}

  void step(Floats& parameters, const Floats& gradient, float rate) {
    ++steps_;
    rate *= std::sqrt(1 - std::pow(0.999F, steps_)) / (1 - std::pow(0.97F, steps_));
    for (size_t at = 0; at < parameters.size(); ++at) {
      means_[at] += 0.03F * (gradient[at] - means_[at]);
      squares_[at] += 0.001F * (gradient[at] * gradient[at] - squares_[at]);
      parameters[at] -= rate * means_[at] / (std::sqrt(squares_[at]) + 0.05F);
    }
  }

 private:
  Floats means_;
  Floats squares_;
  float steps_ = 0;
};

std::vector<std::array<int32_t, 2>> pixels_of(int size) {
  std::vector<std::array<int32_t, 2>> pixels;
  for (int at = 0; at < size * size; ++at) pixels.push_back({at % size, at / size});
  return pixels;
}

void show_progress(int step, int steps, double decibels) {
  constexpr int width = 40;
  int done = width * step / steps;
  if (done == width * (step - 1) / steps) return;
  std::fprintf(stderr, "\rfitting [%-*s] %d/%d, %.1f dB%s", width, std::string(done, '#').c_str(), step, steps,
               decibels, step == steps ? "\n" : "");
}

/// From black at the lowest to white at the highest.
Floats in_greys(const Floats& heights, int size) {
  auto [lowest, highest] = std::minmax_element(heights.begin(), heights.end());
  Floats colors;
  for (auto [x, y] : pixels_of(size)) {
    colors.insert(colors.end(), 3, (heights[y * (size + 1) + x] - *lowest) / (*highest - *lowest + 1e-9F));
  }
  return colors;
}

/// Writes square panels side by side, as a bitmap of 32 bits a pixel.
void save_picture(const std::string& path, const std::vector<Floats>& panels, uint32_t size) {
  constexpr uint32_t header_bytes = 54, info_bytes = 40, one_plane_of_32_bits = 1 | 32 << 16;
  uint32_t width = size * panels.size();
  std::vector<uint32_t> words = {header_bytes + 4 * width * size, 0, header_bytes, info_bytes, width, size};
  words.insert(words.end(), {one_plane_of_32_bits, 0, 0, 0, 0, 0, 0});
  auto level = [](float value) { return static_cast<uint32_t>(std::lround(255 * std::clamp(value, 0.0F, 1.0F))); };
  for (size_t y = size; y-- > 0;) {
    for (size_t x = 0; x < width; ++x) {
      const float* color = &panels[x / size][3 * (y * size + x % size)];
      words.push_back(level(color[0]) << 16 | level(color[1]) << 8 | level(color[2]));
    }
  }
  std::ofstream file(path, std::ios::binary);
  file.write("BM", 2).write(reinterpret_cast<const char*>(words.data()), 4 * words.size()).flush();
  if (!file) throw std::runtime_error("cannot write " + path);
}

void fit(const std::string& output, const int size, int steps) {
  ombre::ShaderModule module = ombre::ShaderModule::load(SHADER_FOLDER "/relief.slang");
  ombre::ShaderFunction shade = module.function("shade");

  const auto corners = pixels_of(size + 1), pixels = pixels_of(size);
  Floats truth(corners.size()), photograph(3 * pixels.size());
  module.function("rosette").call(corners.size(), {corners, size}, {truth});
  shade.call(pixels.size(), {pixels, size, truth}, {photograph});

  Floats heights(truth.size()), d_heights(truth.size()), render(photograph.size()), error(photograph.size());
  Adam adam(heights.size());
  double decibels = 0;
  for (int step = 1; step <= steps; ++step) {
    shade.call(pixels.size(), {pixels, size, heights}, {render});
    double squares = 1e-10;
    for (size_t at = 0; at < error.size(); ++at) {
      error[at] = render[at] - photograph[at];
      squares += error[at] * error[at];
    }
    shade.backward(pixels.size(), {pixels, size, heights}, {error}, {{}, {}, d_heights});
    adam.step(heights, d_heights, 1.0F);
    decibels = -10 * std::log10(squares / error.size());
    show_progress(step, steps, decibels);
  }
  save_picture(output, {photograph, render, in_greys(truth, size), in_greys(heights, size)}, size);
  std::printf("%s shows the picture, its fit, the true heights and those found\n", output.c_str());
  std::printf("PSNR %.1f dB\n", decibels);
}

}  // namespace

int main(int count, char** arguments) {
  int size = count > 2 ? std::atoi(arguments[2]) : 256;
  int steps = count > 3 ? std::atoi(arguments[3]) : 1000;
  if (count < 2 || count > 4 || size < 1 || size > 4096 || steps < 1 || steps > 1000000) {
    std::fputs("usage: fit_relief OUTPUT.bmp [SIZE up to 4096 [STEPS up to 1000000]]\n", stderr);
    return 2;
  }
  try {
    fit(arguments[1], size, steps);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
