//! Phase marks.
