//! The binding against NVIDIA's header, and against our promise only to read.

use std::process::Command;

use crate::source::nvml::abi::{CONSTANTS, LAYOUTS};
use crate::source::nvml::api::FUNCTIONS;

#[test]
fn nothing_that_sets_or_clears_is_bound() {
    // These manage only what belongs to this process.
    let own = [
        "nvmlInit",
        "nvmlInit_v2",
        "nvmlShutdown",
        "nvmlEventSetCreate",
        "nvmlEventSetFree",
        "nvmlEventSetWait_v2",
        "nvmlDeviceRegisterEvents",
        "nvmlGpmSampleAlloc",
        "nvmlGpmSampleFree",
    ];
    let reads = |symbol: &str| {
        ["nvmlDeviceGet", "nvmlSystemGet", "nvmlGpmQuery"].iter().any(|start| symbol.starts_with(start))
            || symbol.starts_with("nvmlGpm") && symbol.ends_with("Get")
    };
    for symbol in FUNCTIONS.iter().flat_map(|(symbols, _)| *symbols) {
        assert!(reads(symbol) || own.contains(symbol), "{symbol} may change a GPU");
    }
}

#[test]
#[ignore = "needs nvml.h in the folder NVML_INCLUDE: tests/run nvml-header"]
fn the_binding_matches_the_header() {
    let mut lines = vec!["#include <stddef.h>\n#define NVML_NO_UNVERSIONED_FUNC_DEFS\n#include <nvml.h>".to_owned()];
    let mut check = |condition: String| lines.push(format!("_Static_assert({condition}, \"{condition}\");"));
    for (name, value) in CONSTANTS {
        check(format!("{name} == {value}ULL"));
    }
    for layout in LAYOUTS {
        // Only GPM's array is longer on our side.
        let relation = if layout.name == "GpmMetrics" { "<=" } else { "==" };
        let c_name = layout.c_name;
        check(format!("sizeof({c_name}) {relation} {}", layout.size));
        for (field, offset, size) in layout.fields {
            let field = camel_case(field);
            check(format!("offsetof({c_name}, {field}) == {offset}"));
            check(format!("sizeof((({c_name} *)0)->{field}) {relation} {size}"));
        }
    }
    for (symbols, arguments) in FUNCTIONS {
        let arguments = arguments.iter().map(|argument| c_type(argument)).collect::<Vec<_>>().join(", ");
        let arguments = if arguments.is_empty() { "void" } else { &arguments };
        for symbol in *symbols {
            check(format!("__builtin_types_compatible_p(__typeof__({symbol}), unsigned ({arguments}))"));
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("binding.c");
    std::fs::write(&source, lines.join("\n")).unwrap();
    let include = std::env::var("NVML_INCLUDE").unwrap();
    let compiled = Command::new("cc").args(["-fsyntax-only", "-w", "-I", &include]).arg(source).output().unwrap();
    assert!(compiled.status.success(), "{}", String::from_utf8_lossy(&compiled.stderr));
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap().to_owned();
    words.fold(first, |joined, word| joined + &word[..1].to_uppercase() + &word[1..])
}

/// In C, an enum with no negative member is compatible with `unsigned`.
fn c_type(rust: &str) -> String {
    if let Some(target) = rust.strip_prefix("&mut ").or(rust.strip_prefix("*mut ")) {
        return c_type(target) + " *";
    }
    let name = match rust {
        "*const c_char" => "const char *",
        "c_char" => "char",
        "i32" => "int",
        "u32" => "unsigned",
        "u64" => "unsigned long long",
        "Handle" => "nvmlDevice_t",
        "EventSet" => "nvmlEventSet_t",
        "GpmSample" => "nvmlGpmSample_t",
        _ => LAYOUTS.iter().find(|layout| layout.name == rust).unwrap_or_else(|| panic!("no C type for {rust}")).c_name,
    };
    name.to_owned()
}
