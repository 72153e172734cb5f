// Only a function whose end can be reached gets the warning.
float open_ended(float x) { if (x > 0.0) return x; }
float both_arms(float x) { if (x > 0.0) return x; else return -x; }
float endless(float x) { while (true) { if (x > 1.0) return x; x *= 2.0; } }
float covered(int x) { switch (x) { case 0: return 1.0; default: return 2.0; } }

// --- expected (regenerate with --update, then read the diff)
// missing_return.slang:2:7: warning: 'open_ended' can end without returning a value [missing-return]
//     2 | float open_ended(float x) { if (x > 0.0) return x; }
//       |       ^~~~~~~~~~
// missing_return.slang:2:52: note: it has no value to give if it gets here
//     2 | float open_ended(float x) { if (x > 0.0) return x; }
//       |                                                    ^
