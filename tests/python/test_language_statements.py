"""Control flow and places. Each program is differentiated too."""

import math

import numpy as np
import pytest
from language_checks import check_derivatives, check_values, load


def body(statements, before=""):
    return f"{before}\n[Differentiable] float f(float x) {{ {statements} }}"


def test_loops_with_break_and_continue():
    check_derivatives(
        body("""
            float y = 1;
            for (int i = 0; i < 10; ++i) { if (i == 1) continue; if (i == 4) break; y *= x + i; }
            int n = 0;
            do { if (++n == 2) continue; y += x * x; } while (n < 3);
            while (true) { y *= 0.5; if (--n == 0) return y; }"""),
        lambda x: (x * (x + 2) * (x + 3) + 2 * x * x) / 8,
    )


def test_labelled_break_leaves_both_loops():
    check_derivatives(
        body("""
            float y = 0;
            outer: for (int i = 0; i < 3; ++i)
                for (int j = 0; j < 3; ++j) { if (i * 3 + j == 5) break outer; y += x * x; }
            return y;"""),
        lambda x: 5 * x * x,
    )


@pytest.mark.parametrize("selector", range(7))
def test_switch_falls_through(selector):
    def reference(x):
        starts = {0: (x * x + 1) * x, 1: (x + 1) * x, 2: (x + 1) * x, 3: x * x, 4: math.sin(x), 5: 7 * x}
        return starts.get(selector, x * x)

    check_derivatives(
        body(f"""
            float y = x;
            switch ({selector} + int(x > 100))
            {{
            case 0: y *= x;
            case 1: case 2: y += 1;
            default: float factor = x;
            case 3: factor = x; y *= factor; break;
            case 4: return sin(x);
            case 5: y *= 7;
            }}
            return y;"""),
        reference,
    )


def test_only_the_chosen_operand_runs():
    check_values(
        """
        bool count(inout int calls) { ++calls; return true; }
        float f(float x)
        {
            int calls = 0;
            bool a = x > 0 && count(calls);
            bool b = x > 1 || count(calls);
            return x > 2 ? 100 + calls++ : 10 * calls--;
        }""",
        lambda x: 101 if x > 2 else 10 * ((x > 0) + (x <= 1)),
    )


def test_a_branch_that_is_not_taken_adds_no_nan():
    check_derivatives(body("return x > 0 ? log(x) : x;"), lambda x: math.log(x) if x > 0 else x)


def test_out_and_inout_arguments():
    check_derivatives(
        body(
            "float3 v = x; float rest; split(v.zx, rest); return v.x + 10 * v.y + 100 * v.z + rest;",
            "[Differentiable] void split(inout float2 v, out float rest) { rest = v.x * v.y; v *= float2(v.x, 2); }",
        ),
        lambda x: 12 * x + 101 * x * x,
    )


def test_a_compound_assignment_evaluates_its_place_once():
    check_derivatives(
        body("float a[3] = {x, 2, 3}; int i = 0; a[i++] *= x; a[i] += a[0]; return a[1] + i;"),
        lambda x: x * x + 3,
    )


def test_swizzles_of_swizzles_and_of_matrices():
    check_derivatives(
        body("""
            float4 v = float4(1, 2, 3, 4);
            v.wzy.yx = float2(x, x * x);
            int i = int(x > 100);
            v.yx[i] = 5 * x;
            float2x2 m = {1, 2, 3, 4};
            m._m01_m10 = v.zw;
            m[1][i + 1] *= v.y;
            return dot(mul(m, float2(1, 10)), float2(1, 2));"""),
        lambda x: 1 + 10 * x + 2 * (x * x + 200 * x),
    )


def test_matrices_with_one_row_or_column():
    check_derivatives(
        body("""
            matrix<float, 2, 1> column = {x, 2};
            matrix<float, 1, 2> row = {3, x};
            vector<float, 1> one = mul(row, column)[0];
            return one[0] * mul(column, row)[0][1];"""),
        lambda x: 5 * x**3,
    )


def test_a_variable_starts_as_zero_on_each_trip():
    check_derivatives(
        body("float y = 0; for (int i = 0; i < 3; ++i) { float a[2]; a[i & 1] += x; y += a[0]; } return y;"),
        lambda x: 2 * x,
    )


