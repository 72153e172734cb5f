// Valid Slang that ombre lacks is named as that.
void f()
{
    RayDesc ray;
}

int last<let each D : int>() { return __last(D); }

struct Box
{
    float width = 2;
    float area = width * width;
    float depth = this.width;
};

// --- expected (regenerate with --update, then read the diff)
// fail_unsupported.slang:4:5: error: ombre does not support 'RayDesc' [unsupported]
//     4 |     RayDesc ray;
//       |     ^~~~~~~
// fail_unsupported.slang:7:39: error: ombre does not support '__last' [unsupported]
//     7 | int last<let each D : int>() { return __last(D); }
//       |                                       ^~~~~~
// fail_unsupported.slang:12:18: error: ombre does not support a field's initializer that uses 'this' or its members [unsupported]
//    12 |     float area = width * width;
//       |                  ^~~~~
// help: set the field in an '__init'
// fail_unsupported.slang:12:26: error: ombre does not support a field's initializer that uses 'this' or its members [unsupported]
//    12 |     float area = width * width;
//       |                          ^~~~~
// help: set the field in an '__init'
// fail_unsupported.slang:13:19: error: ombre does not support a field's initializer that uses 'this' or its members [unsupported]
//    13 |     float depth = this.width;
//       |                   ^~~~
// help: set the field in an '__init'
