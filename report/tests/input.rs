//! What is around a log, and what is said about one.

use gpulse_core::{Metric, Record};
use gpulse_report::input::{InputInfo, ReadError, ReadOptions, Reader};

/// The watts that an input gives, when it comes in pieces of one length.
fn read(bytes: &[u8], piece: usize, columns: Option<&str>) -> Result<(Vec<i64>, InputInfo), ReadError> {
    let mut watts = Vec::new();
    let mut sink = |record: Record<'_>| match record {
        Record::Sample(sample) if sample.series.metric == Metric::POWER => watts.push(sample.value.unwrap() / 1000),
        _ => {}
    };
    let mut options = ReadOptions::default();
    options.columns = columns.map(Into::into);
    let mut reader = Reader::new(&options);
    bytes.chunks(piece).try_for_each(|piece| reader.feed(piece, &mut sink))?;
    let info = reader.finish(&mut sink)?;
    Ok((watts, info))
}

fn notebook(outputs: &str) -> String {
    let picture = "A".repeat(100_000);
    let first = format!(
        r#"{{"source": ["index, power.draw\n", "0, 9\n"], "outputs": [{{"data": {{"image/png": "{picture}"}}}}]}}"#
    );
    format!(r#"{{"cells": [{first}, {{"outputs": [{outputs}]}}, {{"outputs": [{{"text": "0, 30\n"}}]}}]}}"#)
}

#[test]
fn a_notebook_gives_its_outputs_and_not_its_source() {
    let notebook = notebook(r#"{"text": ["index, power.draw\r\n", "0, 1"]}, {"text": "0\n0,\u002020"}"#);
    for piece in [1, 777, usize::MAX] {
        let (watts, info) = read(notebook.as_bytes(), piece, None).unwrap();
        assert_eq!((watts, info.skipped, info.warnings), (vec![10, 20, 30], 0, vec![]));
    }
    let (watts, info) = read(&notebook.as_bytes()[..notebook.len() - 12], 4096, None).unwrap();
    assert!(watts == [10, 20] && info.warnings[0].contains("cut short"), "{info:?}");
}

#[test]
fn a_refusal_names_the_cause() {
    let mut tar = vec![0; 1024];
    tar[257..262].copy_from_slice(b"ustar");
    let deep = format!("{{\"cells\": {}", "[".repeat(100));
    for (input, cause) in [
        (&tar[..], "tar -xOf"),
        (br#"{"cells": []}"#, "a notebook with no GPU log"),
        (deep.as_bytes(), "64 levels of nesting"),
        (b"a,b\n1,2\n", "no name in its header"),
    ] {
        let message = read(input, 4096, None).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_given_name_that_is_nearly_known_gets_a_warning() {
    let (_, info) = read(b"0, 70, 1, 2\n", 4096, Some("index,power.drwa,utilization.ofa,clocks.video")).unwrap();
    assert_eq!(info.warnings, ["--columns has power.drwa, which is not understood; did you mean power.draw?"]);
}
