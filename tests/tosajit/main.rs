//! The public API and the command, tried as their users would.

mod allocation;
mod api;
mod bad_input;
mod blocks;
mod builder;
mod cases;
mod check;
mod command;
mod compiled;
mod dynamic;
mod executorch;
mod float_mode;
mod hosting;
mod limits;
mod operators_page;
mod opt;
mod passes;
mod quantized;
mod refmodel;
mod released;
mod signs;
mod state;
mod states;
mod support;
mod weights;
