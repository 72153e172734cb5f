// Textures, samplers and what only fragment shaders have.

__intrinsic_type(sampler) struct SamplerState {}
__intrinsic_type(comparison_sampler) struct SamplerComparisonState {}

internal __intrinsic_op(read_texel) T __readTexel<T, Texture, Position>(Texture texture, Position position, int level);
internal __intrinsic_op(write_texel)
void __writeTexel<Texture, Position, T>(Texture texture, Position position, T texel);
internal __intrinsic_op(texture_size) Size __textureSize<Size, Texture>(Texture texture, uint level);
internal __intrinsic_op(texture_levels) uint __textureLevels<Texture>(Texture texture);

// `Coordinate` includes an array's layer, and `Slope` and `Offset` do not.
internal interface __Sampled
{
    associatedtype Texel;
    associatedtype Coordinate;
    associatedtype Slope;
    associatedtype Offset;
}

extension<X : __Sampled> X
{
    __intrinsic_op(sample) X.Texel Sample(SamplerState s, X.Coordinate at);
    __intrinsic_op(sample) X.Texel Sample(SamplerState s, X.Coordinate at, X.Offset offset);
    __intrinsic_op(sample_bias) X.Texel SampleBias(SamplerState s, X.Coordinate at, float bias);
    __intrinsic_op(sample_bias) X.Texel SampleBias(SamplerState s, X.Coordinate at, float bias, X.Offset offset);
    // Differentiable where the host passes an array for the texture.
    [Differentiable] __intrinsic_op(sample_level) X.Texel SampleLevel(SamplerState s, X.Coordinate at, float level);
    [Differentiable] __intrinsic_op(sample_level)
    X.Texel SampleLevel(SamplerState s, X.Coordinate at, float level, X.Offset offset);
    __intrinsic_op(sample_grad) X.Texel SampleGrad(SamplerState s, X.Coordinate at, X.Slope dx, X.Slope dy);
    __intrinsic_op(sample_grad)
    X.Texel SampleGrad(SamplerState s, X.Coordinate at, X.Slope dx, X.Slope dy, X.Offset offset);
    __intrinsic_op(sample_compare) float SampleCmp(SamplerComparisonState s, X.Coordinate at, float reference);
    __intrinsic_op(sample_compare)
    float SampleCmp(SamplerComparisonState s, X.Coordinate at, float reference, X.Offset offset);
    __intrinsic_op(sample_compare_level_zero)
    float SampleCmpLevelZero(SamplerComparisonState s, X.Coordinate at, float reference);
    __intrinsic_op(sample_compare_level_zero)
    float SampleCmpLevelZero(SamplerComparisonState s, X.Coordinate at, float reference, X.Offset offset);
}

internal interface __Gathered : __Sampled
{
    associatedtype Four;
}

extension<X : __Gathered> X
{
    __intrinsic_op(gather) X.Four __gather(SamplerState s, X.Coordinate at, int channel);
    __intrinsic_op(gather) X.Four __gather(SamplerState s, X.Coordinate at, int channel, X.Offset offset);

    X.Four Gather(SamplerState s, X.Coordinate at) { return this.__gather(s, at, 0); }
    [ForceInline]
    X.Four Gather(SamplerState s, X.Coordinate at, X.Offset by) { return this.__gather(s, at, 0, by); }
    X.Four GatherRed(SamplerState s, X.Coordinate at) { return this.__gather(s, at, 0); }
    [ForceInline]
    X.Four GatherRed(SamplerState s, X.Coordinate at, X.Offset by) { return this.__gather(s, at, 0, by); }
    X.Four GatherGreen(SamplerState s, X.Coordinate at) { return this.__gather(s, at, 1); }
    [ForceInline]
    X.Four GatherGreen(SamplerState s, X.Coordinate at, X.Offset by) { return this.__gather(s, at, 1, by); }
    X.Four GatherBlue(SamplerState s, X.Coordinate at) { return this.__gather(s, at, 2); }
    [ForceInline]
    X.Four GatherBlue(SamplerState s, X.Coordinate at, X.Offset by) { return this.__gather(s, at, 2, by); }
    X.Four GatherAlpha(SamplerState s, X.Coordinate at) { return this.__gather(s, at, 3); }
    [ForceInline]
    X.Four GatherAlpha(SamplerState s, X.Coordinate at, X.Offset by) { return this.__gather(s, at, 3, by); }
}

