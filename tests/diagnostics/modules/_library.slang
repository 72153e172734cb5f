module _library;
public struct Handle { int id; private int secret; }
int helper() { return 1; }
