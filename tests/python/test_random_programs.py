"""A quick slice of the random programs, and tests of their tools. docs/testing.md says how to run more."""

import re

import pytest
from gpu_tools import use_device
from random_programs import batches, checks, oracle, planted_faults, regressions
from random_programs.generator import generate
from random_programs.shrink import shrink

import ombre

SLICE = range(200)
CONSTRUCTS = {
    "nested loops": r"\n  \S.*for \(.*\n    \S.*(for|do|while) ",
    "break": r"if .*\n *break;",
    "labelled break": r"break outer",
    "continue": r"continue;",
    "early return": r"\n    +return .*;\n +}",
    "switch": r"switch \(",
    "aliased inout": r"inout[\s\S]*= helper\d+\(.*\b([tp]\d+|x|v|row), \1\)",
    "dynamic index": r"\[\(\w+ % 4\)\] [-+*]?= ",
    "nested struct": r"\.inner\[.*\]\.row\[",
    "generic": r"horner\(",
    "generic over an interface": r"helper\d+<M : IMap>",
    "dispatch": r"IMap t\d+ = choose\(",
    "custom rule": r"bwd_diff\(helper",
    "rule that is no derivative": r"= .*steep\(",
    "unmarked function": r"\n\w+ helper\d+\(",
    "plain struct as a result": r"Plain\w+ helper\d+\(",
    "plain field of a differentiable struct": r"MixedOuter t\d+ = ",
    "plain interface": r"PlainIMap t\d+ = ",
    "lambda": r"let (t\d+) = \(float[\s\S]*\b\1\(",
    "static that is written": r"carried\S* [-+*]?= (?!v\[id\])",
    "buffer that a mapped function writes": r"state\[id\]\S+ [-+*]?= [\s\S]*with_state",
    "half": r"half t\d+ = ",
    "double": r"double t\d+ = ",
    "losing infinity": r"(min|max|select)\(.*exp\(100",
    "replaced NaN": r"float t\d+ = (log|asin|normalize).* \* 0.5; (if|for) ",
    "buffer read": r"data\[\(",
    "buffer write": r"state\[id\]\S* [-+*]?= ",
    "atomic add": r"InterlockedAdd",
    "wave operation": r"= Wave",
    "groupshared write": r"tile\[slot\]\S* [-+*]?= ",
    "exchange in a loop": r"\n    +staged\[lane\] = ",
}


def check_seeds(seeds, device):
    verdicts = {seed: checks.check(generate(seed), seed, device) for seed in seeds}
    assert not {seed: verdict.error for seed, verdict in verdicts.items() if verdict.error}
    assert sum(verdict.sample is None for verdict in verdicts.values()) <= len(seeds) / 10


@pytest.mark.parametrize("first", [pytest.param(n, marks=[pytest.mark.slow] * (n > 0)) for n in SLICE[::10]])
def test_on_the_interpreter(first):
    check_seeds(range(first, first + 10), "interpreter")


@pytest.mark.slow
def test_on_the_cpu():
    check_seeds(range(200, 206), "cpu")


@pytest.mark.slow
def test_on_vulkan(monkeypatch):
    check_seeds(range(210, 220), use_device("vulkan", monkeypatch))


def test_in_batches():
    trials = batches.trials(((seed, generate(seed)) for seed in range(20)), 2, "interpreter")
    verdicts = {seed: check() for seed, _, check in trials}
    assert {seed % 2 for seed, verdict in verdicts.items() if verdict.sample} == {0, 1}
    assert not {seed: verdict.error for seed, verdict in verdicts.items() if verdict.error}


@pytest.mark.parametrize("path", sorted(regressions.FOLDER.glob("*.slang")), ids=lambda path: path.stem)
def test_a_shrunk_program(path):
    regressions.check_file(path, "interpreter")


def test_the_slice_has_every_construct():
    texts = [generate(seed).text() for seed in SLICE]
    assert [name for name, pattern in CONSTRUCTS.items() if not any(re.search(pattern, text) for text in texts)] == []


def test_a_seed_always_gives_the_same_program():
    assert generate(7).text() == generate(7).text() != generate(9).text()


@pytest.mark.slow
def test_a_failure_shrinks_to_a_file_that_fails_too(monkeypatch, tmp_path):
    # These features have fixed text that holds a cosine, which shrinking cannot take out.
    programs = ((seed, generate(seed, ("cuts", "infinities", "doubles", "intrinsics"))) for seed in SLICE[::2])
    seed, program = next((seed, each) for seed, each in programs if each.text().count("cos(") > 5)
    path, compile = tmp_path / "shrunk.slang", ombre.compile
    lines = program.text().count("\n")
    with monkeypatch.context() as faulty:
        faulty.setattr(ombre, "compile", lambda text, **options: compile(text, defines={"cos": "sin"}, **options))
        shrink(program, lambda: checks.check(program, seed, "interpreter"))
        assert program.text().count("cos(") == 1
        assert program.text().count("\n") < lines / 2
        sample = checks.check(program, seed, "interpreter").sample
        path.write_text(regressions.file_text(program, checks.draw_setup(program, seed), sample))
        with pytest.raises(checks.Mismatch):
            regressions.check_file(path, "interpreter")
    regressions.check_file(path, "interpreter")


def test_a_program_with_nothing_to_compare_has_not_passed(monkeypatch):
    monkeypatch.setattr(oracle.dual, "MAX_VALUE", -1)
    assert checks.check(generate(0), 0, "interpreter") == checks.Verdict(sample=None)


@pytest.mark.parametrize("fault", planted_faults.FAULTS, ids=lambda fault: fault.name)
def test_a_planted_fault_still_has_its_place(fault):
    text = (planted_faults.ROOT / fault.path).read_text()
    assert planted_faults.planted(fault, text) != text
