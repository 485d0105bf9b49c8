//! The shared and the static library. The functions are a crate of their own so that the Python module can export them
//! too: Cargo does no link-time optimization for a crate that is also an rlib.

extern crate tosajit_capi_functions;
