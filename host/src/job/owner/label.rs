//! A process's label: its program, and for an interpreter its script or module.
//!
//! Recordings are mailed around, and arguments hold passwords. So where it is not certain that a word names the
//! script, the label is the program alone.

use crate::sys::procfs;

const MAX_LEN: usize = 128;

/// Interpreters other than Python, each with the endings of its scripts.
const INTERPRETERS: [(&str, &[&str]); 10] = [
    ("bash", &[".sh", ".bash"]),
    ("java", &[".jar"]),
    ("julia", &[".jl"]),
    ("lua", &[".lua"]),
    ("luajit", &[".lua"]),
    ("node", &[".js", ".mjs", ".cjs", ".ts"]),
    ("perl", &[".pl"]),
    ("Rscript", &[".R", ".r"]),
    ("ruby", &[".rb"]),
    ("sh", &[".sh"]),
];

/// The label of a command line. `command` is the kernel's name for the process.
pub(super) fn of(words: &[String], command: &str) -> Option<String> {
    let label = match words.split_first() {
        Some((first, arguments)) if !first.is_empty() && !first.contains(char::is_whitespace) => {
            let program = file_name(first);
            script(program, arguments).map_or_else(|| program.to_owned(), |script| format!("{program} {script}"))
        }
        // A process that sets its own title puts all that it likes into the first word, and the kernel's name with it.
        _ => command.split_whitespace().next()?.to_owned(),
    };
    Some(procfs::cut::<MAX_LEN>(&label).as_str().to_owned())
}

fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

fn script(program: &str, arguments: &[String]) -> Option<String> {
    let language = program.split(|c: char| !c.is_ascii_alphabetic()).next()?;
    let mut arguments = arguments.iter().map(String::as_str);
    if ["python", "pypy"].contains(&language) && !program.contains(['-', '_']) {
        return python_script(arguments);
    }
    let (_, endings) = INTERPRETERS.iter().find(|(name, _)| *name == language)?;
    // After one of these, the next word is code or a list of libraries.
    let takes_text = |word: &str| {
        let is_short = !word.starts_with("--") && word.len() <= 4;
        (is_short && word.contains(['c', 'e', 'E', 'p', 's'])) || ["--eval", "--print", "-classpath"].contains(&word)
    };
    let is_passed_over = |word: &str| (word.starts_with('-') && word != "-") || word.parse::<u32>().is_ok();
    let word = arguments.find(|word| !is_passed_over(word) || takes_text(word))?;
    endings.iter().any(|ending| word.ends_with(ending)).then(|| file_name(word).to_owned())
}

/// Follows Python's own rules for its options.
fn python_script<'a>(mut arguments: impl Iterator<Item = &'a str>) -> Option<String> {
    loop {
        let word = arguments.next()?;
        match word.strip_prefix('-') {
            None => return Some(file_name(word).to_owned()).filter(|name| !name.is_empty()),
            Some("") => return None,
            Some("-check-hash-based-pycs") => _ = arguments.next(),
            Some(long) if long.starts_with('-') => {}
            Some(letters) => {
                let Some(at) = letters.find(['c', 'm', 'W', 'X']) else { continue };
                let (option, attached) = letters[at..].split_at(1);
                let value = if attached.is_empty() { arguments.next()? } else { attached };
                match option {
                    "c" => return None,
                    "m" => return Some(format!("-m {value}")),
                    _ => {}
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_names_the_script_and_no_other_argument() {
        for (line, label) in [
            ("/opt/env/bin/python3|/home/a/train.py|--token|secret", "python3 train.py"),
            ("python3.12|-u|-W|ignore|-Xdev|--|train.py|secret", "python3.12 train.py"),
            ("python|-um|torch.distributed.run|secret.py", "python -m torch.distributed.run"),
            ("python|-mvllm|secret", "python -m vllm"),
            ("python3|/usr/local/bin/torchrun|secret.py", "python3 torchrun"),
            ("python3|-c|key = 'secret'|secret.py", "python3"),
            ("python3|-Bcsecret|secret.py", "python3"),
            ("python3|-|secret", "python3"),
            ("python-tool|secret", "python-tool"),
            ("julia|-t|4|--project=secret|model.jl|secret.jl", "julia model.jl"),
            ("java|-Xmx4g|-jar|lib/app.jar|secret", "java app.jar"),
            ("java|-cp|secret.jar|Main", "java"),
            ("bash|-lc|run --key secret.sh", "bash"),
            ("sh|secret|job.sh", "sh"),
            ("./gmx_mpi|mdrun|secret.py", "gmx_mpi"),
            ("server --key /etc/secret", "kernel-name"),
            ("", "kernel-name"),
        ] {
            let words: Vec<String> = line.split('|').map(Into::into).collect();
            assert_eq!(of(&words, "kernel-name --k").as_deref(), Some(label), "{line}");
        }
        assert_eq!(of(&["é".repeat(999)], "").unwrap().len(), MAX_LEN);
    }
}
