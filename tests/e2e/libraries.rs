//! A program that uses every public item of the three libraries, as it was released.
//!
//! The compiler is the check, so none of it runs. Add what a release adds, and change nothing that
//! is here: whatever stops it compiling would stop a user's program too.

/// Every type has every trait.
macro_rules! implements {
    ($($type:ty),+ => $($traits:tt)+) => {
        const _: fn() = || {
            fn check<T: $($traits)+>() {}
            $(check::<$type>();)+
        };
    };
}

/// The type has public fields of these names and types.
macro_rules! fields {
    ($type:ty { $($field:ident: $kind:ty),+ $(,)? }) => {
        const _: fn(&$type) = |value| { $(let _: &$kind = &value.$field;)+ };
    };
}

/// The enum has these variants, which hold nothing.
macro_rules! variants {
    ($type:ty: $($variant:ident)+) => {
        const _: &[$type] = &[$(<$type>::$variant),+];
    };
}

mod client;
mod meter_client;
mod meter_files;
mod runtime;
mod shared_types;

/// What a call gives, which it must be able to do on any of tokio's threads.
fn _awaited<T>(_call: impl Future<Output = T> + Send) -> T {
    unreachable!("it is only compiled")
}
