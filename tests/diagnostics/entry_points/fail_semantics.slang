struct Varyings
{
    float4 position : SV_Position;
    uint vertex : SV_VertexID;
}

[shader("vertex")] Varyings place(float instance : SV_InstanceID, uint frame : SV_Frame) { return {}; }

[shader("fragment")] float shade(out float nearest : SV_DepthLessEqual) : SV_Depth { return nearest = 0.0; }

[numthreads(1, 1, 1)] void count(bool front : SV_IsFrontFace) {}

[shader("tessellate")] void split() {}

// --- expected (regenerate with --update, then read the diff)
// fail_semantics.slang:7:52: error: 'SV_InstanceID' holds an integer, not a 'float' [wrong-semantic]
//     7 | [shader("vertex")] Varyings place(float instance : SV_InstanceID, uint frame : SV_Frame) { return {}; }
//       |                                                    ^~~~~~~~~~~~~
// fail_semantics.slang:7:80: error: there is no system value 'SV_Frame' [wrong-semantic]
//     7 | [shader("vertex")] Varyings place(float instance : SV_InstanceID, uint frame : SV_Frame) { return {}; }
//       |                                                                                ^~~~~~~~
// fail_semantics.slang:4:19: error: 'SV_VertexID' cannot be an output of a vertex shader [wrong-semantic]
//     4 |     uint vertex : SV_VertexID;
//       |                   ^~~~~~~~~~~
// fail_semantics.slang:9:28: error: 'shade' has more than one depth output [wrong-semantic]
//     9 | [shader("fragment")] float shade(out float nearest : SV_DepthLessEqual) : SV_Depth { return nearest = 0.0; }
//       |                            ^~~~~
// fail_semantics.slang:9:54: note: one is here
//     9 | [shader("fragment")] float shade(out float nearest : SV_DepthLessEqual) : SV_Depth { return nearest = 0.0; }
//       |                                                      ^~~~~~~~~~~~~~~~~
// fail_semantics.slang:9:75: note: another is here
//     9 | [shader("fragment")] float shade(out float nearest : SV_DepthLessEqual) : SV_Depth { return nearest = 0.0; }
//       |                                                                           ^~~~~~~~
// fail_semantics.slang:11:47: error: 'SV_IsFrontFace' cannot be an input of a compute shader [wrong-semantic]
//    11 | [numthreads(1, 1, 1)] void count(bool front : SV_IsFrontFace) {}
//       |                                               ^~~~~~~~~~~~~~
// fail_semantics.slang:13:2: error: there is no stage 'tessellate' [unknown-stage]
//    13 | [shader("tessellate")] void split() {}
//       |  ^~~~~~
// help: ombre compiles "compute", "vertex" and "fragment" shaders
