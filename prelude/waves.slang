// Operations across the active lanes of a wave. The IR has sums, minima, maxima, ballots and reads of another lane;
// the rest is built from those.

typealias WaveMask = uint;

__intrinsic_op(wave_lane_index) uint WaveGetLaneIndex();
__intrinsic_op(wave_lane_count) uint WaveGetLaneCount();
__intrinsic_op(wave_is_first_lane) bool WaveIsFirstLane();
__intrinsic_op(wave_ballot) uint4 WaveActiveBallot(bool condition);
__intrinsic_op(group_thread_id) uint3 __groupThreadId();
__intrinsic_op(group_size) int3 WorkgroupSize();

uint WaveGetNumWaves()
{
    uint3 size = uint3(WorkgroupSize());
    return (size.x * size.y * size.z + WaveGetLaneCount() - 1u) / WaveGetLaneCount();
}

uint WaveGetWaveIndex()
{
    uint3 size = uint3(WorkgroupSize());
    uint3 id = __groupThreadId();
    return ((id.z * size.y + id.y) * size.x + id.x) / WaveGetLaneCount();
}

// A set of lanes is 128 bits.
uint4 __lanesBelow(uint lane)
{
    int4 counts = clamp(int(lane) - int4(0, 32, 64, 96), 0, 32);
    return select(counts == 32, uint4(~0u), (uint4(1u) << uint4(counts)) - 1u);
}

uint4 __lanesOf(WaveMask mask) { return uint4(mask, 0u, 0u, 0u); }
bool __hasLane(uint4 lanes, uint lane) { return ((lanes[(lane >> 5u) & 3u] >> (lane & 31u)) & 1u) != 0u; }
uint __countLanes(uint4 lanes) { return __sum(countbits(lanes)); }

uint __firstLane(uint4 lanes)
{
    uint4 first = firstbitlow(lanes) | uint4(0u, 32u, 64u, 96u);
    return min(min(first.x, first.y), min(first.z, first.w));
}

uint4 WaveGetLaneLtMask() { return __lanesBelow(WaveGetLaneIndex()); }
uint4 WaveGetLaneLeMask() { return __lanesBelow(WaveGetLaneIndex() + 1u); }
uint4 WaveGetLaneEqMask() { return WaveGetLaneLeMask() & ~WaveGetLaneLtMask(); }
uint4 WaveGetLaneGeMask() { return __lanesBelow(WaveGetLaneCount()) & ~WaveGetLaneLtMask(); }
uint4 WaveGetLaneGtMask() { return __lanesBelow(WaveGetLaneCount()) & ~WaveGetLaneLeMask(); }

uint4 WaveGetActiveMulti() { return WaveActiveBallot(true); }
uint4 WaveGetConvergedMulti() { return WaveActiveBallot(true); }
WaveMask WaveGetActiveMask() { return WaveActiveBallot(true).x; }
WaveMask WaveGetConvergedMask() { return WaveActiveBallot(true).x; }

bool WaveActiveAnyTrue(bool condition) { return any(WaveActiveBallot(condition)); }
bool WaveActiveAllTrue(bool condition) { return !WaveActiveAnyTrue(!condition); }
uint WaveActiveCountBits(bool condition) { return __countLanes(WaveActiveBallot(condition)); }
uint WavePrefixCountBits(bool condition) { return __countLanes(WaveActiveBallot(condition) & WaveGetLaneLtMask()); }
bool WaveActiveAllEqual<T : __Elements>(T x) { return WaveActiveAllTrue(__all(x == WaveReadLaneFirst(x))); }

uint WaveMultiPrefixCountBits(bool condition, uint4 lanes)
{
    return __countLanes(WaveActiveBallot(condition) & lanes & WaveGetLaneLtMask());
}

uint4 WaveMatch<T : __Elements>(T x)
{
    uint4 active = WaveActiveBallot(true);
    uint4 equal = WaveGetLaneEqMask();
    for (uint lane = 0u; lane < WaveGetLaneCount(); lane++)
    {
        if (__hasLane(active, lane) && __all(WaveReadLaneAt(x, lane) == x)) equal[lane >> 5u] |= 1u << (lane & 31u);
    }
    return equal;
}

