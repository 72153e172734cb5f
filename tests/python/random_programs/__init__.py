"""Seeded Slang programs that can also be evaluated in Python, as an oracle for the compiler. See docs/testing.md.

`generator` makes a `program` of `statements`, `collectives` and `expressions`. `oracle` evaluates it, and `checks`
compares ombre with that. A failure goes through `shrink` to `regressions`.
"""
