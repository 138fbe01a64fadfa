//! The little that the stub needs of a C library, which would cost more to hash than it saves.

use core::{
    arch::{asm, global_asm},
    ffi::{CStr, c_char},
    ptr,
};

const READ: usize = 0;
const WRITE: usize = 1;
const OPEN: usize = 2;
const CLOSE: usize = 3;
const EXECVE: usize = 59;
const FTRUNCATE: usize = 77;
const EXIT_GROUP: usize = 231;
/// `O_WRONLY | O_CREAT | O_EXCL`.
const NEW_FILE: usize = 0o301;
/// `standby_stub::FAILED`.
const FAILED: usize = 65;
const READ_AND_EXECUTE: usize = 0o500;

// The entry point, and the six routines that Rust's `core` may call.
global_asm!(
    ".globl _start, memcpy, memmove, memset, memcmp, bcmp, strlen",
    "_start: mov rdi, rsp; call {start}",
    "memcpy: mov rax, rdi; mov rcx, rdx; rep movsb; ret",
    "memmove: cmp rdi, rsi; jbe memcpy; mov rax, rdi; mov rcx, rdx",
    "    lea rdi, [rdi + rdx - 1]; lea rsi, [rsi + rdx - 1]; std; rep movsb; cld; ret",
    "memset: mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret",
    "memcmp: bcmp: xor eax, eax; mov rcx, rdx; repe cmpsb; seta al; sbb eax, 0; ret",
    "strlen: xor eax, eax; mov rcx, -1; repne scasb; mov rax, -2; sub rax, rcx; ret",
    start = sym start,
);

/// # Safety
/// `stack` is as a process finds it: a count, that many arguments, a null, and the environment.
unsafe extern "C" fn start(stack: *const usize) -> ! {
    // SAFETY: both lie within that layout. A program's first argument is its own name.
    let (next, environment) = unsafe { (stack.add(2.min(*stack + 1)), stack.add(*stack + 2)) };
    crate::main(Arguments { next: next.cast(), environment: environment.cast() })
}

pub(crate) struct Arguments {
    next: *const *const c_char,
    environment: *const *const c_char,
}

impl Arguments {
    pub(crate) fn next(&mut self) -> Option<&'static CStr> {
        // SAFETY: it never moves past the null, and each string ends in a zero and is never freed.
        unsafe {
            let text = Some(*self.next).filter(|text| !text.is_null())?;
            self.next = self.next.add(1);
            Some(CStr::from_ptr(text))
        }
    }

    /// Executes the remaining arguments as a command, or with none, `program` alone. Either gets
    /// the same environment. If that fails, it returns the program's path.
    pub(crate) fn execute(mut self, program: &'static CStr) -> &'static CStr {
        let (alone, rest) = ([program.as_ptr(), ptr::null()], self.next);
        let (program, words) = self.next().map_or((program, alone.as_ptr()), |it| (it, rest));
        // SAFETY: a string, and two lists that end in a null.
        unsafe { call(EXECVE, [program.as_ptr() as _, words as _, self.environment as _]) };
        program
    }
}

pub(crate) struct File(usize);

impl File {
    /// Its size is set first, since Gramine would otherwise double its memory as it grows.
    pub(crate) fn create(path: &CStr, size: usize) -> Option<Self> {
        // SAFETY: the only pointer is to a string.
        unsafe {
            let file = call(OPEN, [path.as_ptr() as _, NEW_FILE, READ_AND_EXECUTE])?;
            call(FTRUNCATE, [file, size, 0]).map(|_| Self(file))
        }
    }

    pub(crate) fn write(&self, bytes: &[u8]) -> Option<()> {
        write(self.0, bytes)
    }
}

/// A file that is open for writing cannot be executed.
impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: it takes no pointer.
        unsafe { call(CLOSE, [self.0, 0, 0]) };
    }
}

fn write(descriptor: usize, bytes: &[u8]) -> Option<()> {
    // SAFETY: it reads only the slice.
    let written = unsafe { call(WRITE, [descriptor, bytes.as_ptr() as _, bytes.len()]) }?;
    (written == bytes.len()).then_some(())
}

/// The part of `buffer` that was filled. `None` at the end, or on a failure.
pub(crate) fn read_input(buffer: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: it writes only the slice.
    let len = unsafe { call(READ, [0, buffer.as_mut_ptr() as _, buffer.len()]) }?;
    buffer.get(..len).filter(|piece| !piece.is_empty())
}

pub(crate) fn fail(path: &CStr, cause: &str) -> ! {
    for part in [b"error: ", path.to_bytes(), b" ", cause.as_bytes(), b"\n"] {
        write(2, part);
    }
    exit()
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    exit()
}

fn exit() -> ! {
    loop {
        // SAFETY: it takes no pointer.
        unsafe { call(EXIT_GROUP, [FAILED, 0, 0]) };
    }
}

/// # Safety
/// The arguments must be valid for the system call `number`.
unsafe fn call(number: usize, [first, second, third]: [usize; 3]) -> Option<usize> {
    let result: isize;
    // SAFETY: the caller vouches for the arguments, and these are the registers that it changes.
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") first, in("rsi") second,
            in("rdx") third, lateout("rcx") _, lateout("r11") _);
    }
    result.try_into().ok()
}
