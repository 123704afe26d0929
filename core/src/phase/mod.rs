//! Energy for each named phase of a program.