WaveMask WaveMaskBallot(WaveMask mask, bool condition) { return WaveActiveBallot(condition).x & mask; }
bool WaveMaskAnyTrue(WaveMask mask, bool condition) { return WaveMaskBallot(mask, condition) != 0u; }
bool WaveMaskAllTrue(WaveMask mask, bool condition) { return WaveMaskBallot(mask, !condition) == 0u; }
uint WaveMaskCountBits(WaveMask mask, bool condition) { return countbits(WaveMaskBallot(mask, condition)); }
bool WaveMaskIsFirstLane(WaveMask mask) { return WaveGetLaneIndex() == firstbitlow(WaveMaskBallot(mask, true)); }
WaveMask WaveMaskMatch<T : __Elements>(WaveMask mask, T x) { return WaveMatch(x).x & mask; }

uint WaveMaskPrefixCountBits(WaveMask mask, bool condition)
{
    return WaveMultiPrefixCountBits(condition, __lanesOf(mask));
}

bool WaveMaskAllEqual<T : __Elements>(WaveMask mask, T x)
{
    return WaveMaskAllTrue(mask, __all(x == WaveMaskReadLaneFirst(mask, x)));
}

// A quad is four lanes in a row.
uint4 __quadLanes() { return __lanesBelow((WaveGetLaneIndex() | 3u) + 1u) & ~__lanesBelow(WaveGetLaneIndex() & ~3u); }
bool QuadAny(bool condition) { return any(WaveActiveBallot(condition) & __quadLanes()); }
bool QuadAll(bool condition) { return !QuadAny(!condition); }

[Differentiable] __intrinsic_op(wave_read) T WaveReadLaneAt<T : __Elements>(T x, uint lane);
[Differentiable] __intrinsic_op(wave_read) T WaveBroadcastLaneAt<T : __Elements>(T x, uint lane);
[Differentiable] __intrinsic_op(wave_read) T WaveShuffle<T : __Elements>(T x, uint lane);

[Differentiable]
T WaveReadLaneFirst<T : __Elements>(T x) { return WaveReadLaneAt(x, __firstLane(WaveActiveBallot(true))); }

[Differentiable] T WaveRotate<T : __Elements>(T x, uint by) { return WaveClusteredRotate(x, by, WaveGetLaneCount()); }

[Differentiable]
T WaveClusteredRotate<T : __Elements>(T x, uint by, uint size)
{
    uint lane = WaveGetLaneIndex();
    return WaveReadLaneAt(x, (lane & ~(size - 1u)) | ((lane + by) & (size - 1u)));
}

[Differentiable] T WaveMaskReadLaneAt<T : __Elements>(WaveMask mask, T x, uint lane) { return WaveReadLaneAt(x, lane); }

[Differentiable]
T WaveMaskBroadcastLaneAt<T : __Elements>(WaveMask mask, T x, uint lane) { return WaveReadLaneAt(x, lane); }

[Differentiable] T WaveMaskShuffle<T : __Elements>(WaveMask mask, T x, uint lane) { return WaveReadLaneAt(x, lane); }

[Differentiable]
T WaveMaskReadLaneFirst<T : __Elements>(WaveMask mask, T x)
{
    return WaveReadLaneAt(x, firstbitlow(WaveMaskBallot(mask, true)));
}

[Differentiable]
T QuadReadLaneAt<T : __Elements>(T x, uint at) { return WaveReadLaneAt(x, (WaveGetLaneIndex() & ~3u) + at); }

[Differentiable] T QuadReadAcrossX<T : __Elements>(T x) { return WaveReadLaneAt(x, WaveGetLaneIndex() ^ 1u); }
[Differentiable] T QuadReadAcrossY<T : __Elements>(T x) { return WaveReadLaneAt(x, WaveGetLaneIndex() ^ 2u); }
[Differentiable] T QuadReadAcrossDiagonal<T : __Elements>(T x) { return WaveReadLaneAt(x, WaveGetLaneIndex() ^ 3u); }

