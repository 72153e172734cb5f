#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/diagnostics.h"
#include "base/half.h"

namespace ombre::ir {
namespace {

uint32_t bit_width(ScalarKind kind) { return 8 * byte_size(kind); }
uint64_t all_ones(ScalarKind kind) { return UINT64_MAX >> (64 - bit_width(kind)); }

[[noreturn]] void throw_mismatch(Op op) {
  throw InternalError("cannot evaluate '" + std::string(info(op).name) + "' on these operands");
}

template <typename Number>
bool compare_numbers(Op op, Number a, Number b) {
  switch (op) {
    case Op::Eq: return a == b;
    case Op::Ne: return a != b;
    case Op::Lt: return a < b;
    case Op::Le: return a <= b;
    case Op::Gt: return a > b;
    case Op::Ge: return a >= b;
    default: throw_mismatch(op);
  }
}

bool compare(Op op, Scalar a, Scalar b) {
  if (is_float(a.kind)) return compare_numbers(op, a.real, b.real);
  if (is_signed(a.kind)) return compare_numbers(op, a.integer, b.integer);
  return compare_numbers<uint64_t>(op, a.integer, b.integer);
}

/// `std::hypot` divides by the largest, so it misses whole results such as that of 2, 3 and 6.
double root_of_squares(double a, double b, double c) {
  double size = std::fmax(std::fabs(a), std::fmax(std::fabs(b), std::fabs(c)));
  double scale = size > 0x1p500 ? 0x1p-520 : size < 0x1p-480 ? 0x1p600 : 1;
  auto square = [&](double x) { return (x * scale) * (x * scale); };
  return std::sqrt(square(a) + square(b) + square(c)) / scale;
}

double real_op(Op op, double a, double b) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::StrongMul: return a == 0 || b == 0 ? 0 : a * b;
    case Op::StrongDiv: return a == 0 || std::isinf(b) ? 0 : a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::Neg: return -a;
    case Op::Abs: return std::fabs(a);
    case Op::Min: return std::fmin(a, b);
    case Op::Max: return std::fmax(a, b);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Rsqrt: return 1 / std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Pow: return std::pow(a, b);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Tanh: return std::tanh(a);
    default: throw_mismatch(op);
  }
}

uint64_t quotient(Scalar a, Scalar b) {
  if (b.integer == 0) return 0;
  if (!is_signed(a.kind)) return static_cast<uint64_t>(a.integer) / static_cast<uint64_t>(b.integer);
  // The least integer over -1 would trap.
  return b.integer == -1 ? -static_cast<uint64_t>(a.integer) : a.integer / b.integer;
}

uint64_t reverse_bits(uint64_t bits, uint32_t width) {
  uint64_t reversed = 0;
  for (uint32_t position = 0; position < width; ++position) reversed = reversed << 1 | (bits >> position & 1);
  return reversed;
}

uint64_t integer_op(Op op, Scalar first, Scalar second) {
  ScalarKind kind = first.kind;
  uint64_t a = first.integer;
  uint64_t b = second.integer;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return quotient(first, second);
    case Op::Rem: return b == 0 ? 0 : a - quotient(first, second) * b;
    case Op::Neg: return -a;
    case Op::Abs: return is_signed(kind) && first.integer < 0 ? -a : a;
    case Op::Min: return compare(Op::Lt, first, second) ? a : b;
    case Op::Max: return compare(Op::Gt, first, second) ? a : b;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return kind == ScalarKind::Bool ? a == 0 : ~a;
    case Op::Shl: return a << b % bit_width(kind);
    case Op::Shr: return is_signed(kind) ? first.integer >> b % bit_width(kind) : a >> b % bit_width(kind);
    case Op::CountBits: return std::popcount(a & all_ones(kind));
    case Op::ReverseBits: return reverse_bits(a, bit_width(kind));
    case Op::HighestBit: return 63 - std::countl_zero(a & all_ones(kind));
    case Op::LowestBit: return a == 0 ? -1 : std::countr_zero(a);
    default: throw_mismatch(op);
  }
}

int64_t saturate(double value, ScalarKind to) {
  if (std::isnan(value)) return 0;
  uint64_t greatest = is_signed(to) ? all_ones(to) >> 1 : all_ones(to);
  if (value >= static_cast<double>(greatest)) return greatest;
  if (!is_signed(to)) return static_cast<uint64_t>(std::max(value, 0.0));
  return static_cast<int64_t>(std::max(value, -static_cast<double>(greatest) - 1));
}

