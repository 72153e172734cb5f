"""Makes a program smaller, in place, for as long as it fails in the same way."""

import re

from .program import FLOAT, INT, Expression, literal


def kind_of(error):
    """What must stay the same while a program shrinks."""
    return type(error), re.sub(r"\d+", "", str(error).partition("\n")[0])


def shrink_expression(expression, still_fails):
    """Puts a constant or one of its operands in its place, or else shrinks those."""
    if not expression.operands:
        return
    original = vars(expression).copy()
    constants = {FLOAT: [literal(FLOAT, 0.5)], INT: [literal(INT, 0), literal(INT, 1)]}.get(expression.type, [])
    for smaller in constants + [each for each in expression.operands if each.type == expression.type]:
        vars(expression).update(vars(smaller))
        if still_fails():
            break
        vars(expression).update(original)
    for operand in expression.operands:
        shrink_expression(operand, still_fails)


def shrink_block(block, still_fails):
    """Drops each statement that is not needed, or puts one of its blocks in its place."""
    for position in reversed(range(len(block))):
        statement = block[position]
        for replacement in [], *statement.blocks():
            block[position : position + 1] = replacement
            if still_fails():
                break
            block[position : position + len(replacement)] = [statement]
        else:
            for inner in statement.blocks():
                shrink_block(inner, still_fails)


def expressions_in(block):
    for statement in block:
        yield from (part for part in statement.parts if isinstance(part, Expression))
        for inner in statement.blocks():
            yield from expressions_in(inner)


def drop_uncalled(program):
    for function in reversed(program.functions[:-1]):
        if not any(f"{function.name}(" in str(other) for other in program.functions if other is not function):
            program.functions.remove(function)


def shrink(program, check):
    """`check` gives the verdict on the program as it is by then."""
    kind = kind_of(check().error)

    def still_fails():
        try:
            return kind_of(check().error) == kind
        except Exception:  # The change left a program with no meaning, such as one that lacks a declaration.
            return False

    before = None
    while before != program.text():
        before = program.text()
        for function in reversed(program.functions):
            shrink_block(function.body, still_fails)
        drop_uncalled(program)
        for function in program.functions:
            for expression in expressions_in([*function.body, function.ending]):
                shrink_expression(expression, still_fails)
