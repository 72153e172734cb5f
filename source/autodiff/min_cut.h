#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ombre::autodiff {

/// A flow network, cut by Dinic's algorithm.
class FlowNetwork {
 public:
  using Node = uint32_t;
  static constexpr Node source = 0;
  static constexpr Node sink = 1;
  static constexpr int64_t infinite = int64_t{1} << 60;

  Node add_node() { return node_count_++; }
  void add_edge(Node from, Node to, int64_t capacity);

  /// For each node, whether it is on the sink's side of the minimum cut that leaves that side smallest.
  std::vector<bool> sink_side();

 private:
  struct Edge {
    Node to;
    int64_t capacity;
  };

  void sort_edges_by_node();
  /// Each node's distance to the sink over edges that have room, or -1.
  std::vector<int32_t> distances_to_sink() const;
  void saturate_shortest_paths(const std::vector<int32_t>& distances);

  std::vector<Edge> edges_;  // edge i ^ 1 is the reverse of edge i
  Node node_count_ = 2;
  /// The edges that leave node `n` are listed in `leaving_` from `starts_[n]` up to `starts_[n + 1]`.
  std::vector<uint32_t> leaving_;
  std::vector<uint32_t> starts_;
};

}  // namespace ombre::autodiff
