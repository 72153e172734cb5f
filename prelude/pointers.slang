// Pointers to the elements of buffers and tensors.

enum Access { ReadWrite, Read, Immutable }
enum AddressSpace { Device, UserPointer, GroupShared, Generic }

/// The type of `nullptr`.
struct __NullPointer {}

__intrinsic_type(pointer)
struct Ptr<T>
{
    [__ImplicitConversion] __init(__NullPointer null) {}
    __init<U>(Ptr<U> other) { this = __castPointer<Ptr<T>>(other); }
    __init(uint64_t address) { this = __castPointer<Ptr<T>>(address); }
    __subscript(int index) -> T { [nonmutating] __intrinsic_op(pointer_element) ref; }
    __subscript(uint index) -> T { [nonmutating] __intrinsic_op(pointer_element) ref; }
    __subscript(int64_t index) -> T { [nonmutating] __intrinsic_op(pointer_element) ref; }
    __subscript(uint64_t index) -> T { [nonmutating] __intrinsic_op(pointer_element) ref; }
}

__intrinsic_op(address_of) Ptr<T> __getAddress<T>(__ref T place);
internal __intrinsic_op(pointer_cast) To __castPointer<To, From>(From from);
__intrinsic_op(pointer_is_set) bool __isSet<T>(Ptr<T> pointer);

extension uint64_t { __init<T>(Ptr<T> pointer) { this = __castPointer<uint64_t>(pointer); } }

Ptr<T> operator+<T, I : __BuiltinIntegerType>(Ptr<T> pointer, I count) { return &pointer[int64_t(count)]; }
Ptr<T> operator-<T, I : __BuiltinIntegerType>(Ptr<T> pointer, I count) { return &pointer[-int64_t(count)]; }
__prefix Ptr<T> operator++<T>(inout Ptr<T> pointer) { return pointer += 1; }
__prefix Ptr<T> operator--<T>(inout Ptr<T> pointer) { return pointer -= 1; }
__postfix Ptr<T> operator++<T>(inout Ptr<T> pointer) { return ++pointer - 1; }
__postfix Ptr<T> operator--<T>(inout Ptr<T> pointer) { return --pointer + 1; }
bool operator!<T>(Ptr<T> pointer) { return !__isSet(pointer); }
bool operator==<T>(Ptr<T> pointer, __NullPointer null) { return !__isSet(pointer); }
bool operator!=<T>(Ptr<T> pointer, __NullPointer null) { return __isSet(pointer); }
bool operator==<T>(Ptr<T> a, Ptr<T> b) { return uint64_t(a) == uint64_t(b); }
bool operator!=<T>(Ptr<T> a, Ptr<T> b) { return uint64_t(a) != uint64_t(b); }
bool operator< <T>(Ptr<T> a, Ptr<T> b) { return uint64_t(a) < uint64_t(b); }

T loadAligned<let Alignment : int, T>(Ptr<T> pointer) { return *pointer; }
void storeAligned<let Alignment : int, T>(Ptr<T> pointer, T value) { *pointer = value; }
