//! Defining and registering operators.

use crate::error::{c_string, check, guarded};
use crate::{api, has_level_2, sys, Backward, Call, Error, Forward, Result, Tensor, TABLE};
use std::ffi::CStr;
use std::os::raw::{c_char, c_void};
use std::panic::catch_unwind;
use std::sync::atomic::Ordering;

/// Tensors arrive dense, row-major and in one of `DTYPES`. An error or a panic fails the call, and the host goes on.
pub trait Operator {
    /// As in `abi.h`: `"swish(Tensor x, float beta=1) -> Tensor"`.
    const SIGNATURE: &'static str;
    const DESCRIPTION: &'static str = "";
    const DTYPES: sys::bp_dtype = sys::BP_FLOAT32 | sys::BP_FLOAT64;
    /// `BP_OPERATOR_*` bits.
    const FLAGS: u32 = 0;
    /// The backward only calls other operators, so that it can be differentiated again.
    const DIFFERENTIABLE_BACKWARD: bool = false;

    /// Returns one tensor for each result.
    fn forward(call: &Forward) -> Result<Vec<Tensor>>;
    /// Returns one gradient for each input. `None` is zero.
    fn backward(call: &Backward) -> Result<Vec<Option<Tensor>>>;
    /// The table of an optional extension, such as `"gemm/1"`, which must stay valid for ever; or null.
    fn extension(_name: &str) -> *const c_void {
        std::ptr::null()
    }
}

/// Collects a plugin's operators, for [`plugin!`](crate::plugin).
#[doc(hidden)]
pub struct Registrar(*mut sys::bp_registrar);

impl Registrar {
    /// # Safety
    /// The pointers are those that the core passed to the plugin's `init`.
    pub unsafe fn run(
        api: *const sys::bp_api,
        registrar: *mut sys::bp_registrar,
        register: fn(&Self) -> Result<()>,
    ) -> sys::bp_status {
        TABLE.store(api as *mut _, Ordering::Release);
        guarded(|| register(&Self(registrar)))
    }

    pub fn add<O: Operator>(&self) -> Result<()> {
        let (signature, description) = (c_string(O::SIGNATURE), c_string(O::DESCRIPTION));
        // The operator itself says how many results it has, and exists only after its `user` is chosen.
        let info: *mut *const sys::bp_operator_info = Box::leak(Box::new(std::ptr::null()));
        let def = sys::bp_operator_def_level_2 {
            struct_size: std::mem::size_of::<sys::bp_operator_def_level_2>() as u32,
            flags: if has_level_2() { O::FLAGS } else { O::FLAGS & !sys::BP_OPERATOR_NO_CONTRACT_CHECKS },
            signature: signature.as_ptr(),
            description: description.as_ptr(),
            user: info.cast(),
            forward: Some(forward::<O>),
            backward: Some(backward::<O>),
            differentiable_backward: if O::DIFFERENTIABLE_BACKWARD { Some(backward::<O>) } else { None },
            dtypes: O::DTYPES,
            extension: Some(extension::<O>),
            refused_dtypes: 0,
        };
        unsafe {
            let operator = (api().define_operator)(std::ptr::addr_of!(def).cast());
            if operator.is_null() {
                return Err(Error::last());
            }
            *info = (api().operator_info)(operator);
            check((api().register_operator)(self.0, operator))
        }
    }
}

fn broken_contract(message: String) -> Result<()> {
    Err(Error::of_kind(sys::BP_ERROR_BROKEN_CONTRACT, message))
}

unsafe extern "C" fn extension<O: Operator>(_user: *mut c_void, name: *const c_char) -> *const c_void {
    let name = CStr::from_ptr(name).to_string_lossy().into_owned();
    catch_unwind(|| O::extension(&name)).unwrap_or(std::ptr::null())
}

unsafe extern "C" fn forward<O: Operator>(
    user: *mut c_void,
    call: *const sys::bp_call,
    mut outputs: *mut *mut sys::bp_tensor,
) -> sys::bp_status {
    guarded(|| {
        let info = &**user.cast::<*const sys::bp_operator_info>();
        let results = O::forward(&Forward(Call(&*call)))?;
        let (count, declared) = (u32::try_from(results.len())?, info.result_count);
        if (**info.results).kind == sys::BP_KIND_TENSOR_LIST {
            outputs = (api().output_list)(call, count);
            if outputs.is_null() && count > 0 {
                return Err(Error::last());
            }
        } else if count != declared {
            return broken_contract(format!("the forward returned {count} results, but the signature has {declared}"));
        }
        for (position, result) in results.into_iter().enumerate() {
            *outputs.add(position) = result.into_raw();
        }
        Ok(())
    })
}

unsafe extern "C" fn backward<O: Operator>(
    _user: *mut c_void,
    call: *const sys::bp_call,
    grads: *mut *mut sys::bp_tensor,
) -> sys::bp_status {
    guarded(|| {
        let results = O::backward(&Backward(Call(&*call)))?;
        let (count, inputs) = (results.len(), (*call).input_count as usize);
        if count != inputs {
            return broken_contract(format!("the backward returned {count} gradients for {inputs} inputs"));
        }
        for (input, grad) in results.into_iter().enumerate() {
            *grads.add(input) = grad.map_or(std::ptr::null_mut(), Tensor::into_raw);
        }
        Ok(())
    })
}
