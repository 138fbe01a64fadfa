//! Copies pinned files from standard input, and executes the first once all of them have matched.
//!
//! Its arguments are `PATH SIZE SHA256` for each file, and may end in `--` and a command to execute
//! instead. They come from the manifest, so they are measured.
//!
//! Standard input is the host's, and has the files' bytes in the same order.

#![no_std]
#![no_main]

mod system;

use core::ffi::CStr;

use sha2::{Digest, Sha256};
use system::{Arguments, File};

const PIECE_BYTES: usize = 128 << 10;

const NOT_LAUNCHED: &str = "did not come on standard input: this is a Standby instance, which only \
                            a wrapper can start, of the release that built it or a later one";
const ALTERED: &str = "is not the file that was measured: copy the enclave's directory again";
const NO_ROOM: &str = "does not fit in the enclave: build it with a larger --enclave-size";
const BAD_PIN: &str = "is not followed by a size and a SHA-256";

fn main(mut arguments: Arguments) -> ! {
    let mut program = None;
    while let Some(path) = arguments.next().filter(|word| *word != c"--") {
        if let Err(cause) = pin(&mut arguments).ok_or(BAD_PIN).and_then(|pin| copy(path, pin)) {
            system::fail(path, cause);
        }
        program.get_or_insert(path);
    }
    system::fail(arguments.execute(program.unwrap_or_default()), "cannot be executed")
}

struct Pin {
    size: usize,
    sha256: [u8; 32],
}

fn pin(arguments: &mut Arguments) -> Option<Pin> {
    let mut pin = Pin { size: arguments.next()?.to_str().ok()?.parse().ok()?, sha256: [0; 32] };
    hex::decode_to_slice(arguments.next()?.to_bytes(), &mut pin.sha256).ok()?;
    Some(pin)
}

/// Each piece is hashed and written from the same memory of the enclave, so the host cannot show
/// one thing and run another. It reads no byte beyond the file, since the boot line follows.
fn copy(path: &CStr, pin: Pin) -> Result<(), &'static str> {
    let file = File::create(path, pin.size).ok_or(NO_ROOM)?;
    let (mut hash, mut buffer, mut left) = (Sha256::new(), [0; PIECE_BYTES], pin.size);
    while left > 0 {
        let piece = system::read_input(&mut buffer[..left.min(PIECE_BYTES)]).ok_or(NOT_LAUNCHED)?;
        hash.update(piece);
        file.write(piece).ok_or(NO_ROOM)?;
        left -= piece.len();
    }
    if hash.finalize().into_iter().eq(pin.sha256) { Ok(()) } else { Err(ALTERED) }
}
