#include "runtime/interpreter/races.h"

#include <fmt/core.h>

#include "analysis/cost.h"

namespace ombre::runtime::interpreter {
namespace {

/// What a path leads to, and the number of its first scalar.
struct Span {
  const ir::Type* type;
  uint64_t first = 0;
};

Span locate(const Root& root, Path path) {
  Span span{root.contents};
  for (uint32_t index : path) {
    if (span.type->is_struct()) {
      for (uint32_t field = 0; field < index; ++field) span.first += scalar_count(span.type->part(field));
    } else {
      span.first += index * scalar_count(span.type->element);
    }
    span.type = span.type->part(index);
  }
  return span;
}

/// Says of each scalar in turn whether it differs.
void compare(const ir::Type* type, const Datum& a, const Datum& b, llvm::function_ref<void(bool)> visit) {
  if (type->is_primitive()) {
    for (uint32_t lane = 0; lane < type->width(); ++lane) visit(a.lanes[lane] != b.lanes[lane]);
    return;
  }
  for (uint32_t index = 0; index < type->part_count(); ++index) {
    compare(type->part(index), a.part(index), b.part(index), visit);
  }
}

}  // namespace

void RaceDetector::read(const Root& root, Path path, const Access& now) {
  Span span = locate(root, path);
  for (uint64_t scalar = span.first, end = scalar + scalar_count(span.type); scalar < end; ++scalar) {
    History& history = histories_[&root][scalar];
    forbid(root, history.writes, "wrote", now, "reads");
    forbid(root, history.updates, "updated", now, "reads");
    if (root.home == Root::Home::Group) forbid(root, history.atomics, "updated", now, "reads");
    add(root, history.reads, now);
  }
}

void RaceDetector::write(const Root& root, Path path, const Datum& before, const Datum& after, const Access& now) {
  Span span = locate(root, path);
  compare(span.type, before, after, [&](bool changes) {
    History& history = histories_[&root][span.first++];
    forbid(root, history.atomics, "updated", now, "writes");
    forbid(root, history.updates, "updated", now, "writes");
    if (changes) {
      forbid(root, history.writes, "wrote", now, "writes");
      forbid(root, history.reads, "read", now, "writes");
    }
    // Whoever stores a value may read it back, even though others stored the same.
    history.writes = {};
    add(root, history.writes, now);
  });
}

void RaceDetector::atomic(const Root& root, Path path, const Access& now) {
  History& history = histories_[&root][locate(root, path).first];
  forbid(root, history.writes, "wrote", now, "updates");
  if (root.home == Root::Home::Group) forbid(root, history.reads, "read", now, "updates");
  add(root, history.atomics, now);
  if (auto release = releases_.find(now.group); release != releases_.end()) {
    release->second.published = release->second.fenced;
  }
}

void RaceDetector::update(const Root& root, Path path, ir::Op op, const Access& now) {
  Span span = locate(root, path);
  for (uint64_t scalar = span.first, end = scalar + scalar_count(span.type); scalar < end; ++scalar) {
    History& history = histories_[&root][scalar];
    forbid(root, history.writes, "wrote", now, "updates");
    forbid(root, history.reads, "read", now, "updates");
    if (op != history.update_op) forbid(root, history.updates, "updated in another way", now, "updates");
    history.update_op = op;
    add(root, history.updates, now);
  }
}

void RaceDetector::fence(const Access& now) { releases_[now.group].fenced = ++fences_; }

bool RaceDetector::is_concurrent(const Root& root, const Access& earlier, const Access& now) const {
  if (!earlier.source) return false;
  auto release = releases_.find(earlier.group);
  if (release != releases_.end() && earlier.fences < release->second.published) return false;
  if (earlier.group != now.group) return root.home == Root::Home::Host;
  return earlier.phase == now.phase && earlier.thread != now.thread;
}

void RaceDetector::add(const Root& root, Witnesses& witnesses, const Access& now) const {
  if (!is_concurrent(root, witnesses.other, now)) witnesses.other = witnesses.last;
  witnesses.last = now;
  witnesses.last.fences = fences_;
}

void RaceDetector::forbid(const Root& root, const Witnesses& earlier, const char* did, const Access& now,
                          const char* does) const {
  for (const Access& then : {earlier.last, earlier.other}) {
    if (!is_concurrent(root, then, now)) continue;
    const char* why = is_mapped_                ? "and elements run in no set order"
                      : then.group == now.group ? "with no barrier between"
                                                : "and groups run in no set order";
    throw RunError(fmt::format("{}: data race on '{}': {} {} here what {} {} at {}, {}",
                               now.source->location.to_string(), root.name, name_of(now), does, name_of(then), did,
                               then.source->location.to_string(), why));
  }
}

std::string RaceDetector::name_of(const Access& access) const {
  if (is_mapped_) return fmt::format("element {}", access.group);
  return fmt::format("thread {} of group {}", access.thread, access.group);
}

}  // namespace ombre::runtime::interpreter