__intrinsic_type(texture_1d)
struct Texture1D<T : __NumericElements = float4> : __Sampled
{
    typealias Texel = T;
    typealias Coordinate = float;
    typealias Slope = float;
    typealias Offset = int;

    T Load(int2 at) { return __readTexel<T>(this, at.x, at.y); }
    __subscript(uint at) -> T { get { return __readTexel<T>(this, at, 0); } }

    void GetDimensions<S : __BuiltinArithmeticType>(uint level, out S width, out S levels)
    {
        let size = __textureSize<uint>(this, level);
        width = S(size);
        levels = S(__textureLevels(this));
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width)
    {
        S levels;
        GetDimensions(0u, width, levels);
    }
}

__intrinsic_type(texture_2d)
struct Texture2D<T : __NumericElements = float4> : __Gathered
{
    typealias Texel = T;
    typealias Coordinate = float2;
    typealias Slope = float2;
    typealias Offset = int2;
    typealias Four = vector<__Element<T>, 4>;

    T Load(int3 at) { return __readTexel<T>(this, at.xy, at.z); }
    __subscript(uint2 at) -> T { get { return __readTexel<T>(this, at, 0); } }

    void GetDimensions<S : __BuiltinArithmeticType>(uint level, out S width, out S height, out S levels)
    {
        let size = __textureSize<uint2>(this, level);
        width = S(size.x);
        height = S(size.y);
        levels = S(__textureLevels(this));
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height)
    {
        S levels;
        GetDimensions(0u, width, height, levels);
    }
}

__intrinsic_type(texture_3d)
struct Texture3D<T : __NumericElements = float4> : __Sampled
{
    typealias Texel = T;
    typealias Coordinate = float3;
    typealias Slope = float3;
    typealias Offset = int3;

    T Load(int4 at) { return __readTexel<T>(this, at.xyz, at.w); }
    __subscript(uint3 at) -> T { get { return __readTexel<T>(this, at, 0); } }

    void GetDimensions<S : __BuiltinArithmeticType>(uint level, out S width, out S height, out S depth, out S levels)
    {
        let size = __textureSize<uint3>(this, level);
        width = S(size.x);
        height = S(size.y);
        depth = S(size.z);
        levels = S(__textureLevels(this));
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height, out S depth)
    {
        S levels;
        GetDimensions(0u, width, height, depth, levels);
    }
}

__intrinsic_type(texture_cube)
struct TextureCube<T : __NumericElements = float4> : __Gathered
{
    typealias Texel = T;
    typealias Coordinate = float3;
    typealias Slope = float3;
    typealias Offset = int3;
    typealias Four = vector<__Element<T>, 4>;

    void GetDimensions<S : __BuiltinArithmeticType>(uint level, out S width, out S height, out S levels)
    {
        let size = __textureSize<uint2>(this, level);
        width = S(size.x);
        height = S(size.y);
        levels = S(__textureLevels(this));
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height)
    {
        S levels;
        GetDimensions(0u, width, height, levels);
    }
}

__intrinsic_type(texture_1d_array)
struct Texture1DArray<T : __NumericElements = float4> : __Sampled
{
    typealias Texel = T;
    typealias Coordinate = float2;
    typealias Slope = float;
    typealias Offset = int;

    T Load(int3 at) { return __readTexel<T>(this, at.xy, at.z); }
    __subscript(uint2 at) -> T { get { return __readTexel<T>(this, at, 0); } }

    void GetDimensions<S : __BuiltinArithmeticType>(uint level, out S width, out S layers, out S levels)
    {
        let size = __textureSize<uint2>(this, level);
        width = S(size.x);
        layers = S(size.y);
        levels = S(__textureLevels(this));
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S layers)
    {
        S levels;
        GetDimensions(0u, width, layers, levels);
    }
}

__intrinsic_type(texture_2d_array)
struct Texture2DArray<T : __NumericElements = float4> : __Gathered
{
    typealias Texel = T;
    typealias Coordinate = float3;
    typealias Slope = float2;
    typealias Offset = int2;
    typealias Four = vector<__Element<T>, 4>;

    T Load(int4 at) { return __readTexel<T>(this, at.xyz, at.w); }
    __subscript(uint3 at) -> T { get { return __readTexel<T>(this, at, 0); } }

    void GetDimensions<S : __BuiltinArithmeticType>(uint level, out S width, out S height, out S layers, out S levels)
    {
        let size = __textureSize<uint3>(this, level);
        width = S(size.x);
        height = S(size.y);
        layers = S(size.z);
        levels = S(__textureLevels(this));
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height, out S layers)
    {
        S levels;
        GetDimensions(0u, width, height, layers, levels);
    }
}