// `WaveMulti` combines the values of a set of lanes, which each lane chooses for itself. All active lanes take every
// trip of its loop together, so each can be read.
#define WAVE_FOLDS(Kind, Op, identity, combined) \
    [Differentiable] T WaveMulti##Op<T : Kind>(T x, uint4 lanes) \
    { \
        uint4 active = WaveActiveBallot(true); \
        T a = identity; \
        [MaxIters(128)] for (uint lane = 0u; lane < WaveGetLaneCount(); lane++) \
        { \
            if (__hasLane(active, lane)) \
            { \
                T b = WaveReadLaneAt(x, lane); \
                if (__hasLane(lanes, lane)) a = combined; \
            } \
        } \
        return a; \
    } \
    [Differentiable] T WaveMultiPrefixInclusive##Op<T : Kind>(T x, uint4 lanes) \
    { \
        return WaveMulti##Op(x, lanes & WaveGetLaneLeMask()); \
    } \
    [Differentiable] T WaveMultiPrefixExclusive##Op<T : Kind>(T x, uint4 lanes) \
    { \
        return WaveMultiPrefix##Op(x, lanes); \
    } \
    [Differentiable] T WaveMultiPrefix##Op<T : Kind>(T x, uint4 lanes) \
    { \
        return WaveMulti##Op(x, lanes & WaveGetLaneLtMask()); \
    } \
    [Differentiable] T WaveMask##Op<T : Kind>(WaveMask mask, T x) \
    { \
        if (WaveActiveAllTrue(all(WaveActiveBallot(true) == __lanesOf(WaveMaskBallot(mask, true))))) \
            return WaveActive##Op(x); \
        return WaveMulti##Op(x, __lanesOf(mask)); \
    } \
    [Differentiable] T WaveMaskPrefix##Op<T : Kind>(WaveMask mask, T x) \
    { \
        return WaveMultiPrefix##Op(x, __lanesOf(mask)); \
    }

// An infinity converts to an integer's greatest or least value.
WAVE_FOLDS(__NumericElements, Sum, T(0), a + b)
WAVE_FOLDS(__NumericElements, Product, T(1), a * b)
WAVE_FOLDS(__NumericElements, Min, T(1.0 / 0.0), min(a, b))
WAVE_FOLDS(__NumericElements, Max, T(-1.0 / 0.0), max(a, b))
WAVE_FOLDS(__LogicalElements, BitAnd, ~T(0), a & b)
WAVE_FOLDS(__LogicalElements, BitOr, T(0), a | b)
WAVE_FOLDS(__LogicalElements, BitXor, T(0), a ^ b)

[Differentiable] __intrinsic_op(wave_sum) T WaveActiveSum<T : __NumericElements>(T x);
[Differentiable] __intrinsic_op(wave_min) T WaveActiveMin<T : __NumericElements>(T x);
[Differentiable] __intrinsic_op(wave_max) T WaveActiveMax<T : __NumericElements>(T x);
[Differentiable] __intrinsic_op(wave_prefix_sum) T WavePrefixSum<T : __NumericElements>(T x);
[Differentiable] T WaveActiveProduct<T : __NumericElements>(T x) { return WaveMultiProduct(x, uint4(~0u)); }
[Differentiable] T WavePrefixProduct<T : __NumericElements>(T x) { return WaveMultiPrefixProduct(x, uint4(~0u)); }
[Differentiable] T WavePrefixMin<T : __NumericElements>(T x) { return WaveMultiPrefixMin(x, uint4(~0u)); }
[Differentiable] T WavePrefixMax<T : __NumericElements>(T x) { return WaveMultiPrefixMax(x, uint4(~0u)); }
T WaveActiveBitAnd<T : __LogicalElements>(T x) { return WaveMultiBitAnd(x, uint4(~0u)); }
T WaveActiveBitOr<T : __LogicalElements>(T x) { return WaveMultiBitOr(x, uint4(~0u)); }
T WaveActiveBitXor<T : __LogicalElements>(T x) { return WaveMultiBitXor(x, uint4(~0u)); }
T WavePrefixBitAnd<T : __LogicalElements>(T x) { return WaveMultiPrefixBitAnd(x, uint4(~0u)); }
T WavePrefixBitOr<T : __LogicalElements>(T x) { return WaveMultiPrefixBitOr(x, uint4(~0u)); }
T WavePrefixBitXor<T : __LogicalElements>(T x) { return WaveMultiPrefixBitXor(x, uint4(~0u)); }
