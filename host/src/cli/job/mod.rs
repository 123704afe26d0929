//! A job: a whole tree of processes, started by us or found running.

mod child;
mod tree;
mod witness;

pub(super) use child::{Child, Lineage, Unstarted};
pub(super) use tree::Tree;
pub(super) use witness::run_witness_if_asked;

pub(super) use crate::attribution::{Attribution, quoted};
