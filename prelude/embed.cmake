# Writes OUTPUT, a C++ file that holds every shader and header under ROOT as a string.
file(GLOB_RECURSE names RELATIVE "${ROOT}" "${ROOT}/*.slang" "${ROOT}/*.h" "${ROOT}/*.hlsl")
set(rows "")
foreach(name IN LISTS names)
  file(READ "${ROOT}/${name}" text)
  string(APPEND rows "      {\"${name}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"base/embedded.h\"

using namespace std::string_view_literals;

const std::map<std::string_view, std::string_view>& ombre::embedded_files() {
  static const std::map<std::string_view, std::string_view> files = {
${rows}  };
  return files;
}
")