__intrinsic_type(texture_cube_array)
struct TextureCubeArray<T : __NumericElements = float4> : __Gathered
{
    typealias Texel = T;
    typealias Coordinate = float4;
    typealias Slope = float3;
    typealias Offset = int3;
    typealias Four = vector<__Element<T>, 4>;

    void GetDimensions<S : __BuiltinArithmeticType>(uint level, out S width, out S height, out S layers, out S levels)
    {
        let size = __textureSize<uint3>(this, level);
        width = S(size.x);
        height = S(size.y);
        layers = S(size.z);
        levels = S(__textureLevels(this));
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height, out S layers)
    {
        S levels;
        GetDimensions(0u, width, height, layers, levels);
    }
}

__intrinsic_type(rw_texture_1d)
struct RWTexture1D<T : __NumericElements = float4>
{
    T Load(int at) { return __readTexel<T>(this, at, 0); }

    __subscript(uint at) -> T
    {
        get { return __readTexel<T>(this, at, 0); }
        [nonmutating] set { __writeTexel(this, at, newValue); }
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width)
    {
        let size = __textureSize<uint>(this, 0u);
        width = S(size);
    }
}

__intrinsic_type(rw_texture_2d)
struct RWTexture2D<T : __NumericElements = float4>
{
    T Load(int2 at) { return __readTexel<T>(this, at, 0); }

    __subscript(uint2 at) -> T
    {
        get { return __readTexel<T>(this, at, 0); }
        [nonmutating] set { __writeTexel(this, at, newValue); }
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height)
    {
        let size = __textureSize<uint2>(this, 0u);
        width = S(size.x);
        height = S(size.y);
    }
}

__intrinsic_type(rw_texture_3d)
struct RWTexture3D<T : __NumericElements = float4>
{
    T Load(int3 at) { return __readTexel<T>(this, at, 0); }

    __subscript(uint3 at) -> T
    {
        get { return __readTexel<T>(this, at, 0); }
        [nonmutating] set { __writeTexel(this, at, newValue); }
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height, out S depth)
    {
        let size = __textureSize<uint3>(this, 0u);
        width = S(size.x);
        height = S(size.y);
        depth = S(size.z);
    }
}

__intrinsic_type(rw_texture_1d_array)
struct RWTexture1DArray<T : __NumericElements = float4>
{
    T Load(int2 at) { return __readTexel<T>(this, at, 0); }

    __subscript(uint2 at) -> T
    {
        get { return __readTexel<T>(this, at, 0); }
        [nonmutating] set { __writeTexel(this, at, newValue); }
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S layers)
    {
        let size = __textureSize<uint2>(this, 0u);
        width = S(size.x);
        layers = S(size.y);
    }
}

__intrinsic_type(rw_texture_2d_array)
struct RWTexture2DArray<T : __NumericElements = float4>
{
    T Load(int3 at) { return __readTexel<T>(this, at, 0); }

    __subscript(uint3 at) -> T
    {
        get { return __readTexel<T>(this, at, 0); }
        [nonmutating] set { __writeTexel(this, at, newValue); }
    }

    void GetDimensions<S : __BuiltinArithmeticType>(out S width, out S height, out S layers)
    {
        let size = __textureSize<uint3>(this, 0u);
        width = S(size.x);
        height = S(size.y);
        layers = S(size.z);
    }
}

__intrinsic_op(ddx) T ddx<T : __FloatElements>(T x);
__intrinsic_op(ddx) T ddx_coarse<T : __FloatElements>(T x);
__intrinsic_op(ddx) T ddx_fine<T : __FloatElements>(T x);
__intrinsic_op(ddy) T ddy<T : __FloatElements>(T x);
__intrinsic_op(ddy) T ddy_coarse<T : __FloatElements>(T x);
__intrinsic_op(ddy) T ddy_fine<T : __FloatElements>(T x);
T fwidth<T : __FloatElements>(T x) { return abs(ddx(x)) + abs(ddy(x)); }
T fwidth_coarse<T : __FloatElements>(T x) { return fwidth(x); }
T fwidth_fine<T : __FloatElements>(T x) { return fwidth(x); }

void clip<T : __FloatElements>(T x)
{
    if (!__all(!(x < T(0)))) discard;
}
