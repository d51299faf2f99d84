//! Uses the parts of the binding that plugins/soft_dtw does not, and misuses them on request.

use backplane::{call, parallel_for, sys, Backward, Buffer, Error, Forward, Operator, Result, Tensor};

struct Square;

impl Operator for Square {
    const SIGNATURE: &'static str = "rust_square(Tensor x, str fault='') -> Tensor";
    const DIFFERENTIABLE_BACKWARD: bool = true;

    fn forward(run: &Forward) -> Result<Vec<Tensor>> {
        let x: Tensor = run.arg(0)?;
        match run.arg(1)? {
            "panic" => panic!("in the forward"),
            "panic in loop" => parallel_for(&mut [(); 4], 1, |index, _| panic!("at item {index}"))?,
            "panic with a number" => std::panic::panic_any(7),
            "two results" => return Ok(vec![x.clone(), x]),
            "wrong kind" => _ = run.arg::<f64>(0)?,
            "wrong dtype" => _ = x.data::<f32>()?,
            "failing call" => _ = call("no_such_operator", &[])?,
            "interrupted" => return Err(Error::of_kind(sys::BP_ERROR_INTERRUPTED, "asked to stop")),
            "too large" => {
                let error = Buffer::<f64>::zeros(&[1 << 55]).err().expect("no machine has that much memory");
                assert_eq!(error.kind(), sys::BP_ERROR_OUT_OF_MEMORY);
                return Err(Error(format!("no room for the result: {error}")));
            }
            _ => {}
        }
        run.save(&x)?;
        Ok(vec![call("mul", &[(&x).into(), (&x).into()])?])
    }

    fn backward(run: &Backward) -> Result<Vec<Option<Tensor>>> {
        let x = run.saved(0)?;
        match run.arg(1)? {
            "panic in backward" => panic!("in the backward"),
            "no gradients" => return Ok(vec![]),
            "unsaved" => _ = run.saved(1)?,
            "raw read" => _ = x.data::<f64>()?,
            _ => {}
        }
        let slope = call("mul", &[(&x).into(), 2.0.into()])?;
        Ok(vec![Some(call("mul", &[(&slope).into(), (&run.grad()?).into()])?)])
    }

    fn extension(name: &str) -> *const std::os::raw::c_void {
        static DEGREE: i32 = 2;
        if name == "degree/1" {
            std::ptr::addr_of!(DEGREE).cast()
        } else {
            std::ptr::null()
        }
    }
}

struct Echo;

impl Operator for Echo {
    const SIGNATURE: &'static str = "rust_echo(Tensor[] xs, int[] ints, float[] floats, bool flag, int? n) -> Tensor[]";

    fn forward(run: &Forward) -> Result<Vec<Tensor>> {
        let (ints, floats, flag, n): (&[i64], &[f64], bool, Option<i64>) =
            (run.arg(1)?, run.arg(2)?, run.arg(3)?, run.arg(4)?);
        let mut numbers = Buffer::<f64>::zeros(&[4])?;
        numbers.copy_from_slice(&[ints[1] as f64, floats[0], u8::from(flag).into(), n.unwrap_or(-1) as f64]);
        let mut results: Vec<Tensor> = run.arg(0)?;
        results.push(numbers.into());
        Ok(results)
    }

    fn backward(run: &Backward) -> Result<Vec<Option<Tensor>>> {
        let mut grads = run.upstream();
        grads.pop();
        Ok(grads)
    }
}

/// Source for release 0.1 names exactly these members, and must go on compiling.
pub fn with_other_flags(def: sys::bp_operator_def, flags: u32) -> sys::bp_operator_def {
    let sys::bp_operator_def { struct_size, signature, description, user, forward, backward, dtypes, .. } = def;
    let differentiable_backward = def.differentiable_backward;
    sys::bp_operator_def {
        struct_size,
        flags,
        signature,
        description,
        user,
        forward,
        backward,
        differentiable_backward,
        dtypes,
    }
}

backplane::plugin!(Square, Echo);
