// The parser recovers, so one run reports every slip.
struct Ray
{
    float3 origin
    float3 direction;
};

float march(Ray ray)
{
    float t = (1.0 + 2.0;
    for (int i = 0; i < ; ++i) { t += 1.0; }
    if (t > 0.0) t = 1.0; t = 2.0; else t = 3.0;
    return t
}
