//! How the runtime declares the fields and functions that generated code touches.

/// A word-sized field of a `#[repr(C)]` struct, by its offset.
#[derive(Clone, Copy)]
pub struct Field(pub usize);

/// Declares a [`Field`], and has the compiler check that it is one word.
#[macro_export]
macro_rules! field {
    ($owner:ty, $name:ident) => {{
        const fn one_word<O, F>(_: fn(&O) -> &F) {
            assert!(size_of::<F>() == 8);
        }
        one_word(|owner: &$owner| &owner.$name);
        $crate::abi::Field(std::mem::offset_of!($owner, $name))
    }};
}

/// A function of `N` words that returns one.
#[derive(Clone, Copy)]
pub struct Helper<const N: usize>(pub *const ());

/// Declares each function as a [`Helper`] constant. Its body must not panic: one that can goes
/// through `CallContext::guard`.
#[macro_export]
macro_rules! helpers {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        $(#[$doc])*
        pub const $name: $crate::abi::Helper<{ [$(stringify!($argument)),*].len() }> = {
            const { assert!(size_of::<$result>() == 8 $(&& size_of::<$type>() == 8)*) };
            extern "C" fn entry($($argument: $type),*) -> $result $body
            $crate::abi::Helper(entry as *const ())
        };
    )*};
}
