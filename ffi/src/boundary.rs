//! What every entry point does with raw arguments, and with failure.
//!
//! The `unsafe` functions here all ask the same of their caller, and the header asks it of C: a pointer is null, or
//! else valid for the size given and for as long as the result is used.

use core::ffi::{CStr, c_char};
use core::ptr::NonNull;

use crate::status::{GPULSE_BAD_VALUE, GPULSE_NULL_POINTER, GPULSE_OK, gpulse_status};

/// Why a call failed.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: gpulse_status,
    /// What happened and what to do, where there is more to say than the status does.
    #[cfg(feature = "std")]
    pub(crate) detail: Option<String>,
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl From<gpulse_status> for Failure {
    fn from(status: gpulse_status) -> Self {
        Self {
            status,
            #[cfg(feature = "std")]
            detail: None,
        }
    }
}

/// Runs the body of an entry point, so that neither an error nor a panic leaves it except as a status.
#[cfg(feature = "std")]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> gpulse_status {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(body)) {
        Ok(Ok(())) => GPULSE_OK,
        Ok(Err(failure)) => crate::last_error::remember(failure.status, failure.detail),
        Err(panic) => crate::last_error::remember_panic(&*panic),
    }
}

/// Runs the body of an entry point. This build has no panic path.
#[cfg(not(feature = "std"))]
pub(crate) fn guard(body: impl FnOnce() -> Outcome) -> gpulse_status {
    body().map_or_else(|failure| failure.status, |()| GPULSE_OK)
}

/// Refuses a null or misaligned pointer.
pub(crate) fn checked<T>(pointer: *const T) -> Outcome<NonNull<T>> {
    let pointer = NonNull::new(pointer.cast_mut()).ok_or(GPULSE_NULL_POINTER)?;
    if pointer.is_aligned() { Ok(pointer) } else { Err(GPULSE_BAD_VALUE.into()) }
}

pub(crate) unsafe fn borrow<'a, T>(pointer: *const T) -> Outcome<&'a T> {
    // SAFETY: it is aligned and not null, and so valid.
    Ok(unsafe { checked(pointer)?.as_ref() })
}

/// An array, which may be null if it is empty.
pub(crate) unsafe fn array<'a, T>(first: *const T, count: usize) -> Outcome<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    core::alloc::Layout::array::<T>(count).map_err(|_| GPULSE_BAD_VALUE)?;
    // SAFETY: it is aligned, not null and of a possible size, and so valid.
    Ok(unsafe { NonNull::slice_from_raw_parts(checked(first)?, count).as_ref() })
}

pub(crate) unsafe fn text<'a>(pointer: *const c_char) -> Outcome<&'a str> {
    let first = checked(pointer)?.cast::<u8>();
    // `CStr::from_ptr` calls libc's strlen, and so would the optimiser in place of a plain loop.
    // SAFETY: a C string is readable up to its NUL.
    let len = (0..usize::MAX).take_while(|at| unsafe { first.add(*at).read_volatile() } != 0).count();
    // SAFETY: that many bytes and a NUL have just been read.
    let string = unsafe { CStr::from_bytes_with_nul_unchecked(array(first.as_ptr(), len + 1)?) };
    string.to_str().map_err(|_| GPULSE_BAD_VALUE.into())
}

pub(crate) unsafe fn optional_text<'a>(pointer: *const c_char) -> Outcome<Option<&'a str>> {
    // SAFETY: the caller's promise is passed on.
    (!pointer.is_null()).then(|| unsafe { text(pointer) }).transpose()
}

/// A struct that later releases may lengthen. All zeros is a valid value of it, and it has no padding.
pub(crate) trait Growable: Copy {
    /// Its size in the first release. This must be written out as soon as a field is added.
    const FIRST_SIZE: usize = size_of::<Self>();
}

/// Reads a struct of the caller's release. Fields that it lacks are zero, and so must be those that ours lacks.
pub(crate) unsafe fn read_growable<T: Growable>(pointer: *const T, size: usize) -> Outcome<T> {
    // SAFETY: the caller's promise is passed on.
    let given = unsafe { array(checked(pointer)?.cast::<u8>().as_ptr(), size) }?;
    if size < T::FIRST_SIZE || given.iter().skip(size_of::<T>()).any(|byte| *byte != 0) {
        return Err(GPULSE_BAD_VALUE.into());
    }
    let mut ours = core::mem::MaybeUninit::<T>::zeroed();
    // SAFETY: both sides have at least that many bytes, and zeros are valid for the rest.
    unsafe {
        ours.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(given.as_ptr(), size.min(size_of::<T>()));
        Ok(ours.assume_init())
    }
}

/// Where a result goes. It is checked before the work is done, so that a bad pointer leaves everything as it was.
pub(crate) struct Out<T> {
    target: NonNull<T>,
    size: usize,
}

impl<T: Copy> Out<T> {
    pub(crate) unsafe fn new(pointer: *mut T) -> Outcome<Self> {
        Ok(Self { target: checked(pointer)?, size: size_of::<T>() })
    }

    /// For a result that the caller need not want.
    pub(crate) unsafe fn optional(pointer: *mut T) -> Outcome<Self> {
        let nowhere = Self { target: NonNull::dangling(), size: 0 };
        // SAFETY: the caller's promise is passed on.
        if pointer.is_null() { Ok(nowhere) } else { unsafe { Self::new(pointer) } }
    }

    /// For a struct of the caller's release. Fields that ours lacks are set to zero.
    pub(crate) unsafe fn growable(pointer: *mut T, size: usize) -> Outcome<Self>
    where
        T: Growable,
    {
        let target = checked(pointer)?;
        if size < T::FIRST_SIZE { Err(GPULSE_BAD_VALUE.into()) } else { Ok(Self { target, size }) }
    }

    pub(crate) fn give(self, value: T) -> Outcome {
        let (target, shared) = (self.target.cast::<u8>(), self.size.min(size_of::<T>()));
        // SAFETY: whoever made this promised `size` writable bytes.
        unsafe {
            target.copy_from_nonoverlapping(NonNull::from(&value).cast(), shared);
            target.add(shared).write_bytes(0, self.size - shared);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::GPULSE_PANIC;

    /// A struct that had one field in its first release, and has two now.
    impl Growable for [u32; 2] {
        const FIRST_SIZE: usize = 4;
    }

    fn read(given: &[u32]) -> Result<[u32; 2], gpulse_status> {
        // SAFETY: the size is the slice's own.
        unsafe { read_growable(given.as_ptr().cast(), size_of_val(given)) }.map_err(|failure| failure.status)
    }

    #[test]
    fn structs_of_older_and_newer_releases_are_read() {
        assert_eq!(read(&[7]), Ok([7, 0]));
        assert_eq!(read(&[7, 8, 0]), Ok([7, 8]));
        assert_eq!(read(&[7, 8, 9]), Err(GPULSE_BAD_VALUE));
        assert_eq!(read(&[]), Err(GPULSE_BAD_VALUE));
    }

    #[test]
    fn structs_of_older_and_newer_releases_are_written() {
        for (size, expected) in [(4, [7, 1, 1, 1]), (12, [7, 8, 0, 1])] {
            let mut target = [1_u32; 4];
            // SAFETY: the size is within the array.
            unsafe { Out::<[u32; 2]>::growable(target.as_mut_ptr().cast(), size) }.unwrap().give([7, 8]).unwrap();
            assert_eq!(target, expected);
        }
    }

    #[test]
    fn a_panic_becomes_a_status() {
        assert_eq!(guard(|| panic!("on purpose")), GPULSE_PANIC);
    }
}
