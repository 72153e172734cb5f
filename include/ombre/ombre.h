// Ombre for C++ hosts: compiles Slang for a GPU, and runs functions and their gradients on the CPU. Needs C++17.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#define OMBRE_API __attribute__((visibility("default")))

namespace ombre {

namespace library {
class Kernels;
class Source;
}  // namespace library

/// An error or a warning about a place in the source.
struct Message {
  bool is_error = false;
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;
  /// Names the kind of fault, such as "lost-derivative".
  std::string code;
  /// As ombrec prints it: with the source line, the notes and the fix.
  std::string text;
};

/// The shader is wrong, or uses something that ombre does not support.
///
/// Arguments that do not fit throw `std::invalid_argument`, and a run that fails throws `std::runtime_error`.
class OMBRE_API SourceError : public std::runtime_error {
 public:
  SourceError(const std::string& text, std::vector<Message> messages)
      : std::runtime_error(text), messages_(std::move(messages)) {}
  const std::vector<Message>& messages() const { return messages_; }

 private:
  std::vector<Message> messages_;
};

/// The caller's memory, in C layout: a `float3` is 12 bytes, and a `bool` is four.
class View {
 public:
  /// What the items are, where their type tells. A view of structs fits any parameter of the right size.
  enum class Kind : uint8_t { Unknown, Integer, Real };

  /// Leaves out a gradient or a cotangent.
  View() = default;

  /// Ombre never writes through a pointer to const.
  template <class Item>
  View(Item* items, size_t count)
      : data_(items), bytes_(count * sizeof(Item)), item_bytes_(sizeof(Item)), is_writable_(!std::is_const_v<Item>) {
    static_assert(std::is_trivially_copyable_v<Item>, "a view holds plain data");
    kind_ = std::is_floating_point_v<Item> ? Kind::Real : std::is_integral_v<Item> ? Kind::Integer : Kind::Unknown;
  }

  /// A vector, an array, a span or the like.
  template <class Range, class = decltype(std::data(std::declval<Range&>()) + std::size(std::declval<Range&>()))>
  View(Range& range) : View(std::data(range), std::size(range)) {}

  /// One number.
  template <class Number, std::enable_if_t<std::is_arithmetic_v<Number>, bool> = true>
  View(Number& number) : View(&number, 1) {}

  const void* data() const { return data_; }
  size_t bytes() const { return bytes_; }
  size_t item_bytes() const { return item_bytes_; }
  Kind kind() const { return kind_; }
  bool is_writable() const { return is_writable_; }
  bool is_left_out() const { return item_bytes_ == 0; }

 private:
  const void* data_ = nullptr;
  size_t bytes_ = 0;
  size_t item_bytes_ = 0;
  Kind kind_ = Kind::Unknown;
  bool is_writable_ = false;
};

/// A shader function that runs on the CPU, once for each of `count` elements. Several threads may use it at once.
///
/// The inputs are the `in` and `inout` parameters, then the globals that the function uses. The outputs are the return
/// value, then the `out` and `inout` parameters. A struct is one view for each field. An input holds `count` items, or
/// one that all elements share; a buffer is passed whole.
class OMBRE_API ShaderFunction {
 public:
  void call(size_t count, const std::vector<View>& inputs, const std::vector<View>& outputs) const;

  /// Takes a cotangent for each output, and overwrites the gradient of each input. That of a shared input or of a
  /// buffer is summed over the elements. Pass `{}` for a cotangent that is zero, and for a gradient that is not wanted.
  void backward(size_t count, const std::vector<View>& inputs, const std::vector<View>& cotangents,
                const std::vector<View>& gradients) const;

 private:
  friend class ShaderModule;
  explicit ShaderFunction(std::shared_ptr<library::Kernels> kernels) : kernels_(std::move(kernels)) {}
  std::shared_ptr<library::Kernels> kernels_;
};

struct ModuleOptions {
  std::map<std::string, std::string> defines;
  std::vector<std::string> include_dirs;
  /// Whether buffers store matrices by columns.
  bool is_column_major = false;
};

struct EmittedCode {
  /// Source text, or the bytes of a SPIR-V module.
  std::string code;
  /// The bindings and layouts, as the JSON of `ombrec -reflection-json`.
  std::string reflection;
};

/// A checked shader file. Copies share it, and several threads may use it at once.
class OMBRE_API ShaderModule {
 public:
  static ShaderModule load(const std::string& path, const ModuleOptions& options = {});
  /// Imports are looked for in the current folder, then in `include_dirs`.
  static ShaderModule compile(const std::string& source, const ModuleOptions& options = {});

  std::vector<Message> warnings() const;

  /// Compiles an entry point as ombrec does. `target` is "spirv", "hlsl" or "cuda", and `mode` is "primal", "forward"
  /// or "backward".
  EmittedCode emit(const std::string& entry_point, const std::string& target, const std::string& mode = "primal") const;

  /// The function that `name` gives, such as "shade", "Light.falloff" or "norm<float, 3>". Keep it: it holds the
  /// kernels that its calls have compiled.
  ShaderFunction function(const std::string& name) const;

 private:
  explicit ShaderModule(std::shared_ptr<library::Source> source) : source_(std::move(source)) {}
  std::shared_ptr<library::Source> source_;
};

}  // namespace ombre
