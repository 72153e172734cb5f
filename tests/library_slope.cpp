// For tests/python/test_front_doors.py: prints the slope at 3 of the function `f` in a file, as the C++ library gives
// it, or the code and the line of its error.

#include <iostream>

#include "ombre/ombre.h"

int main(int count, char** arguments) {
  if (count != 2) return 2;
  try {
    float x = 3, cotangent = 1, slope = 0;
    ombre::ShaderModule::load(arguments[1]).function("f").backward(1, {x}, {cotangent}, {slope});
    std::cout << slope;
  } catch (const ombre::SourceError& error) {
    std::cout << error.messages().back().code << ' ' << error.messages().back().line;
  }
}