template <typename Real>
Real integer_as(Scalar from) {
  return is_signed(from.kind) ? static_cast<Real>(from.integer)
                              : static_cast<Real>(static_cast<uint64_t>(from.integer));
}

Scalar convert(Scalar from, ScalarKind to, Precision precision) {
  if (is_float(from.kind)) {
    if (is_float(to)) return make_real(to, from.real, precision);
    return make_integer(to, to == ScalarKind::Bool ? from.real != 0 : saturate(from.real, to));
  }
  if (!is_float(to)) return make_integer(to, from.integer);
  // By way of float64, a 64-bit integer would be rounded twice.
  bool is_single = to == ScalarKind::F32 && precision == Precision::Declared;
  return make_real(to, is_single ? integer_as<float>(from) : integer_as<double>(from), precision);
}

uint64_t to_bits(Scalar scalar) {
  switch (scalar.kind) {
    case ScalarKind::F16: return double_to_half(scalar.real);
    case ScalarKind::F32: return std::bit_cast<uint32_t>(static_cast<float>(scalar.real));
    case ScalarKind::F64: return std::bit_cast<uint64_t>(scalar.real);
    default: return scalar.integer;
  }
}

Scalar from_bits(ScalarKind kind, uint64_t bits) {
  switch (kind) {
    case ScalarKind::F16: return make_real(kind, half_to_double(bits), Precision::Float64);
    case ScalarKind::F32: return make_real(kind, std::bit_cast<float>(static_cast<uint32_t>(bits)));
    case ScalarKind::F64: return make_real(kind, std::bit_cast<double>(bits));
    default: return make_integer(kind, bits);
  }
}

}  // namespace

Scalar make_integer(ScalarKind kind, int64_t value) {
  Scalar scalar;
  scalar.kind = kind;
  uint32_t spare_bits = 64 - bit_width(kind);
  if (kind == ScalarKind::Bool) {
    scalar.integer = value != 0;
  } else if (is_signed(kind)) {
    scalar.integer = value << spare_bits >> spare_bits;
  } else {
    scalar.integer = value & all_ones(kind);
  }
  return scalar;
}

Scalar make_real(ScalarKind kind, double value, Precision precision) {
  Scalar scalar;
  scalar.kind = kind;
  if (precision == Precision::Float64 || kind == ScalarKind::F64) {
    scalar.real = value;
  } else {
    scalar.real = kind == ScalarKind::F32 ? static_cast<float>(value) : half_to_double(double_to_half(value));
  }
  return scalar;
}

Scalar to_scalar(const Constant& constant) {
  ScalarKind kind = constant.type()->scalar;
  return is_float(kind) ? make_real(kind, constant.as_real()) : make_integer(kind, constant.as_integer());
}

Constant* to_constant(Module& module, Scalar scalar) {
  const Type* type = module.types.scalar(scalar.kind);
  return is_float(scalar.kind) ? module.real(type, scalar.real) : module.integer(type, scalar.integer);
}

Scalar evaluate(Op op, ScalarKind result, ArrayRef<Scalar> operands, Precision precision) {
  Scalar a = operands.front();
  Scalar b = operands.back();
  switch (op) {
    case Op::Select: return a.integer ? operands[1] : b;
    case Op::Convert: return convert(a, result, precision);
    case Op::Bitcast: return from_bits(result, to_bits(a));
    case Op::PackHalf: return make_integer(result, double_to_half(a.real));
    case Op::UnpackHalf: return make_real(result, half_to_double(a.integer));
    case Op::Fma: return make_real(result, std::fma(a.real, operands[1].real, b.real), precision);
    case Op::Hypot: return make_real(result, root_of_squares(a.real, operands[1].real, b.real), precision);
    case Op::Eq:
    case Op::Ne:
    case Op::Lt:
    case Op::Le:
    case Op::Gt:
    case Op::Ge: return make_integer(result, compare(op, a, b));
    default:
      if (is_float(result)) return make_real(result, real_op(op, a.real, b.real), precision);
      return make_integer(result, integer_op(op, a, b));
  }
}

}  // namespace ombre::ir
