//! The harness of the end-to-end tests: the real binary, on the fake NVML, in a folder of its own.

mod allocator;
mod scripted;
mod terminal;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use allocator::CountingAllocator;
use rustix::process::{Pid, Signal};
pub use scripted::Scripted;
use serde_json::Value;
use tempfile::TempDir;
pub use terminal::Terminal;

/// The repository's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this package is inside the workspace")
}

/// A path under `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    root().join("tests/fixtures").join(name)
}

/// `target/debug`, once the binary and the fake NVML in it are up to date.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    // These describe the running test. Build scripts that watch them would run again at every switch.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("CARGO_PKG_")) {
        cargo.env_remove(name);
    }
    // This package is named too, so that features resolve as they did for the test and its dependencies are reused.
    cargo.args(["build", "--quiet", "-p", "gpulse", "-p", "gpulse-fake-nvml", "-p", "gpulse-tests"]);
    assert!(cargo.current_dir(root()).status().expect("cargo runs").success(), "the build failed");
    let test = std::env::current_exe().expect("the test has a path");
    test.ancestors().nth(3).expect("tests run from target/PROFILE/deps").join("debug")
});

/// The `gpulse` binary.
pub fn binary() -> PathBuf {
    BUILT.join("gpulse")
}

/// The fake `libnvidia-ml.so.1`, under the name that cargo gives it.
pub fn fake_nvml() -> PathBuf {
    BUILT.join("libgpulse_fake_nvml.so")
}

/// A temporary folder in which commands run, with `lib/` as their library path and `bin/` first on their `PATH`.
#[derive(Debug)]
pub struct Sandbox {
    folder: TempDir,
    script: String,
}

impl Sandbox {
    /// A machine with no GPU, even if the real one has some.
    pub fn without_gpu() -> Self {
        let sandbox = Self::empty(String::new());
        sandbox.write("lib/libnvidia-ml.so.1", "not a library");
        sandbox.write_program("bin/nvidia-smi", "#!/bin/sh\necho 'No devices were found'; exit 6\n");
        sandbox
    }

    /// A machine whose fake NVML plays `script`, which is the value of `FAKE_NVML`.
    pub fn with_nvml(script: &str) -> Self {
        let sandbox = Self::empty(script.to_owned());
        std::os::unix::fs::symlink(fake_nvml(), sandbox.path("lib/libnvidia-ml.so.1")).expect("the link is made");
        sandbox
    }

    fn empty(script: String) -> Self {
        let sandbox = Self { folder: TempDir::new().expect("a temporary folder"), script };
        for folder in ["lib", "bin", "sys"] {
            std::fs::create_dir(sandbox.path(folder)).expect("the folder is made");
        }
        sandbox
    }

