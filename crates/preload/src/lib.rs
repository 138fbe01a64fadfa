//! The hooks that put the shield between a program and its C library.
//!
//! `LD_PRELOAD` has the loader find these functions before glibc's. Each turns its arguments into
//! safe types, and asks `standby-inner-shield`, which decides. The shield's own calls come here too,
//! and [`gate`] passes them on.
//!
//! **Safety.** Each hook is `unsafe` as the function that it replaces is: its pointers are valid if
//! the program keeps to that function's contract. No hook keeps one past its return.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]
#![cfg(all(target_arch = "x86_64", target_os = "linux", target_env = "gnu", not(test)))]
#![allow(unsafe_code, unsafe_op_in_unsafe_fn)]

#[macro_use]
mod gate;

mod address;
mod descriptors;
mod files;
mod life;
mod refusals;
mod sockets;
mod streams;
mod transfers;
