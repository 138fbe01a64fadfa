//! Puts the shield's library into the `standby` command, so that one file is a whole installation.
//!
//! Cargo builds the library of a dependency, but has no stable way to say where. It does tell the
//! compiler, and a macro runs inside the compiler.

// Internal: see "Libraries" in docs/compatibility.md.
#![doc(hidden)]

use proc_macro::TokenStream;

/// The bytes of `standby-preload`, on which the caller must depend. There are none if the caller is
/// only being checked, or the platform has no such library.
#[proc_macro]
pub fn preload_bytes(_: TokenStream) -> TokenStream {
    let library = std::env::args().find_map(|word| {
        Some(format!("{}.so", word.strip_prefix("standby_preload=")?.strip_suffix(".rlib")?))
    });
    let library = library.and_then(|path| std::fs::canonicalize(path).ok());
    let code = library.map_or("&[]".into(), |path| format!("include_bytes!({path:?})"));
    code.parse().expect("a path is quoted as a string is")
}
