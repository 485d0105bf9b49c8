//! Operators on unsigned types keep their meaning when the types become signless.

use tosajit_frontend::ElementType::{Bool, F32, I8, I32};
use tosajit_frontend::{canonicalize, evaluate, verify};

use crate::notation::line;
use crate::support::*;

#[test]
fn unsigned_values_are_compared_and_converted_as_such() {
    let cases = [
        ("maximum | 2xui8=[200,1] 2xui8=[100,255] | | 2xui8", vector(I8, &[200, 255])),
        ("greater | 2xui8=[200,1] 2xui8=[100,255] | | 2xi1", vector(Bool, &[1, 0])),
        ("clamp | 3xui8=[0,130,255] | min_val = 100 : ui8, max_val = 200 : ui8 | 3xui8", vector(I8, &[100, 130, 200])),
        ("argmax | 3xui8=[127,128,0] | axis = 0 : i32 | i32", ints(I32, &[], &[1])),
        ("reduce_min | 2xui8=[127,128] | axis = 0 : i32 | 1xui8", vector(I8, &[127])),
        ("cast | 2xui8=[255,1] | | 2xf32", vector(F32, &[255, 1])),
        ("cast | 3xf32=[-1.0,200.4,300.0] | | 3xui8", vector(I8, &[0, 200, 255])),
    ];
    for (text, expected) in cases {
        let graph = line(text).graph();
        assert_eq!(evaluate(&graph, &[]).unwrap()[0], expected, "{text}");
        let canonical = canonicalize(graph, Default::default());
        assert_eq!(canonical.ty(canonical.outputs()[0].value), &expected.ty(), "{text}");
    }
    assert_fails(verify(&line("intdiv | 2xui32 2xui32 | | 2xui32").graph()), "no meaning for these unsigned types");
}
