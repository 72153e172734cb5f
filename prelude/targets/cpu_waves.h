// Operations across the lanes of a packet, for CPU kernels. A kernel that has wave operations runs one wave in a
// packet.

namespace ombre::cpu {

/// One value in each lane of a packet.
template <class V, int Parts>
struct Packet {
  V at[Parts];

  __attribute__((always_inline)) Lane<V> operator[](u32 lane) const { return at[lane / W][lane % W]; }
};

/// One bit for each lane.
template <int Parts>
INLINE u64 bits(const Packet<Mask, Parts>& lanes) {
  u64 result = 0;
  UNROLLED for (int part = 0; part < Parts; part++) result |= u64(bits(lanes.at[part])) << part * W;
  return result;
}

/// These all take the lanes that are on as bits, of which there is at least one.
template <class V, int Parts>
INLINE Lane<V> first_lane(const Packet<V, Parts>& values, u64 lanes) {
  return values[__builtin_ctzll(lanes)];
}

template <class V, int Parts, class F>
INLINE Lane<V> fold(const Packet<V, Parts>& values, u64 lanes, F combine) {
  Lane<V> result = first_lane(values, lanes);
  while (lanes &= lanes - 1) result = combine(result, first_lane(values, lanes));
  return result;
}

template <class V, int Parts>
INLINE Lane<V> wave_min(const Packet<V, Parts>& values, u64 lanes) {
  return fold(values, lanes, [](Lane<V> a, Lane<V> b) { return min(a, b); });
}

template <class V, int Parts>
INLINE Lane<V> wave_max(const Packet<V, Parts>& values, u64 lanes) {
  return fold(values, lanes, [](Lane<V> a, Lane<V> b) { return max(a, b); });
}

template <class V, int Parts>
INLINE bool wave_all_equal(const Packet<V, Parts>& values, u64 lanes) {
  Lane<V> first = first_lane(values, lanes);
  for (; lanes; lanes &= lanes - 1) {
    if (first_lane(values, lanes) != first) return false;
  }
  return true;
}

template <class V, int Parts>
INLINE Packet<V, Parts> wave_prefix_sum(const Packet<V, Parts>& values, u64 lanes) {
  Packet<V, Parts> result = {};
  for (Lane<V> sum = 0; lanes; lanes &= lanes - 1) {
    u32 lane = __builtin_ctzll(lanes);
    result.at[lane / W][lane % W] = sum;
    sum += values[lane];
  }
  return result;
}

/// A lane that is off or does not exist gives zero.
template <class V, int Parts>
INLINE Lane<V> wave_read(const Packet<V, Parts>& values, u64 lanes, u32 source) {
  return source < Parts * W && (lanes >> source & 1) ? values[source] : 0;
}

template <class V, int Parts>
INLINE V wave_read(const Packet<V, Parts>& values, u64 lanes, vu32 sources) {
  V result;
  EACH_LANE(lane) result[lane] = wave_read(values, lanes, sources[lane]);
  return result;
}

}  // namespace ombre::cpu
