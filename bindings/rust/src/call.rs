//! What a forward and a backward are given, and calls of other operators.

use crate::error::{c_string, check};
use crate::{api, require, slice, sys, Error, Result, Tensor};
use std::marker::PhantomData;
use std::ops::Deref;
use std::ptr::null_mut;

/// An argument. `into` makes one from a `&Tensor`, an `f64`, an `i64`, a `bool`, a `&str`, an `&[i64]` or an `&[f64]`.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Value<'a>(sys::bp_value, PhantomData<&'a ()>);

/// A type that an argument can be read as. An `Option` is for a parameter that ends in `?`.
pub trait FromValue<'a>: Sized {
    fn from_value(value: Value<'a>) -> Option<Self>;
}

macro_rules! readable {
    ($type:ty, $kind:ident, |$bits:ident, $count:pat_param| $read:expr) => {
        impl<'a> FromValue<'a> for $type {
            fn from_value(value: Value<'a>) -> Option<Self> {
                if value.0.kind != sys::$kind {
                    return None;
                }
                let ($bits, $count) = (value.0.as_, value.0.count as usize);
                // SAFETY: the kind says which member of the union is set.
                unsafe { $read }
            }
        }
    };
}

readable!(Tensor, BP_KIND_TENSOR, |bits, _| Tensor::share(bits.tensor));
readable!(f64, BP_KIND_FLOAT, |bits, _| Some(bits.real));
readable!(i64, BP_KIND_INT, |bits, _| Some(bits.integer));
readable!(bool, BP_KIND_BOOL, |bits, _| Some(bits.integer != 0));
readable!(&'a str, BP_KIND_STRING, |bits, count| std::str::from_utf8(slice(bits.string.cast(), count)).ok());
readable!(&'a [i64], BP_KIND_INT_LIST, |bits, count| Some(slice(bits.integers, count)));
readable!(&'a [f64], BP_KIND_FLOAT_LIST, |bits, count| Some(slice(bits.reals, count)));
readable!(Vec<Tensor>, BP_KIND_TENSOR_LIST, |bits, count| {
    slice(bits.tensors, count).iter().map(|&item| Tensor::share(item)).collect()
});

impl<'a, T: FromValue<'a>> FromValue<'a> for Option<T> {
    fn from_value(value: Value<'a>) -> Option<Self> {
        match value.0.kind {
            sys::BP_KIND_NONE => Some(None),
            _ => T::from_value(value).map(Some),
        }
    }
}

macro_rules! passable {
    ($type:ty, $kind:ident, $member:ident, |$item:ident| $bits:expr, $count:expr) => {
        impl<'a> From<$type> for Value<'a> {
            fn from($item: $type) -> Self {
                let count = u32::try_from($count).expect("an argument has more than 2^32 items");
                let as_ = sys::bp_value_as { $member: $bits };
                Self(sys::bp_value { kind: sys::$kind, flags: 0, count, as_ }, PhantomData)
            }
        }
    };
}

passable!(&'a Tensor, BP_KIND_TENSOR, tensor, |item| item.as_raw(), 0);
passable!(f64, BP_KIND_FLOAT, real, |item| item, 0);
passable!(i64, BP_KIND_INT, integer, |item| item, 0);
passable!(bool, BP_KIND_BOOL, integer, |item| item.into(), 0);
passable!(&'a str, BP_KIND_STRING, string, |item| item.as_ptr().cast(), item.len());
passable!(&'a [i64], BP_KIND_INT_LIST, integers, |item| item.as_ptr(), item.len());
passable!(&'a [f64], BP_KIND_FLOAT_LIST, reals, |item| item.as_ptr(), item.len());

/// Calls an operator that has one result, by name: `call("mul", &[(&x).into(), 2.0.into()])`.
pub fn call(name: &str, args: &[Value]) -> Result<Tensor> {
    let count = u32::try_from(args.len())?;
    let mut result = null_mut();
    unsafe {
        let operator = (api().find_operator)(c_string(name).as_ptr());
        if operator.is_null() {
            return Err(Error::last());
        }
        check((api().call)(operator, args.as_ptr().cast(), count, &mut result, 1))?;
        Tensor::from_raw(result)
    }
}

/// One run of a forward or a backward. Every position counts from 0.
pub struct Call<'a>(pub(crate) &'a sys::bp_call);

impl<'a> Call<'a> {
    /// A backward gets the arguments at the same positions, except for the tensors.
    pub fn arg<T: FromValue<'a>>(&self, position: usize) -> Result<T> {
        let value = unsafe { slice(self.0.args, self.0.arg_count as usize) }.get(position);
        value
            .and_then(|&value| T::from_value(Value(value, PhantomData)))
            .ok_or_else(|| Error(format!("argument {position} cannot be read as {}", std::any::type_name::<T>())))
    }

    /// The inputs are the tensor arguments alone, with one for each item of a list.
    pub fn needs_grad(&self, input: usize) -> bool {
        unsafe { slice(self.0.needs_grad, self.0.input_count as usize)[input] != 0 }
    }

    pub fn as_raw(&self) -> *const sys::bp_call {
        self.0
    }
}

pub struct Forward<'a>(pub(crate) Call<'a>);

impl Forward<'_> {
    /// Keeps a tensor for [`Backward::saved`].
    pub fn save(&self, tensor: &Tensor) -> Result<()> {
        check(unsafe { (api().save)(self.as_raw(), tensor.as_raw(), 0) })
    }
}

pub struct Backward<'a>(pub(crate) Call<'a>);

impl Backward<'_> {
    /// The gradient of the only output.
    pub fn grad(&self) -> Result<Tensor> {
        let mut upstream = self.upstream();
        require!(upstream.len() == 1, "grad is for one output, but there are {}: use upstream", upstream.len());
        upstream.remove(0).ok_or_else(|| Error("the output has no gradient".to_owned()))
    }

    /// The gradient of each output. `None` is zero.
    pub fn upstream(&self) -> Vec<Option<Tensor>> {
        let call = self.0 .0;
        unsafe { slice(call.upstream, call.output_count as usize).iter().map(|&grad| Tensor::share(grad)).collect() }
    }

    /// In the order of saving.
    pub fn saved(&self, index: usize) -> Result<Tensor> {
        let call = self.0 .0;
        unsafe { slice(call.saved, call.saved_count as usize).get(index).and_then(|&saved| Tensor::share(saved)) }
            .ok_or_else(|| Error(format!("saved({index}) is out of range: the forward saved {}", call.saved_count)))
    }
}

impl<'a> Deref for Forward<'a> {
    type Target = Call<'a>;
    fn deref(&self) -> &Call<'a> {
        &self.0
    }
}

impl<'a> Deref for Backward<'a> {
    type Target = Call<'a>;
    fn deref(&self) -> &Call<'a> {
        &self.0
    }
}
