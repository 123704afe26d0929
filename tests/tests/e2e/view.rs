//! `gpulse view`, as far as the file that it writes. What the page then shows is tested in a browser, in `web-demo`.

use std::fs::File;

use gpulse_tests::{Finished, Sandbox};
use serde_json::{Value, json};

const LOG: &str = "timestamp, power.draw [W]\n2026/03/02 12:00:00.000, 100 W\n2026/03/02 12:00:04.000, 100 W\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::without_gpu();
    sandbox.write("gpu.csv", LOG);
    sandbox
}

fn manifest(page: &str) -> Value {
    let (_, rest) = page.split_once(r#"id="manifest">"#).expect("the page has a manifest");
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn a_page_holds_each_file_and_the_flags() {
    let sandbox = sandbox();
    sandbox.write("other.csv", LOG);
    sandbox.run("view gpu.csv other.csv --from 1s -o page.html").ok();
    let page = sandbox.read("page.html");
    assert_eq!(manifest(&page)["runs"], json!([["gpu.csv", "other.csv"]]));
    assert_eq!(manifest(&page)["from_us"], 1_772_452_801_000_000_i64);
    assert_eq!(page.matches(r#"class="input">H4sI"#).count(), 2);
    assert!(page.trim_end().ends_with("</html>"));
}

#[test]
fn with_no_file_the_page_is_the_bare_viewer() {
    let page = sandbox().run("view -o -").ok().stdout;
    assert!(page.starts_with("<!doctype html>") && !page.contains(r#"id="manifest""#));
    assert!(page.len() < 1_000_000);
}

#[test]
fn stdin_goes_into_the_page() {
    let sandbox = sandbox();
    let piped = Finished::of(sandbox.command("sh").args(["-c", "cat gpu.csv | gpulse view - -o -"])).ok().stdout;
    let data = |page: &str| page.rsplit_once(r#"class="input">"#).unwrap().1.to_owned();
    assert_eq!(data(&piped), data(&sandbox.run("view gpu.csv -o -").ok().stdout));
}

#[test]
fn without_a_name_it_takes_a_free_one_and_opens_the_browser() {
    let sandbox = sandbox();
    sandbox.write("gpu.html", "someone's own");
    sandbox.write_program("bin/xdg-open", "#!/bin/sh\necho \"$1\" >opened.draft && mv opened.draft opened\n");
    assert!(sandbox.run("view gpu.csv").ok().stderr.contains("wrote gpu-2.html"));
    let opened =
        gpulse_tests::eventually("the browser starts", || std::fs::read_to_string(sandbox.path("opened")).ok());
    assert_eq!(manifest(&std::fs::read_to_string(opened.trim()).unwrap())["runs"], json!([["gpu.csv"]]));
    assert_eq!(sandbox.read("gpu.html"), "someone's own");
}

#[test]
fn with_no_browser_it_says_so_and_keeps_the_page() {
    let sandbox = sandbox();
    let finished = Finished::of(sandbox.gpulse("view gpu.csv").env("PATH", sandbox.path("bin"))).ok();
    assert!(finished.stderr.contains("no browser could be started"), "{}", finished.stderr);
    assert!(sandbox.path("gpu.html").exists());
}

#[test]
fn nothing_is_overwritten_without_force_and_the_input_never() {
    let sandbox = sandbox();
    sandbox.write("page.html", "kept");
    assert_eq!(sandbox.run("view gpu.csv -o page.html").code, Some(1));
    assert_eq!(sandbox.run("view gpu.csv -o gpu.csv --force").code, Some(1));
    assert_eq!([sandbox.read("page.html"), sandbox.read("gpu.csv")], ["kept", LOG]);
    sandbox.run("view gpu.csv -o page.html --force").ok();
}

#[test]
fn what_the_page_could_not_show_is_refused_and_leaves_no_file() {
    let sandbox = sandbox();
    sandbox.write("letter.txt", "Dear Sir,\n");
    File::create(sandbox.path("huge.csv")).unwrap().set_len(1_000_000_001).unwrap();
    for (arguments, code, reason) in [
        ("letter.txt", 1, "cannot read letter.txt"),
        ("missing.csv", 1, "cannot open missing.csv"),
        ("huge.csv", 1, "up to 1,000 MB"),
        ("gpu.csv --compare", 2, "two files"),
    ] {
        let finished = sandbox.run(&format!("view {arguments} -o page.html"));
        assert!(finished.code == Some(code) && finished.stderr.contains(reason), "{finished:?}");
        assert!(!sandbox.path("page.html").exists());
    }
}
