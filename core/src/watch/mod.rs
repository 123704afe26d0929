//! Series that are asked for at run time, with their history.
