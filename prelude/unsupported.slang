// Names from Slang's core library that ombre lacks. Where a lookup of one fails, the error says that it is unsupported,
// and not that it is unknown.

// This one is an error only where a kernel reaches it, since kernels import files of functions for OptiX.
__intrinsic_type(unsupported) struct RaytracingAccelerationStructure {}

enum __Unsupported
{
    // Barriers for one wave, and some 64-bit atomics on byte-address buffers.
    AllMemoryBarrierWithWaveSync, GroupMemoryBarrierWithWaveSync, AllMemoryBarrierWithWaveMaskSync,
    GroupMemoryBarrierWithWaveMaskSync,
    InterlockedAdd64, InterlockedAnd64, InterlockedExchange64, InterlockedMax64, InterlockedMin64, InterlockedOr64,
    InterlockedXor64, InterlockedAddF64,

    // Queries on packs.
    __first, __last, __trimFirst, __trimLast, __packBranch,

    // Other resources, and layouts.
    AppendStructuredBuffer, ConsumeStructuredBuffer, IncrementCounter, DecrementCounter, Buffer, RWBuffer,
    TextureBuffer, RasterizerOrderedBuffer, RasterizerOrderedByteAddressBuffer, RasterizerOrderedStructuredBuffer,
    RasterizerOrderedTexture2D, Texture2DMS, Texture2DMSArray, WTexture2D, FeedbackTexture2D, Sampler1D, Sampler2D,
    Sampler2DArray, Sampler3D, SamplerCube, SubpassInput, DescriptorHandle, ResourceDescriptorHeap,
    SamplerDescriptorHeap, CalculateLevelOfDetail, GatherCmp, CDataLayout, ScalarDataLayout, Std140DataLayout,
    Std430DataLayout, DepthTexture2D, RWTexture2DMS, Sampler2DShadow, IOpaqueDescriptor, ITexelElement,

    // Ray tracing, and the stages other than compute, vertex and fragment.
    RayDesc, RayQuery, HitObject, BuiltInTriangleIntersectionAttributes, TraceRay,
    CallShader, ReportHit, IgnoreHit, AcceptHitAndEndSearch, DispatchRaysIndex, DispatchRaysDimensions, InstanceID,
    InstanceIndex, PrimitiveIndex, RayTCurrent, RayTMin, WorldRayDirection, WorldRayOrigin, PointStream, LineStream,
    TriangleStream, InputPatch, OutputPatch, OutputVertices, OutputIndices, OutputPrimitives, SetMeshOutputCounts,
    DispatchMesh, EvaluateAttributeAtCentroid, EvaluateAttributeAtSample, GetAttributeAtVertex, IsHelperLane,

    // References, cooperative types, and some odds and ends.
    ConstBufferPointer, CoopMat, CoopVec, createDynamicObject, getRealtimeClock, Ref, ICoopElement, abort, debugBreak,

    // Bindless resources.
    __DynamicResource, __DynamicResourceKind,
}
