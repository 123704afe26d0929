//! The README and the manual say what the product does.

use std::path::PathBuf;

use gpulse_tests::{Finished, Sandbox, root};

fn page(name: &str) -> String {
    std::fs::read_to_string(root().join(name)).unwrap()
}

/// The code blocks in one language.
fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// What a link to a heading ends in.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn the_commands_of_the_readme_run() {
    let sandbox = Sandbox::with_nvml("util=90 power=350");
    sandbox.write_program("bin/python", "#!/bin/sh\nsleep 1\n");
    let readme = page("README.md");
    let lines = blocks(&readme, "sh").into_iter().flat_map(str::lines);
    let commands: Vec<_> = lines.filter(|line| line.starts_with("gpulse ")).collect();
    assert!(commands.len() > 5);
    for command in commands {
        Finished::of(sandbox.command("sh").args(["-c", &format!("PATH=$PWD/bin:$PATH; {command}")])).ok();
    }
}

#[test]
fn the_reports_that_are_shown_are_today_s() {
    let sandbox = Sandbox::without_gpu();
    let report = |path| Finished::of(sandbox.gpulse("report").arg(root().join(path))).ok().stdout;
    assert!(page("docs/report.md").contains(&report("host/assets/demo.gpulse")));
    let starved = report("tests/fixtures/jobs/starved.gpulse");
    for line in blocks(&page("README.md"), "text")[0].lines() {
        assert!(starved.lines().any(|own| own == line), "{line}");
    }
}

#[test]
fn the_examples_of_embedding_are_those_that_are_compiled() {
    let examples = ["core/examples/agent.rs", "parsers/examples/pmon.rs"].map(page);
    assert_eq!(blocks(&page("docs/embedding.md"), "rust"), examples);
}

#[test]
fn every_link_leads_somewhere() {
    let pages = std::fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let is_page = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "md");
    for path in pages.filter(is_page).chain([root().join("README.md")]) {
        let text = std::fs::read_to_string(&path).unwrap();
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let is_it = |line: &str| line.starts_with('#') && anchor(line) == heading;
            let has_heading = || std::fs::read_to_string(&target).unwrap().lines().any(is_it);
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{link} in {}", path.display());
        }
    }
}
