#include "python/diagnose.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "compiler/large_stack.h"
#include "runtime/diagnosis/diagnosis.h"

namespace ombre::python {
namespace {

using namespace runtime::diagnosis;

/// As text, since JSON has no infinity or NaN.
nlohmann::json describe_numbers(const std::vector<NamedNumber>& numbers) {
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [name, value] : numbers) list.push_back(nlohmann::json::array({name, fmt::format("{}", value)}));
  return list;
}

nlohmann::json describe_finding(const Finding& finding) {
  nlohmann::json chain = nlohmann::json::array();
  for (const auto& [function, location] : finding.chain) {
    auto [line, column] = location.file->position(location.offset);
    chain.push_back({function, location.file->path(), line, column, location.text(), location.file->line(line)});
  }
  return {{"kind", finding.kind},
          {"chain", chain},
          {"library_function", finding.library_function},
          {"op", finding.op},
          {"operands", describe_numbers(finding.operands)},
          {"results", describe_numbers(finding.results)},
          {"group", finding.group},
          {"thread", finding.thread},
          {"argument", finding.address.argument},
          {"offset", finding.address.offset}};
}

std::vector<Finding> answer(const Run& run, const nlohmann::json& question, const std::string& mask) {
  if (question.at("search") == "non_finite") return find_non_finite(run);
  Inputs inputs = {question.at("argument"), mask};
  if (question.at("search") == "cuts") return find_cuts(run, inputs);
  return find_faults(run, inputs, question.at("step"), question.at("tolerance"));
}

}  // namespace

std::string diagnose(const BuiltKernel& kernel, std::span<const runtime::Argument> arguments,
                     const std::string& question, const std::string& mask) {
  const nlohmann::json asked = nlohmann::json::parse(question);
  Run run = {.module = *kernel.module,
             .arguments = arguments,
             .launch = {asked.at("groups"), asked.at("first"), asked.at("end")},
             .options = {kernel.session->bounds(), asked.at("is_wide")},
             .outputs = asked.at("outputs")};
  nlohmann::json findings = nlohmann::json::array();
  run_on_large_stack([&] {
    for (const Finding& finding : answer(run, asked, mask)) findings.push_back(describe_finding(finding));
  });
  return findings.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace ombre::python
