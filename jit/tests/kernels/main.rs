//! Compares compiled kernels with the evaluator on seeded random graphs, and checks the instructions in them.
//!
//! Each of the [`families`] builds a [`case::Case`] from the [`operators`], and the [`harness`] runs it in every
//! configuration. `TOSAJIT_TEST_CASES` sets the number of cases in each family, and `TOSAJIT_TEST_SEED` the first seed.

mod case;
mod families;
mod harness;
mod instructions;
mod operators;
mod refusals;
