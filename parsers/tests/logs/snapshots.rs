//! Every record of each format.

use crate::{FIXTURES, read};

#[test]
fn each_format_gives_its_records() {
    for (name, log) in FIXTURES {
        let read = read(log);
        assert_eq!((read.outcome.skipped, &*read.outcome.warnings), (0, &[][..]), "{name}");
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(*name, read.records.join("\n"));
        });
    }
}