    /// A path inside the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().expect("it is inside the folder")).expect("the folder is made");
        std::fs::write(&path, content).expect("the file is written");
        path
    }

    /// Writes an executable script.
    pub fn write_program(&self, name: &str, script: &str) -> PathBuf {
        // Another process writes it: a descriptor of ours could leak into a parallel test's fork, giving ETXTBSY.
        let draft = self.write(&format!("{name}.draft"), script);
        let status = Command::new("install").arg("-m755").arg(&draft).arg(self.path(name)).status();
        assert!(status.expect("install runs").success());
        self.path(name)
    }

    /// A file's text.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("cannot read {name}: {error}"))
    }

    /// Any program, set to run in the folder, with `gpulse` on its `PATH` and none of the caller's GPU settings.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = [self.path("bin"), BUILT.clone()].into_iter().chain(std::env::split_paths(&inherited));
        let mut command = Command::new(program);
        command.current_dir(self.folder.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::join_paths(path).expect("no colon in a path")).env("TZ", "UTC");
        command.env("LD_LIBRARY_PATH", self.path("lib")).env("FAKE_NVML", &self.script);
        command.env("GPULSE_SYSFS", self.path("sys"));
        command
    }

    /// `gpulse` with these arguments, which are split at spaces.
    pub fn gpulse(&self, arguments: &str) -> Command {
        let mut command = self.command(binary());
        command.args(arguments.split_whitespace());
        command
    }

    /// `gpulse` with these arguments, and then a shell script as the job.
    pub fn job(&self, arguments: &str, script: &str) -> Command {
        let mut command = self.gpulse(arguments);
        command.args(["--", "sh", "-c", script]);
        command
    }

    /// The JSON report of a file in the folder; `None` while that cannot be read yet.
    pub fn report(&self, name: &str) -> Option<Value> {
        serde_json::from_str(&self.run(&format!("report --json {name}")).stdout).ok()
    }

    /// The samples with a value that a file has of one GPU's metric, as Unix microseconds and value.
    pub fn series(&self, name: &str, gpu: u16, metric: &str) -> Vec<(i64, f64)> {
        let export = self.run(&format!("export --format jsonl {name}"));
        let samples = export.stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let wanted =
            samples.filter(|sample| sample["gpu"] == gpu && sample["metric"] == metric && sample["pid"].is_null());
        wanted.filter_map(|sample| Some((sample["time_us"].as_i64()?, sample["value"].as_f64()?))).collect()
    }

    /// Waits until a file exists.
    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        eventually(&format!("{name} exists"), || self.path(name).exists().then_some(()));
    }

    /// Runs the calling test again in this sandbox, where a library that it loads is the fake, and calls `body` there.
    pub fn enter(script: &str, body: impl FnOnce()) {
        if std::env::var_os("GPULSE_IN_SANDBOX").is_some() {
            return body();
        }
        let (sandbox, test) = (Self::with_nvml(script), std::thread::current());
        let mut command = sandbox.command(std::env::current_exe().expect("the test has a path"));
        command.args(["--exact", test.name().expect("a test's thread has its name")]).env("GPULSE_IN_SANDBOX", "1");
        let inner = Finished::of(&mut command);
        assert!(inner.code == Some(0) && inner.stdout.contains("1 passed"), "{}{}", inner.stdout, inner.stderr);
    }

    /// Runs `gpulse` to its end.
    pub fn run(&self, arguments: &str) -> Finished {
        Finished::of(&mut self.gpulse(arguments))
    }
}

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Finished {
    /// Its exit code; `None` if a signal ended it.
    pub code: Option<i32>,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Finished {
    /// Runs a command to its end.
    pub fn of(command: &mut Command) -> Self {
        command.output().expect("the command starts").into()
    }

    /// Asserts that it exited with 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        self
    }

    /// Its output as one JSON value, having exited with 0.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok().stdout).expect("the output is JSON")
    }

    /// Its output as a JSON value on each line, having exited with 0.
    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        self.ok().stdout.lines().map(|line| serde_json::from_str(line).expect("the line is JSON")).collect()
    }
}

/// A command in the background, with its output captured. It is killed if the test ends first.
#[derive(Debug)]
pub struct Running(Option<Child>);

impl Running {
    /// Starts a command.
    pub fn start(command: &mut Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("the command starts")))
    }

    /// The process, for its pipes.
    pub fn child(&mut self) -> &mut Child {
        self.0.as_mut().expect("only `finish` takes it")
    }

    /// Its pid.
    pub fn pid(&mut self) -> Pid {
        Pid::from_child(self.child())
    }

    /// Sends it a signal.
    pub fn signal(&mut self, signal: Signal) {
        rustix::process::kill_process(self.pid(), signal).expect("the signal is sent");
    }

    /// Waits for its end.
    pub fn finish(mut self) -> Finished {
        self.0.take().expect("it is still ours").wait_with_output().expect("it can be waited for").into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

/// Polls until `probe` gives something. The deadline is there only so that a broken build fails rather than hangs.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(90);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}
