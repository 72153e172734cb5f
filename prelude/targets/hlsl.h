uint64_t bits_of_double(double value) {
  uint low, high;
  asuint(value, low, high);
  return (uint64_t(high) << 32) | uint64_t(low);
}

double double_of_bits(uint64_t bits) { return asdouble(uint(bits), uint(bits >> 32)); }
