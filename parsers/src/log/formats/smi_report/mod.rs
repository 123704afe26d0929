//! `nvidia-smi -q`, as text and as XML. Both are the same tree, which `tree` turns into rows.

mod text;
mod tree;
mod xml;

pub(super) use self::text::Text;
pub(super) use self::xml::Xml;
