//! Records to and from the frames of a recording.
