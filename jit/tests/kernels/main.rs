//! Compares compiled kernels with the evaluator on seeded random graphs, and checks the instructions in them.
//!
//! Each of the [`families`] builds a [`case::Case`] from the [`operators`], and the [`harness`] runs it in several
//! configurations of CPU, back end and threads. `TOSAJIT_TEST_CASES` sets the number of cases in each family,
//! `TOSAJIT_TEST_SEED` the first seed, and `TOSAJIT_TEST_CONFIGURATIONS` in how many configurations each case runs.

mod case;
mod families;
mod harness;
mod instructions;
mod operators;
mod refusals;
