// What the searches ask of a trace.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/diagnosis/diagnosis.h"

namespace ombre::runtime::diagnosis {

using interpreter::Node;
using interpreter::NodeId;
using interpreter::Site;
using interpreter::Trace;

void run_traced(const Run& run, Trace& trace);

/// Where each followed scalar of the outputs lies, and its node.
std::vector<std::pair<HostAddress, NodeId>> traced_outputs(const Run& run, const Trace& trace);

/// The true slope of `node` in an operand. Bits have no slope, but count as having one of 1, so that a value can be
/// followed through them.
double slope_in(const Node& node, size_t operand);

/// Why autodiff drops the derivative at `node` whatever its slope: "detach" or "no_diff". Else empty.
std::string_view reason_for_drop(const Node& node);

bool casts_bits(const Node& node);

/// Its backward rule, its forward rule or its substitute, if that is the user's or the function is; else null.
const ir::Function* users_rule_of(const ir::Function& function);
/// The innermost frame, from `frame` outwards, whose function has a rule of the user's; or zero.
uint32_t frame_under_rule(const Trace& trace, uint32_t frame);

/// The name that the source gives it, which passes add to.
std::string source_name(const ir::Function& function);
/// Likewise of a value in `function`, such as "ray.origin" for a part of a struct. Empty if the source has no name for
/// it.
std::string source_name(const ir::Value& value, const ir::Function& function);
Finding finding_at(const Trace& trace, Site site, std::string_view kind);
Finding finding_at(const Trace& trace, const Node& node, std::string_view kind);
/// Keeps one finding of a kind for each place, and few enough to read.
void add_if_new(std::vector<Finding>& findings, Finding finding);

}  // namespace ombre::runtime::diagnosis
