#include "targets/names.h"

#include <fmt/core.h>

#include <algorithm>

namespace ombre {
namespace {

constexpr size_t longest_identifier = 100;

constexpr std::string_view cpp_words = R"(
  alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield compl
  concept const const_cast consteval constexpr constinit continue decltype default delete do double dynamic_cast else
  enum errno explicit export extern false final float for friend goto if import inline int linux long main module
  mutable namespace new noexcept not not_eq nullptr offsetof operator or or_eq override private protected public
  register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std stderr
  stdin stdout struct switch template this thread_local throw true try typedef typeid typename typeof union unix
  unsigned using virtual void volatile while xor xor_eq assert ombre printf memcpy memset malloc free)";

/// CUDA's variables, and macros of the C library that nvcc includes unasked.
constexpr std::string_view cuda_words = R"(
  blockDim blockIdx gridDim threadIdx warpSize dim3 alloca isascii issubnormal math_errhandling toascii)";

constexpr std::string_view hlsl_words = R"(
  asm_fragment attributes cbuffer centroid column_major compile compile_fragment discard dword fxgroup
  globallycoherent groupshared in indices inout interface layout line lineadj linear matrix nointerpolation
  noperspective out packoffset pass payload pixelfragment point precise primitives row_major sample sampler
  sampler_state samplerCUBE shared snorm stateblock stateblock_state string tbuffer technique texture triangle
  triangleadj uniform unorm vector vertexfragment vertices BlendState Buffer ByteAddressBuffer CompileShader
  ComputeShader ConstantBuffer ConsumeStructuredBuffer AppendStructuredBuffer DepthStencilState DepthStencilView
  DomainShader GeometryShader HullShader Hullshader InputPatch LineStream OutputPatch PixelShader PointStream
  RasterizerState RenderTargetView RWBuffer RWByteAddressBuffer RWStructuredBuffer SamplerComparisonState SamplerState
  StructuredBuffer SubpassInput SubpassInputMS Technique Texture TextureBuffer TextureCube TextureCubeArray
  TriangleStream VertexShader RayDesc RayQuery
  abort abs acos all any asdouble asfloat asin asint asuint atan ceil clamp clip cos cosh countbits cross ddx
  ddx_coarse ddx_fine ddy ddy_coarse ddy_fine degrees determinant distance dot dst exp f16tof32 f32tof16 faceforward
  firstbithigh firstbitlow floor fma fmod frac frexp fwidth isfinite isinf isnan ldexp length lerp lit log mad max min
  modf mul noise normalize pow radians rcp reflect refract reversebits round rsqrt saturate select sign sin sincos
  sinh smoothstep sqrt step tan tanh transpose trunc atan2 exp2 log2 log10 asfloat16 asint16 asuint16 dim
  technique10 technique11)";

/// Each of these is a type, alone or before a shape, such as `3`, `4x4` or `16_t2`.
constexpr std::string_view type_stems = R"(
  bool char uchar short ushort int uint long ulong longlong ulonglong half float double min)";

/// Families of built-ins, and of macros that compilers define.
constexpr std::string_view reserved_prefixes = R"(
  Texture1D Texture2D Texture3D RWTexture sampler1 sampler2 sampler3 Interlocked WaveActive WaveIs WaveGet WaveRead
  WavePrefix GroupMemoryBarrier DeviceMemoryBarrier AllMemoryBarrier gl_ cuda OMBRE min10 min12 min16)";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }
bool is_alphanumeric(char c) { return is_digit(c) || is_lower(c) || is_upper(c); }

template <typename Visit>
void for_each_word(std::string_view text, Visit visit) {
  auto in_word = [](char c) { return is_alphanumeric(c) || c == '_'; };
  for (auto start = text.begin(); (start = std::find_if(start, text.end(), in_word)) != text.end();) {
    auto end = std::find_if_not(start, text.end(), in_word);
    visit(std::string_view(start, end));
    start = end;
  }
}

std::unordered_set<std::string_view> words_of(std::initializer_list<std::string_view> texts) {
  std::unordered_set<std::string_view> words;
  for (std::string_view text : texts) for_each_word(text, [&](std::string_view word) { words.insert(word); });
  return words;
}

bool is_builtin_type(std::string_view identifier) {
  static const auto stems = words_of({type_stems});
  size_t shape = std::find_if_not(identifier.begin(), identifier.end(), is_lower) - identifier.begin();
  if (!stems.contains(identifier.substr(0, shape))) return false;
  return shape == identifier.size() ||
         (is_digit(identifier[shape]) && identifier.find_first_not_of("0123456789x_t", shape) == identifier.npos);
}

/// The headers that nvcc includes unasked define hundreds of macros in capitals, such as `M_PI` and `EOF`.
bool may_be_macro(std::string_view identifier) {
  bool has_lower = std::any_of(identifier.begin(), identifier.end(), is_lower);
  return identifier.size() > 2 && (!has_lower || identifier.starts_with("M_"));
}

/// Those of them that look like another name with our suffix.
bool is_numbered_macro(std::string_view identifier) {
  return identifier == "M_PI_2" || identifier == "M_PI_4" || identifier == "M_SQRT1_2";
}

bool has_reserved_prefix(std::string_view identifier) {
  static const auto prefixes = words_of({reserved_prefixes});
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) { return identifier.starts_with(prefix); });
}

}  // namespace

std::string to_identifier(std::string_view name, std::string_view fallback) {
  std::string identifier;
  for (char c : name.substr(0, longest_identifier)) {
    if (is_alphanumeric(c)) {
      identifier += c;
    } else if (!identifier.empty() && identifier.back() != '_') {
      identifier += '_';
    }
  }
  if (identifier.ends_with('_')) identifier.pop_back();
  return identifier.empty() || is_digit(identifier.front()) ? std::string(fallback) + identifier : identifier;
}

bool is_reserved(std::string_view identifier) {
  static const auto words = words_of({cpp_words, cuda_words, hlsl_words});
  return words.contains(identifier) || is_builtin_type(identifier) || may_be_macro(identifier) ||
         identifier.ends_with("_t") || has_reserved_prefix(identifier);
}

void Names::reserve_all_in(std::string_view text) {
  for_each_word(text, [&](std::string_view word) { taken_.emplace(word); });
}

std::string Names::unique(std::string_view name, std::string_view fallback) {
  std::string stem = to_identifier(name, fallback);
  if (!name.empty()) {
    if (has_reserved_prefix(stem)) stem = "the_" + stem;
    if (!is_reserved(stem) && taken_.insert(stem).second) return stem;
    stem += '_';
  }
  unsigned& suffix = next_suffix_.try_emplace(stem, name.empty() ? 0 : 1).first->second;
  while (true) {
    std::string candidate = stem + std::to_string(suffix++);
    if (!is_numbered_macro(candidate) && taken_.insert(candidate).second) return candidate;
  }
}

std::string quote_string(std::string_view text) {
  std::string quoted = "\"";
  for (char c : text) {
    if (c == '\\' || c == '?') {
      quoted += {'\\', c};
    } else if (c == '\n') {
      quoted += "\\n";
    } else if (c < ' ' || c > '~' || c == '"') {  // in a `#line`, glslang ends the name at any quote
      quoted += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    } else {
      quoted += c;
    }
  }
  return quoted + '"';
}

}  // namespace ombre
