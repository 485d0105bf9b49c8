//! Graphs that are built, not read.

use tosajit::ElementType::{F16, F32, I8, I32};
use tosajit::{Element, Error, GraphBuilder, Input, Options, Output, TensorInfo, Value};

fn evaluate<T: Element + Default>(mut builder: GraphBuilder, result: Value, input: Input, options: Options) -> Vec<T> {
    builder.output("result", result).unwrap();
    let mut session = builder.finish().unwrap().compile(&options).unwrap().session().unwrap();
    let mut output = vec![T::default(); session.prepare(&[input]).unwrap().outputs()[0].element_count()];
    session.run(&[input], &mut [Output::new(&mut output)]).unwrap();
    output
}

#[test]
fn a_quantized_layer_with_a_dynamic_batch() -> Result<(), Error> {
    let mut b = GraphBuilder::new();
    let x = b.input("x", I8, &[TensorInfo::DYNAMIC, 2, 2, 1])?;
    let weights = b.constant(I8, &[2, 2, 2, 1], Input::new(&[1i8, 1, 1, 1, 1, -1, 2, -2]))?;
    let (bias, zero) = (b.constant(I32, &[2], Input::new(&[0, 100]))?, b.constant(I8, &[1], Input::new(&[0i8]))?);
    let conv = b.operator("conv2d", &[x, weights, bias, zero, zero]).attribute("pad", [0; 4]);
    let sums = conv.attribute("stride", [1, 1]).attribute("dilation", [1, 1]).attribute("acc_type", I32).result(I32)?;
    assert_eq!(b.info(sums)?.shape(), [TensorInfo::DYNAMIC, 1, 1, 2]);

    let (multiplier, shift) =
        (b.constant(I32, &[1], Input::new(&[1 << 30]))?, b.constant(I8, &[1], Input::new(&[31i8]))?);
    let wide_zero = b.constant(I32, &[1], Input::new(&[0]))?;
    let rescale = b.operator("rescale", &[sums, multiplier, shift, wide_zero, zero]).attribute("scale32", true);
    let halved = rescale.attribute("rounding_mode", "SINGLE_ROUND").result(I8)?;
    let clamped = b.operator("clamp", &[halved]).attribute("min_val", 0).attribute("max_val", 49).result(I8)?;
    let flat = b.shape(&[-1])?;
    let result = b.operator("reshape", &[clamped, flat]).result(I8)?;
    let input = Input::new(&[1i8, 2, 3, 4, -10, -20, 30, -40]);
    assert_eq!(evaluate::<i8>(b, result, input, Options::new()), [5, 49, 0, 49]);
    Ok(())
}

#[test]
fn a_float_bound_is_rounded_to_its_type() -> Result<(), Error> {
    let mut b = GraphBuilder::new();
    let x = b.input("x", F16, &[2])?;
    let clamp = b.operator("clamp", &[x]).attribute("min_val", 0.1).attribute("max_val", 0.5f32);
    let result = clamp.attribute("nan_mode", "IGNORE").result(F16)?;
    assert_eq!(evaluate::<u16>(b, result, Input::new(&[0u16, 0x3C00]), Options::new()), [0x2E66, 0x3800]);
    Ok(())
}

#[test]
fn operators_with_several_results() -> Result<(), Error> {
    let mut b = GraphBuilder::new();
    let x = b.input("x", F32, &[1, 1, 2])?;
    let parts = b.operator("rfft2d", &[x]).results(&[(F32, None), (F32, None)])?;
    let custom = b.operator("custom", &parts).attribute("domain_name", "demo").attribute("operator_name", "head");
    let result = custom.attribute("implementation_attrs", "\x04").results(&[(F32, Some(&[1]))])?[0];
    let options = Options::new().custom_operator("demo", "head", |call| {
        let head = &call.input(0)[..call.attributes()[0].into()];
        call.output(0).copy_from_slice(head);
        Ok(())
    });
    assert_eq!(evaluate::<f32>(b, result, Input::new(&[3f32, 4.0]), options), [7.0]);
    Ok(())
}

#[test]
fn a_mistake_is_named_and_adds_nothing() -> Result<(), Error> {
    let mut b = GraphBuilder::new();
    let x = b.input("x", I32, &[2, 3])?;
    let (y, foreign) = (b.constant(I32, &[1, 2], Input::new(&[1, 2]))?, GraphBuilder::new().input("x", I32, &[2, 3])?);
    for (result, cause) in [
        (b.input("x", I32, &[1]), "already an input named 'x'"),
        (b.input("z", I32, &[0]), "at least 1"),
        (b.input("z", I32, &[1 << 40, 1 << 40]), "limit for one tensor"),
        (b.constant(I32, &[3], Input::new(&[1, 2])), "takes 3 x i32, but its buffer has 2 x i32"),
        (b.constant(I32, &[1], Input::new(&[1f32])), "has 1 x f32"),
        (b.constant(I32, &[TensorInfo::DYNAMIC], Input::from_bytes(&[])), "static shape"),
        (b.operator("add", &[x, y]).result(I32), "invalid add at operator 1"),
        (b.operator("add", &[x]).result(I32), "2 operands"),
        (b.operator("add", &[x, x]).result(F32), "element types"),
        (b.operator("add", &[x, foreign]).result(I32), "another GraphBuilder"),
        (b.shape(&[1; 300]), "at most 256 entries"),
        (b.operator("reduce_sum", &[x]).result(I32), "axis is missing"),
        (b.operator("reduce_sum", &[x]).attribute("axis", 2).result(I32), "axis"),
        (b.operator("reduce_sum", &[x]).attribute("axes\n", 0).result(I32), "no attribute axes\\n"),
        (b.operator("maximum", &[x, x]).attribute("nan_mode", "ignore").result(I32), "PROPAGATE or IGNORE"),
        (b.operator("softmax", &[x]).result(I32), "no operator 'softmax'"),
        (b.operator("while_loop", &[x]).result(I32), "no operator 'while_loop'"),
    ] {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert!(matches!(b.operator("softmax", &[x]).result(I32), Err(Error::Unsupported { .. })));
    assert!(matches!(GraphBuilder::new().finish(), Err(Error::InvalidModel { .. })));
    let result = b.operator("abs", &[x]).result(I32)?;
    assert_eq!(evaluate::<i32>(b, result, Input::new(&[-1, 2, -3, 4, -5, 6]), Options::new()), [1, 2, 3, 4, 5, 6]);
    Ok(())
}
