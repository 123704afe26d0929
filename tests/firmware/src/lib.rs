//! The board: start-up, the host's files through semihosting, a stack gauge, and a panic handler that cannot link.
//!
//! Each program defines `main`, which returns whether it succeeded. There is no allocator.

#![no_std]

mod runtime;
pub mod trace;

use core::arch::{asm, naked_asm};
use core::ffi::CStr;

use gpulse_core::codec::FrameSink;

const PAINT: u32 = 0xC5C5_C5C5;

unsafe extern "C" {
    safe fn main() -> bool;
    safe fn a_panic_path_remains() -> !;
    static stack_bottom: u32;
    static stack_top: u32;
}

/// Unless a program defines what this calls, it links only if the optimiser has removed every way to get here.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    a_panic_path_remains()
}

#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn reset() -> ! {
    naked_asm!(
        // Switch on the floating-point unit.
        "ldr r0, =0xE000ED88",
        "mov r1, #0xF00000",
        "str r1, [r0]",
        "dsb",
        "isb",
        // Paint the whole stack, so that its deepest use shows afterwards.
        "ldr r0, ={bottom}",
        "ldr r1, ={paint}",
        "1: str r1, [r0], #4",
        "cmp r0, sp",
        "blo 1b",
        "bl {main}",
        "b {exit}",
        ".ltorg",
        bottom = sym stack_bottom,
        paint = const PAINT,
        main = sym main,
        exit = sym exit,
    )
}

#[unsafe(no_mangle)]
extern "C" fn fault() -> ! {
    exit(false)
}

/// The most stack that has been in use, in bytes. All of a program's state is on it, so this is its RAM.
pub fn peak_stack() -> usize {
    let (bottom, top) = (&raw const stack_bottom, &raw const stack_top);
    let words = (top.addr() - bottom.addr()) / 4;
    // SAFETY: these addresses are the board's RAM, and it has one thread.
    let is_paint = |word: &usize| unsafe { bottom.wrapping_add(*word).read_volatile() } == PAINT;
    4 * (words - (0..words).take_while(is_paint).count())
}

/// Asks the host, by Arm's semihosting protocol.
///
/// # Safety
/// `argument` must be what `operation` expects.
unsafe fn ask_host(operation: usize, argument: usize) -> usize {
    let answer;
    // SAFETY: the caller's promise.
    unsafe { asm!("bkpt 0xab", inout("r0") operation => answer, in("r1") argument, options(nostack)) };
    answer
}

/// Ends the program, and with it the emulator.
pub extern "C" fn exit(succeeded: bool) -> ! {
    const EXIT: usize = 0x18;
    loop {
        // SAFETY: it takes a reason, by value.
        unsafe { ask_host(EXIT, if succeeded { 0x20026 } else { 0x20023 }) };
    }
}

/// A file in the host's working directory, which stands in for a sensor or a serial line. Errors end the program.
#[derive(Debug)]
pub struct HostFile(usize);

impl HostFile {
    /// Opens a file to read.
    pub fn open(name: &CStr) -> Self {
        Self::with_mode(name, 1)
    }

    /// Opens a file to write.
    pub fn create(name: &CStr) -> Self {
        Self::with_mode(name, 5)
    }

    fn with_mode(name: &CStr, mode: usize) -> Self {
        const OPEN: usize = 1;
        let block = [name.as_ptr() as usize, mode, name.count_bytes()];
        // SAFETY: it takes a name, a mode and the name's length.
        let handle = unsafe { ask_host(OPEN, block.as_ptr() as usize) };
        if handle == usize::MAX { exit(false) } else { Self(handle) }
    }

    /// The next little-endian numbers; `None` at the end.
    pub fn read<const N: usize>(&mut self) -> Option<[i64; N]> {
        let mut words = [[0; 8]; N];
        (self.read_some(words.as_flattened_mut()).len() == 8 * N).then(|| words.map(i64::from_le_bytes))
    }

    /// The next bytes; none at the end.
    pub fn read_some<'a>(&mut self, buffer: &'a mut [u8]) -> &'a [u8] {
        const READ: usize = 6;
        let block = [self.0, buffer.as_mut_ptr() as usize, buffer.len()];
        // SAFETY: it takes a handle and a writable buffer. It answers with the count that it left unfilled.
        let unfilled = unsafe { ask_host(READ, block.as_ptr() as usize) };
        buffer.get(..buffer.len().saturating_sub(unfilled)).unwrap_or_default()
    }

    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) {
        const WRITE: usize = 5;
        let block = [self.0, bytes.as_ptr() as usize, bytes.len()];
        // SAFETY: it takes a handle and a buffer. It answers with the count that it left unwritten.
        if unsafe { ask_host(WRITE, block.as_ptr() as usize) } != 0 {
            exit(false);
        }
    }
}

impl FrameSink for HostFile {
    fn frame(&mut self, frame: &[u8]) {
        self.write(frame);
    }
}