def test_deferred_statements_run_in_reverse_on_every_way_out():
    check_derivatives(
        body(
            "float y = x; float z = steps(y); return y + 100 * z;",
            """
            [Differentiable] float steps(inout float y)
            {
                defer y *= y;
                for (int i = 0; i < 3; ++i) { defer y += 1; if (i == 0) continue; if (i == 1) break; }
                defer y *= 2;
                return y;
            }""",
        ),
        lambda x: (2 * (x + 2)) ** 2 + 100 * (x + 2),
    )


def test_errors_reach_the_handler_of_their_type():
    check_values(
        """
        enum Fault { Negative = 1, Large }
        struct Other { int code; }
        float root(float x) throws Fault { if (x < 0) throw Fault.Negative; return sqrt(x); }
        float checked(float x, inout int steps) throws Fault
        {
            defer ++steps;
            if (x > 2) throw Fault.Large;
            return x < 0.5 ? try root(x) : x;
        }
        float f(float x)
        {
            int steps = 0;
            do { let y = try checked(x, steps); if (y > 0.8) throw Other(7); return y + steps; }
            catch (fault: Fault) { return 10 * int(fault) + steps; }
            catch (other: Other) { return other.code; }
        }""",
        lambda x: 11 if x < 0 else 21 if x > 2 else 7 if x > 0.8 else math.sqrt(x) + 1,
    )


def test_constants_and_statics():
    check_values(
        """
        float square(float x) { return x * x; }
        static const float table[] = {-1, 2, 0.5 * 3};
        static const float nine = square(table[1] + 1);
        static float total = nine + 1;
        int next() { static int counter = 5; return counter++; }
        float f(float x) { total += x; next(); return total + table[int(x > 0) * 2] + next(); }""",
        lambda x: 16 + x + (1.5 if x > 0 else -1),
    )


def test_system_values_and_uniform_parameters():
    kernel = load("""
        struct Ids { uint3 group : SV_GroupID; uint index : SV_GroupIndex; }
        RWStructuredBuffer<uint> result;
        [numthreads(2, 2, 1)]
        void main(int2 id : SV_DispatchThreadID, Ids ids, uniform uint scale)
        {
            result[id.y * 4 + id.x] = ids.group.x * scale + ids.index;
        }""").entry_point("main")
    result = np.zeros(8, np.uint32)
    kernel.dispatch(groups=(2, 1, 1), result=result, scale=10)
    assert result.tolist() == [0, 1, 10, 11, 2, 3, 12, 13]


def test_shared_memory_is_not_copied_into_an_inout_parameter():
    kernel = load("""
        groupshared int slots[4];
        RWStructuredBuffer<int> result;
        int exchange(inout int all[4], uint i)
        {
            all[i] = i * i;
            GroupMemoryBarrierWithGroupSync();
            return all[3 - i];
        }
        void count(inout int total) { InterlockedAdd(total, 2); }
        [numthreads(4, 1, 1)]
        void main(uint i : SV_GroupIndex) { result[i] = exchange(slots, i); count(result[4]); }""").entry_point("main")
    result = np.zeros(5, np.int32)
    kernel.dispatch(groups=(1, 1, 1), result=result)
    assert result.tolist() == [9, 4, 1, 0, 8]


@pytest.mark.parametrize("declaration", ["uniform Model", "ParameterBlock<Model>"])
def test_a_buffer_inside_a_global_struct_is_a_parameter_of_its_own(declaration):
    kernel = load(f"""
        struct Model {{ StructuredBuffer<float> weights; float bias; float at(int i) {{ return weights[i] + bias; }} }}
        {declaration} model;
        RWStructuredBuffer<float> result;
        [numthreads(1, 1, 1)] void main() {{ result[0] = model.at(1); }}""").entry_point("main")
    result = np.zeros(1, np.float32)
    bias = np.float32([0.5]).view(np.uint8)
    kernel.dispatch({"model": bias, "model.weights": np.float32([1, 2]), "result": result}, groups=(1, 1, 1))
    assert result[0] == 2.5
