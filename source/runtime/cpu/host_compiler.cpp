#include "runtime/cpu/host_compiler.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

#include "runtime/cache/disk_cache.h"
#include "runtime/cache/files.h"
#include "runtime/environment.h"
#include "runtime/program.h"

extern char** environ;

namespace ombre::runtime {

namespace fs = std::filesystem;

namespace {

constexpr size_t longest_quoted_log = 4000;
constexpr uint64_t bytes_for_a_build = 16 << 20;

bool is_program(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
}

/// In the order of the path. Never looks in the current folder.
std::vector<fs::path> programs_named(const fs::path& name) {
  std::vector<fs::path> programs;
  std::string folders = environment_variable("PATH").value_or("/usr/bin:/bin");
  for (size_t start = 0, end = 0; start < folders.size(); start = end + 1) {
    end = std::min(folders.find(':', start), folders.size());
    fs::path candidate = fs::path(folders.substr(start, end - start)) / name;
    if (candidate.is_absolute() && is_program(candidate)) programs.push_back(candidate);
  }
  return programs;
}

/// Empty if there is none.
fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_program(name) ? name : "";
  std::vector<fs::path> programs = programs_named(name);
  return programs.empty() ? "" : programs.front();
}

std::string program_identity(const fs::path& program) {
  struct stat status {};
  stat(program.c_str(), &status);
  std::error_code ignored;
  return fmt::format("{} {} {}\n", fs::canonical(program, ignored).string(), status.st_size, status.st_mtime);
}

fs::path find_compiler() {
  if (std::optional<std::string> chosen = environment_variable("OMBRE_CXX")) {
    fs::path compiler = find_program(*chosen);
    if (compiler.empty()) throw RunError(fmt::format("OMBRE_CXX is '{}', but there is no such program", *chosen));
    return compiler;
  }
  for (const char* name : {"clang++", "g++", "c++"}) {
    if (fs::path compiler = find_program(name); !compiler.empty()) return compiler;
  }
  throw RunError(
      "the 'cpu' device needs a C++ compiler, and there is no clang++, g++ or c++ on the path. Install one "
      "(on Debian or Ubuntu: sudo apt install clang), name one in OMBRE_CXX, or use device=\"interpreter\"");
}

/// The model and its instruction sets.
std::string processor_identity() {
#if defined(__x86_64__)
  std::string text;
  // The maker, the model, extensions, and the registers that can be saved.
  for (auto [leaf, part] : {std::pair(0U, 0U), {1, 0}, {7, 0}, {7, 1}, {13, 0}, {0x80000001, 0}}) {
    unsigned a = 0, b = 0, c = 0, d = 0;
    __get_cpuid_count(leaf, part, &a, &b, &c, &d);
    // Leaf 1 has the number of the current core in `b`.
    text += fmt::format("{:x} {:x} {:x} {:x} ", a, leaf == 1 ? 0 : b, c, d);
  }
  return text;
#elif defined(__linux__)
  return fmt::format("{:x} {:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#else
  return {};
#endif
}

fs::path make_scratch_directory() {
  for (const fs::path& parent : scratch_directories()) {
    std::string path = fs::absolute(parent) / "ombre-XXXXXX";
    std::error_code error;
    if (fs::space(parent, error).available >= bytes_for_a_build && mkdtemp(path.data())) return path;
  }
  throw RunError("there is no folder in which to build a kernel; set TMPDIR to one that has room");
}

/// The child's log and temporary files go in `directory`. Returns an error number, or zero.
int spawn(pid_t& child, std::vector<std::string> words, const fs::path& directory) {
  fs::path log = directory / "log";
  std::string temporary = "TMPDIR=" + directory.string();
  std::vector<char*> variables = {temporary.data()};
  for (char** each = environ; *each; ++each) {
    if (!std::string_view(*each).starts_with("TMPDIR=")) variables.push_back(*each);
  }
  variables.push_back(nullptr);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  int error = posix_spawn(&child, arguments.front(), &actions, nullptr, arguments.data(), variables.data());
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

uint32_t host_vector_width() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512dq")) return 16;
  if (__builtin_cpu_supports("avx2")) return 8;
#endif
  return 4;
}

std::vector<fs::path> scratch_directories() {
  std::vector<fs::path> directories = {environment_variable("TMPDIR").value_or("/tmp")};
  if (fs::path cache = cache_directory(); !cache.empty()) directories.push_back(cache);
  directories.emplace_back("/dev/shm");
  return directories;
}

CompileCommand CompileCommand::for_host() {
  // The kernel is vector code already, and contraction is the only liberty taken with floats.
  CompileCommand command{find_compiler(),
                         {"-std=c++17", "-O2", "-fwrapv", "-fno-strict-aliasing", "-fno-math-errno",
                          "-ffp-contract=fast", "-fno-unroll-loops", "-fno-tree-vectorize", "-fno-tree-slp-vectorize",
                          "-fno-stack-protector", "-w", "-pipe", "-fPIC", "-shared", "-nostdlib"}};
#if defined(__x86_64__)
  command.flags.insert(command.flags.end(), {"-march=native", "-mprefer-vector-width=512"});
#endif
  return command;
}

void CompileCommand::keep_instruction_order() {
  if (!compiler.filename().string().starts_with("clang")) return;
  flags.insert(flags.end(), {"-mllvm", "-enable-misched=0", "-mllvm", "-pre-RA-sched=source"});
}

std::string CompileCommand::identity() const {
  std::string programs = program_identity(compiler);
  // A wrapper such as ccache runs the next program of its own name.
  for (const fs::path& each : programs_named(compiler.filename())) programs += program_identity(each);
  return fmt::format("{}\n{}{}\n{}\n", compiler.string(), programs, fmt::join(flags, " "), processor_identity());
}

Compilation::Compilation(const CompileCommand& command, const std::string& source)
    : compiler_(command.compiler), directory_(make_scratch_directory()), owner_(getpid()) {
  std::optional<fs::path> input = write_new_file(directory_, source);
  int error = errno;
  if (input) {
    std::vector<std::string> words = {compiler_};
    words.insert(words.end(), command.flags.begin(), command.flags.end());
    words.insert(words.end(), {"-x", "c++", *input, "-o", directory_ / "kernel.so", "-lm", "-lc"});
    error = spawn(child_, std::move(words), directory_);
    if (error == 0) return;
  }
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
  throw RunError(
      fmt::format("cannot start {} in {}: {}", compiler_.string(), directory_.string(), std::strerror(error)));
}

Compilation::~Compilation() {
  if (!is_ours()) return;
  if (child_ != 0 && waitpid(child_, nullptr, WNOHANG) == 0) {
    kill(child_, SIGTERM);
    wait();
  }
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

bool Compilation::is_ours() const { return owner_ == getpid(); }

/// If the host program reaps children itself, the status is lost, and the output alone tells.
bool Compilation::wait() {
  int status = 0;
  while (waitpid(child_, &status, 0) < 0 && errno == EINTR) {
  }
  child_ = 0;
  return status == 0;
}

std::string Compilation::finish() {
  std::string library = wait() ? read_file(directory_ / "kernel.so") : "";
  if (!library.empty()) return library;
  throw RunError(fmt::format("{} failed to build a kernel, which needs clang 14 or g++ 11 or later:\n{}",
                             compiler_.string(), read_file(directory_ / "log").substr(0, longest_quoted_log)));
}

}  // namespace ombre::runtime
