//! The sizes that are chosen for inputs that leave them open.

use tosajit_frontend::{complete_shapes, infer_shapes};

use crate::support::read;

/// The shape chosen for `%x`, of f32 in this `shape`, in a function with this `body` and a static input `%k` of 4x6.
#[track_caller]
fn chosen(shape: &str, body: &str) -> Vec<usize> {
    let text = format!(
        "!x = tensor<{shape}xf32> !k = tensor<4x6xf32> !any = tensor<?x?xf32>
         func.func @main(%x: !x, %k: !k) -> !k {{ {body} return %k : !k }}"
    );
    complete_shapes(&infer_shapes(read(text)).unwrap(), &[None, None]).remove(0)
}

#[test]
fn a_size_is_carried_back_to_its_input() {
    let shape = |entries: &str| {
        let count = entries.split(',').count();
        format!(
            "%s = tosa.const_shape {{values = dense<[{entries}]> : tensor<{count}xindex>}} : () -> !tosa.shape<{count}>"
        )
    };
    let cases = [
        ("?x?", String::new(), "tosa.exp %x : (!x)", vec![4, 6]),
        ("?x?", String::new(), "tosa.transpose %x {perms = array<i32: 1, 0>} : (!x)", vec![6, 4]),
        ("?x?", String::new(), "tosa.reduce_sum %x {axis = 0 : i32} : (!x)", vec![1, 6]),
        ("?x2x3", shape("-1, 6"), "tosa.reshape %x, %s : (!x, !tosa.shape<2>)", vec![4, 2, 3]),
        ("?x?", shape("1, 0, 2, 2"), "tosa.pad %x, %s, %z : (!x, !tosa.shape<4>, tensor<1xf32>)", vec![3, 2]),
        ("?x?", shape("2, 3"), "tosa.tile %x, %s : (!x, !tosa.shape<2>)", vec![2, 2]),
        (
            "?x?",
            shape("1, -1") + &shape("0, 2").replace("%s", "%t"),
            "tosa.slice %x, %t, %s : (!x, !tosa.shape<2>, !tosa.shape<2>)",
            vec![1, 8],
        ),
        ("?x?", String::new(), "tosa.concat %x, %row {axis = 0 : i32} : (!x, tensor<1x6xf32>)", vec![3, 6]),
        (
            "?x?x1",
            "%0 = tosa.dim %x {axis = 0 : i32} : (!x) -> !tosa.shape<1>
             %1 = tosa.dim %x {axis = 1 : i32} : (!x) -> !tosa.shape<1>
             %s = tosa.concat_shape %0, %1 : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>"
                .into(),
            "tosa.reshape %x, %s : (!x, !tosa.shape<2>)",
            vec![4, 6, 1],
        ),
    ];
    for (shape, before, operator, expected) in cases {
        let body = format!(
            "%z = arith.constant dense<0.0> : tensor<1xf32>
             %row = arith.constant dense<0.0> : tensor<1x6xf32>
             {before}
             %y = {operator} -> !any
             %sum = tosa.add %y, %k : (!any, !k) -> !any"
        );
        assert_eq!(chosen(shape, &body), expected, "{operator}");
    }
}

#[test]
fn a_size_that_nothing_fixes_is_1() {
    assert_eq!(chosen("?x6", ""), [1, 6]);
    assert_eq!(chosen("?x?", "%y = tosa.concat %x, %k {axis = 0 : i32} : (!x, !k) -> !any"), [1, 6]);
    // Only 1 broadcasts with both 4 and 5.
    let both = "%five = arith.constant dense<0.0> : tensor<5x6xf32>
                %y = tosa.add %x, %k : (!x, !k) -> !any
                %z = tosa.add %x, %five : (!x, tensor<5x6xf32>) -> !any";
    assert_eq!(chosen("?x6", both), [1, 6]);
}
