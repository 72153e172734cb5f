// The error points back at the brace that is still open.
float f(float x)
{
    if (x > 0.0) {
        return x;
    return -x;
}
