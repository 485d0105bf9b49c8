//! The families of random graphs, one test each. Their default counts keep the whole binary under a minute.

mod arm;
mod blocks;
mod elementwise;
mod encoded;
mod flowing;
mod functions;
mod mixed;
mod movement;
mod products;
mod reductions;
mod state;
mod windows;
