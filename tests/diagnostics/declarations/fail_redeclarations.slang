float area(float radius);
int area(float radius);

int twice(int x) { return x + x; }
int twice(int y) { return 2 * y; }

struct Light
{
    float power;
    float power() { return 1.0; }
}

void blend(float weight, int weight) {}

// --- expected (regenerate with --update, then read the diff)
// fail_redeclarations.slang:2:5: error: 'area' was declared to return 'float', not 'int' [redeclaration]
//     2 | int area(float radius);
//       |     ^~~~
// fail_redeclarations.slang:1:7: note: the first declaration
//     1 | float area(float radius);
//       |       ^~~~
// fail_redeclarations.slang:5:5: error: 'twice' already has a body [redeclaration]
//     5 | int twice(int y) { return 2 * y; }
//       |     ^~~~~
// fail_redeclarations.slang:4:5: note: the first definition
//     4 | int twice(int x) { return x + x; }
//       |     ^~~~~
// fail_redeclarations.slang:10:11: error: 'power' is already declared here [redeclaration]
//    10 |     float power() { return 1.0; }
//       |           ^~~~~
// fail_redeclarations.slang:9:11: note: the first declaration
//     9 |     float power;
//       |           ^~~~~
// fail_redeclarations.slang:13:30: error: 'weight' is already declared here [redeclaration]
//    13 | void blend(float weight, int weight) {}
//       |                              ^~~~~~
// fail_redeclarations.slang:13:18: note: the first declaration
//    13 | void blend(float weight, int weight) {}
//       |                  ^~~~~~
