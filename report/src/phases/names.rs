//! Numbers for the names of phases.

use std::collections::HashMap;
use std::sync::Arc;

/// Open during lead and tail, which keeps that time out of every row.
pub(super) const OUTSIDE: u16 = 0;
pub(super) const UNMARKED: u16 = 1;
/// Stands for all the names past [`MAX_NAMES`].
pub(super) const OVERFLOW: u16 = 2;
pub(super) const FIRST_NAME: u16 = 3;
pub(super) const MAX_NAMES: u16 = 65_000;

pub(super) const UNMARKED_NAME: &str = "(unmarked)";
const OVERFLOW_NAME: &str = "(other names)";

#[derive(Debug)]
pub(super) struct Names {
    texts: Vec<Arc<str>>,
    numbers: HashMap<Arc<str>, u16>,
}

impl Names {
    pub(super) fn new() -> Self {
        Self { texts: ["", UNMARKED_NAME, OVERFLOW_NAME].map(Arc::from).into(), numbers: HashMap::new() }
    }

    pub(super) fn number(&mut self, name: &str) -> u16 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        if self.numbers.len() >= MAX_NAMES.into() {
            return OVERFLOW;
        }
        let (number, name) = (self.texts.len() as u16, Arc::<str>::from(name));
        // A program's own phase must not pass for one of our rows.
        self.texts.push(match &*name {
            "" | UNMARKED_NAME | OVERFLOW_NAME => format!("\"{name}\"").into(),
            _ => name.clone(),
        });
        self.numbers.insert(name, number);
        number
    }

    pub(super) fn text(&self, number: u16) -> &str {
        &self.texts[usize::from(number)]
    }
}
