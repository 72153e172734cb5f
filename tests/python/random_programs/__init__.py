"""Seeded Slang programs that can also be evaluated in Python, with exact derivatives, as an oracle for the compiler.

To try many, and shrink those that fail:

    cd tests/python && python -m random_programs 0 1000 --device cpu
"""
