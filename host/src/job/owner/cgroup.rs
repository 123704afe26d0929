//! The job and the container that a process's control groups name. Anyone may read those.

/// As `docker ps` shows an id.
const SHORT_ID_LEN: usize = 12;

/// The text of `/proc/PID/cgroup`: a line for each hierarchy, which ends in a path.
pub(super) struct Groups(String);

impl Groups {
    pub(super) fn of(pid: u32) -> Self {
        Self(String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/cgroup")).unwrap_or_default()).into_owned())
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(|line| line.splitn(3, ':').nth(2))
    }

    /// The id of its Slurm or Grid Engine job, without a step or a task.
    pub(super) fn job_id(&self) -> Option<String> {
        self.paths().find_map(|path| slurm_job(path).or_else(|| grid_engine_job(path))).map(String::from)
    }

    /// `pod-` and the UID of its Kubernetes pod, or else its container's short id or name.
    pub(super) fn container(&self) -> Option<String> {
        let innermost = |path| str::rsplit(path, '/').find_map(short_id).or_else(|| lxc_name(path));
        self.paths().find_map(pod).or_else(|| self.paths().find_map(innermost).map(String::from))
    }
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The parts of a path after the first that `is_parent`.
fn below(path: &str, is_parent: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
    path.split('/').skip_while(move |part| !is_parent(part)).skip(1)
}

/// Inside a namespace of Slurm's own, the path starts at the job.
fn slurm_job(path: &str) -> Option<&str> {
    let mut parts = below(path, |part| part.contains("slurm")).chain(path.split('/').nth(1));
    parts.find_map(|part| part.strip_prefix("job_").filter(|id| is_number(id)))
}

/// The group is `JOB.TASK`, under a name that each fork of Grid Engine has chosen.
fn grid_engine_job(path: &str) -> Option<&str> {
    let is_grid_engine = |part: &str| {
        let name = part.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
        ["sge", "uge", "age", "ocs", "gcs", "gridengine"].iter().any(|fork| name.eq_ignore_ascii_case(fork))
    };
    let mut jobs = below(path, is_grid_engine).filter(|part| !part.ends_with(".slice"));
    jobs.find_map(|part| part.split('.').find(|word| is_number(word)))
}

/// systemd's names have `_` for the UID's `-`.
fn pod(path: &str) -> Option<String> {
    let is_uid = |uid: &&str| uid.len() >= 32 && uid.chars().all(|c| c.is_ascii_hexdigit() || "-_".contains(c));
    let uid = below(path, |part| part.contains("kubepods"))
        .find_map(|part| Some(part.trim_end_matches(".slice").rsplit_once("pod")?.1).filter(is_uid))?;
    Some(format!("pod-{}", uid.replace('_', "-")))
}

/// Docker, Podman, containerd and CRI-O all name a group by 64 hexadecimal digits.
fn short_id(part: &str) -> Option<&str> {
    let id = part.trim_end_matches(".scope").rsplit(['-', ':']).next()?;
    (id.len() == 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| &id[..SHORT_ID_LEN])
}

fn lxc_name(path: &str) -> Option<&str> {
    path.strip_prefix("/lxc.payload.").or_else(|| path.strip_prefix("/lxc/"))?.split('/').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheduler_s_group_gives_the_job() {
        for (text, id) in [
            ("4:memory:/user.slice\n3:devices:/slurm/uid_1000/job_4711/step_0\n", Some("4711")),
            ("3:freezer:/slurm_node7/uid_1000/job_4711/step_batch", Some("4711")),
            ("0::/system.slice/slurmstepd.scope/job_4711/step_0/user/task_0", Some("4711")),
            ("0::/job_4711/step_0/user/task_0", Some("4711")),
            ("5:cpuset:/UGE/4711.3", Some("4711")),
            ("5:cpuset:/sge/4711.1/0", Some("4711")),
            ("0::/ocs6444.slice/ocs6444-jobs.slice/ocs6444.4711.1.scope", Some("4711")),
            ("0::/system.slice/slurmd.service", None),
            ("0::/system.slice/sgeexecd.service", None),
            ("0::/user.slice/user-1000.slice/session-4.scope", None),
            ("0::/build/job_7", None),
            ("", None),
        ] {
            assert_eq!(Groups(text.into()).job_id().as_deref(), id, "{text}");
        }
    }

    #[test]
    fn a_runtime_s_group_gives_the_container_or_the_pod() {
        let (short, pod) = (Some("0123456789ab"), Some("pod-5f1c2d3e-0000-4000-8000-00000000abcd"));
        for (text, container) in [
            ("9:name=systemd:/\n4:memory:/docker/ID", short),
            ("0::/system.slice/docker-ID.scope", short),
            ("0::/user.slice/user-1000.slice/user@1000.service/user.slice/libpod-ID.scope/container", short),
            ("4:memory:/kubepods/burstable/pod5f1c2d3e-0000-4000-8000-00000000abcd/ID", pod),
            ("0::/kubepods.slice/kubepods-pod5f1c2d3e_0000_4000_8000_00000000abcd.slice/cri-containerd-ID.scope", pod),
            ("0::/lxc.payload.trainer/system.slice/ssh.service", Some("trainer")),
            ("0::/system.slice/docker.service", None),
            ("0::/", None),
        ] {
            let groups = Groups(text.replace("ID", &"0123456789abcdef".repeat(4)));
            assert_eq!(groups.container().as_deref(), container, "{text}");
        }
    }
}
