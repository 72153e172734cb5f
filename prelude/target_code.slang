// Code in a target's own language.

// The parser turns `__target_switch` and `__intrinsic_asm` into the first three.
__intrinsic_op(is_target_case) bool __isTargetCase(String cases, int number);
__intrinsic_op(foreign_code) T __foreignValue<T>(String code);
__intrinsic_op(foreign_code) void __foreignCode(String code);
__intrinsic_op(foreign_declaration) void __requirePrelude(String code);
