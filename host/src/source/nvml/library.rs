//! Finding NVML, starting it, and saying why when that fails.

use std::error::Error as _;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use libloading::Library;

use super::abi;
use super::api::Api;
use super::error::Error;
use crate::source::Unavailable;
use crate::sys::Heartbeat;

const NAME: &str = "libnvidia-ml.so.1";

/// Where it may lie out of the loader's sight: WSL2, GKE, a GPU Operator host, Jetson.
const OTHER_FOLDERS: [&str; 7] = [
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",
    "/home/kubernetes/bin/nvidia/lib64",
    "/run/nvidia/driver/usr/lib/x86_64-linux-gnu",
    "/run/nvidia/driver/usr/lib64",
    "/usr/lib/aarch64-linux-gnu/nvidia",
    "/usr/lib/aarch64-linux-gnu/tegra",
];

/// NVML, initialised until this is dropped.
pub(super) struct Session {
    api: Api,
    /// NVML counts its clients, so one shutdown too many could end the session of another in this process.
    is_started: AtomicBool,
}

impl Session {
    /// Starts the library that the loader finds or, failing that, one from the other usual places.
    pub(super) fn find() -> Result<Self, Unavailable> {
        Self::start(Path::new(NAME)).or_else(|unavailable| {
            let mut others = OTHER_FOLDERS.iter().map(|folder| Path::new(folder).join(NAME));
            others.find_map(|path| Self::start(&path).ok()).ok_or(unavailable)
        })
    }

    pub(super) fn start(path: &Path) -> Result<Self, Unavailable> {
        // SAFETY: NVML's initialisers ask nothing of us.
        let library = unsafe { Library::new(path) }.map_err(|error| not_loaded(&error))?;
        // SAFETY: the name says that it is NVML. It is unloaded only on the ways out that drop `api` too.
        let api = unsafe { Api::bind(&library) };
        if let Some(stub) = file_of(&api).filter(|file| file.parent().is_some_and(|folder| folder.ends_with("stubs"))) {
            // Its `init` would print a banner on our caller's stdout.
            let cause = format!("{} is CUDA's stub, not the driver's library", stub.display());
            return Err(Unavailable::new(cause, "take its folder out of LD_LIBRARY_PATH"));
        }
        // After a failure it is unloaded, so that a later attempt sees an upgraded library.
        api.init().map_err(not_started)?;
        // Once started, it has a thread and exit handlers that must not lose their code.
        std::mem::forget(library);
        Ok(Self { api, is_started: true.into() })
    }

    pub(super) fn with_heartbeat(mut self, heartbeat: Option<Arc<Heartbeat>>) -> Self {
        self.api.heartbeat = heartbeat;
        self
    }

    /// Connects to the driver anew. Every handle goes stale.
    pub(super) fn restart(&self) -> Result<(), Error> {
        self.stop();
        self.init().inspect(|()| self.is_started.store(true, Ordering::Relaxed))
    }

    fn stop(&self) {
        if self.is_started.swap(false, Ordering::Relaxed) {
            self.shutdown().ok();
        }
    }
}

impl std::ops::Deref for Session {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.stop();
    }
}

fn file_of(api: &Api) -> Option<PathBuf> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: where `dladdr` succeeds it has filled `info`, with a C string that lives while the library is loaded.
    let name = unsafe {
        (libc::dladdr(api.address()?, info.as_mut_ptr()) != 0).then(|| CStr::from_ptr(info.assume_init().dli_fname))?
    };
    Path::new(OsStr::from_bytes(name.to_bytes())).canonicalize().ok()
}

fn not_loaded(error: &libloading::Error) -> Unavailable {
    let detail = error.source().map_or_else(|| error.to_string(), ToString::to_string);
    let is_missing = detail.starts_with(NAME) && detail.contains("No such file");
    let cause = format!("cannot load {NAME}: {}", if is_missing { "file not found" } else { &detail });
    Unavailable::new(cause, "install the NVIDIA driver, or start the container with GPU access")
}

/// In our own words: the stub's `nvmlErrorString` gives its banner for every code.
pub(super) fn not_started(error: Error) -> Unavailable {
    const SEE_THE_LOG: &str = "look for 'NVRM' in dmesg; the GPU may need a reset";
    let (cause, remedy) = match error.0 {
        abi::DRIVER_NOT_LOADED => (
            "the NVIDIA driver is not loaded, or the library is CUDA's stub".into(),
            "load the driver (modprobe nvidia), and take any 'stubs' folder out of LD_LIBRARY_PATH",
        ),
        abi::LIB_RM_VERSION_MISMATCH => (
            format!("the library's version is not that of the kernel module{}", module_version().unwrap_or_default()),
            "reboot, or reload the nvidia module, to finish the driver's upgrade",
        ),
        abi::NO_PERMISSION | abi::OPERATING_SYSTEM => (
            "no permission to use the NVIDIA driver".into(),
            "get access to /dev/nvidia*: join their group, or ask the scheduler or the container runtime for a GPU",
        ),
        abi::GPU_NOT_FOUND => ("there is no NVIDIA GPU".into(), "ask the scheduler or the container runtime for a GPU"),
        abi::FUNCTION_NOT_FOUND | abi::LIBRARY_NOT_FOUND => {
            (format!("{NAME} is incomplete"), "install the NVIDIA driver again")
        }
        abi::UNKNOWN => (
            "unknown error (999)".into(),
            "a container may have lost access to its GPUs: restart it. Otherwise look for 'NVRM' in dmesg",
        ),
        code if error.absence() == gpulse_core::Absence::Lost => {
            (format!("a GPU cannot be reached (error {code})"), SEE_THE_LOG)
        }
        code => (format!("error {code}"), SEE_THE_LOG),
    };
    Unavailable::new(format!("cannot start NVML: {cause}"), remedy)
}

/// The kernel module's version, as the end of a sentence.
fn module_version() -> Option<String> {
    let text = std::fs::read_to_string("/proc/driver/nvidia/version").ok()?;
    let is_version = |word: &&str| word.contains('.') && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
    text.split_whitespace().find(is_version).map(|version| format!(", {version}"))
}
