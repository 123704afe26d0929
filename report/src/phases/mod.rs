//! Phases and their energy.
