// Names from Slang's core library that ombre lacks. Where a lookup of one fails, the error says that it is unsupported,
// and not that it is unknown.

enum __Unsupported
{
    // Waves and quads.
    WaveActiveAllTrue, WaveActiveAnyTrue, WaveActiveBallot, WaveActiveBitAnd, WaveActiveBitOr, WaveActiveBitXor,
    WaveActiveCountBits, WaveActiveMax, WaveActiveMin, WaveActiveProduct, WaveBroadcastLaneAt, WaveClusteredRotate,
    WaveGetActiveMask, WaveGetActiveMulti, WaveGetConvergedMask, WaveGetConvergedMulti, WaveGetLaneCount,
    WaveGetLaneEqMask, WaveGetLaneGeMask, WaveGetLaneGtMask, WaveGetLaneIndex, WaveGetLaneLeMask, WaveGetLaneLtMask,
    WaveGetNumWaves, WaveMask, WaveMaskAllEqual, WaveMaskAllTrue, WaveMaskAnyTrue, WaveMaskBallot, WaveMaskBitAnd,
    WaveMaskBitOr, WaveMaskBitXor, WaveMaskBroadcastLaneAt, WaveMaskCountBits, WaveMaskIsFirstLane, WaveMaskMatch,
    WaveMaskMax, WaveMaskMin, WaveMaskPrefixCountBits, WaveMaskPrefixMax, WaveMaskPrefixMin, WaveMaskPrefixProduct,
    WaveMaskPrefixSum, WaveMaskProduct, WaveMaskReadLaneAt, WaveMaskReadLaneFirst, WaveMaskShuffle, WaveMaskSum,
    WaveMatch, WaveMultiBitAnd, WaveMultiBitOr, WaveMultiBitXor, WaveMultiMax, WaveMultiMin, WaveMultiPrefixCountBits,
    WaveMultiPrefixProduct, WaveMultiPrefixSum, WaveMultiProduct, WaveMultiSum, WavePrefixBitAnd, WavePrefixBitOr,
    WavePrefixBitXor, WavePrefixCountBits, WavePrefixMax, WavePrefixMin, WavePrefixProduct, WavePrefixSum,
    WaveReadLaneAt, WaveReadLaneFirst, WaveRotate, WaveShuffle, QuadAll, QuadAny, QuadReadAcrossDiagonal,
    QuadReadAcrossX, QuadReadAcrossY, QuadReadLaneAt, WaveGetWaveIndex, WaveMaskPrefixBitAnd, WaveMaskPrefixBitOr,
    WaveMaskPrefixBitXor, WaveMultiPrefixBitAnd, WaveMultiPrefixBitOr, WaveMultiPrefixBitXor,

    // Fences that do not wait for the group, and 64-bit atomics on byte-address buffers.
    AllMemoryBarrier, DeviceMemoryBarrier, GroupMemoryBarrier, AllMemoryBarrierWithWaveSync,
    GroupMemoryBarrierWithWaveSync, InterlockedAdd64, InterlockedAddF64, InterlockedAddI64, InterlockedAndU64,
    InterlockedCompareExchange64, InterlockedCompareExchangeU64, InterlockedExchangeU64, InterlockedMaxU64,
    InterlockedMinU64, InterlockedOrU64, InterlockedXorU64,

    // Other resources, and layouts.
    AppendStructuredBuffer, ConsumeStructuredBuffer, IncrementCounter, DecrementCounter, Buffer, RWBuffer,
    TextureBuffer, RasterizerOrderedBuffer, RasterizerOrderedByteAddressBuffer, RasterizerOrderedStructuredBuffer,
    RasterizerOrderedTexture2D, Texture2DMS, Texture2DMSArray, WTexture2D, FeedbackTexture2D, Sampler1D, Sampler2D,
    Sampler2DArray, Sampler3D, SamplerCube, SubpassInput, DescriptorHandle, ResourceDescriptorHeap,
    SamplerDescriptorHeap, CalculateLevelOfDetail, GatherCmp, CDataLayout, ScalarDataLayout, Std140DataLayout,
    Std430DataLayout, DepthTexture2D, RWTexture2DMS, Sampler2DShadow, IOpaqueDescriptor, ITexelElement,

    // Ray tracing, and the stages other than compute, vertex and fragment.
    RayDesc, RayQuery, RaytracingAccelerationStructure, HitObject, BuiltInTriangleIntersectionAttributes, TraceRay,
    CallShader, ReportHit, IgnoreHit, AcceptHitAndEndSearch, DispatchRaysIndex, DispatchRaysDimensions, InstanceID,
    InstanceIndex, PrimitiveIndex, RayTCurrent, RayTMin, WorldRayDirection, WorldRayOrigin, PointStream, LineStream,
    TriangleStream, InputPatch, OutputPatch, OutputVertices, OutputIndices, OutputPrimitives, SetMeshOutputCounts,
    DispatchMesh, EvaluateAttributeAtCentroid, EvaluateAttributeAtSample, GetAttributeAtVertex, IsHelperLane,

    // Pointers, narrow floats, cooperative types, and the types of Slang's PyTorch binding.
    Ptr, ConstBufferPointer, NativeString, BFloat16, FloatE4M3, FloatE5M2, CoopMat, CoopVec, TensorView, DiffTensorView,
    TorchTensor, cudaBlockDim, cudaBlockIdx, cudaThreadIdx, createDynamicObject, getRealtimeClock, WorkgroupSize,
    Access, AddressSpace, Ref, loadAligned, storeAligned, ICoopElement, abort, debugBreak,
}
