#include "autodiff/min_cut.h"

#include <algorithm>
#include <numeric>

namespace ombre::autodiff {

void FlowNetwork::add_edge(Node from, Node to, int64_t capacity) {
  edges_.push_back({to, capacity});
  edges_.push_back({from, 0});
}

void FlowNetwork::sort_edges_by_node() {
  // As many edges leave a node as enter it.
  starts_.assign(node_count_ + 1, 0);
  for (const Edge& edge : edges_) ++starts_[edge.to];
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  leaving_.resize(edges_.size());
  for (uint32_t edge = edges_.size(); edge-- > 0;) leaving_[--starts_[edges_[edge ^ 1].to]] = edge;
}

std::vector<int32_t> FlowNetwork::distances_to_sink() const {
  std::vector<int32_t> distances(node_count_, -1);
  distances[sink] = 0;
  std::vector<Node> queue{sink};
  for (size_t next = 0; next < queue.size(); ++next) {
    for (uint32_t place = starts_[queue[next]]; place < starts_[queue[next] + 1]; ++place) {
      uint32_t edge = leaving_[place];
      Node from = edges_[edge].to;
      if (distances[from] >= 0 || edges_[edge ^ 1].capacity == 0) continue;
      distances[from] = distances[queue[next]] + 1;
      queue.push_back(from);
    }
  }
  return distances;
}

// A depth-first search with its own stack, since a path is as long as a chain of instructions.
void FlowNetwork::saturate_shortest_paths(const std::vector<int32_t>& distances) {
  std::vector<uint32_t> untried = starts_;
  std::vector<uint32_t> path;
  auto tip = [&] { return path.empty() ? source : edges_[path.back()].to; };
  while (true) {
    Node node = tip();
    if (node == sink) {
      auto narrowest = std::min_element(
          path.begin(), path.end(), [&](uint32_t a, uint32_t b) { return edges_[a].capacity < edges_[b].capacity; });
      int64_t flow = edges_[*narrowest].capacity;
      for (uint32_t edge : path) {
        edges_[edge].capacity -= flow;
        edges_[edge ^ 1].capacity += flow;
      }
      path.erase(narrowest, path.end());
    } else if (untried[node] < starts_[node + 1]) {
      uint32_t edge = leaving_[untried[node]];
      if (edges_[edge].capacity > 0 && distances[edges_[edge].to] == distances[node] - 1) {
        path.push_back(edge);
      } else {
        ++untried[node];
      }
    } else {
      if (path.empty()) return;
      path.pop_back();
      ++untried[tip()];
    }
  }
}

std::vector<bool> FlowNetwork::sink_side() {
  sort_edges_by_node();
  std::vector<int32_t> distances;
  while ((distances = distances_to_sink())[source] >= 0) saturate_shortest_paths(distances);
  std::vector<bool> side;
  side.reserve(distances.size());
  for (int32_t distance : distances) side.push_back(distance >= 0);
  return side;
}

}  // namespace ombre::autodiff
