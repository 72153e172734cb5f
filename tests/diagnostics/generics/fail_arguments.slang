// Generic arguments are inferred, and then held to the constraints.
interface IShape { float area(); }
struct Blob {}
struct Box<T : IShape, let N : int> {}
float measure<T : IShape>(T shape) { return shape.area(); }
T make<T>() { return T(); }

void f(Blob blob, IShape shape)
{
    measure(blob);
    measure<IShape>(shape);
    make();
    Box<Blob, 1> unfit;
    Box<1, 1> value_for_type;
    Blob<int> not_generic;
}

// --- expected (regenerate with --update, then read the diff)
// fail_arguments.slang:10:5: error: cannot call 'measure': 'Blob' does not conform to 'IShape' [generic-arguments]
//    10 |     measure(blob);
//       |     ^~~~~~~~~~~~~
// fail_arguments.slang:5:7: note: it is declared as float measure(T shape)
//     5 | float measure<T : IShape>(T shape) { return shape.area(); }
//       |       ^~~~~~~
// fail_arguments.slang:11:5: error: cannot call 'measure': 'T' must be a type that conforms to 'IShape', not the interface itself [generic-arguments]
//    11 |     measure<IShape>(shape);
//       |     ^~~~~~~~~~~~~~~~~~~~~~
// fail_arguments.slang:5:7: note: it is declared as float measure(T shape)
//     5 | float measure<T : IShape>(T shape) { return shape.area(); }
//       |       ^~~~~~~
// fail_arguments.slang:12:5: error: cannot call 'make': the generic argument 'T' is not given and cannot be inferred [generic-arguments]
//    12 |     make();
//       |     ^~~~~~
// fail_arguments.slang:6:3: note: it is declared as T make()
//     6 | T make<T>() { return T(); }
//       |   ^~~~
// fail_arguments.slang:13:5: error: cannot use 'Box': 'Blob' does not conform to 'IShape' [generic-arguments]
//    13 |     Box<Blob, 1> unfit;
//       |     ^~~~~~~~~~~~
// fail_arguments.slang:14:5: error: cannot use 'Box': 'T' must be a type, but '1' is not [generic-arguments]
//    14 |     Box<1, 1> value_for_type;
//       |     ^~~~~~~~~
// fail_arguments.slang:15:5: error: 'Blob' is not generic [generic-arguments]
//    15 |     Blob<int> not_generic;
//       |     ^~~~~~~~~
