//! SQLite's math functions, which its build here leaves out. NaN stands for NULL.

use std::{f64::consts::PI, ffi::CStr};

#[derive(Clone, Copy)]
pub(crate) enum Math {
    Constant(f64),
    /// Returns an integer as it is.
    Rounding(fn(f64) -> f64),
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
}

pub(crate) static FUNCTIONS: &[(&CStr, Math)] = {
    use Math::{Binary, Constant, Rounding, Unary};
    &[
        (c"acos", Unary(f64::acos)),
        (c"acosh", Unary(f64::acosh)),
        (c"asin", Unary(f64::asin)),
        (c"asinh", Unary(f64::asinh)),
        (c"atan", Unary(f64::atan)),
        (c"atan2", Binary(f64::atan2)),
        (c"atanh", Unary(f64::atanh)),
        (c"ceil", Rounding(f64::ceil)),
        (c"ceiling", Rounding(f64::ceil)),
        (c"cos", Unary(f64::cos)),
        (c"cosh", Unary(f64::cosh)),
        (c"degrees", Unary(f64::to_degrees)),
        (c"exp", Unary(f64::exp)),
        (c"floor", Rounding(f64::floor)),
        (c"ln", Unary(|x| positive(x).ln())),
        (c"log", Unary(|x| positive(x).log10())),
        (c"log", Binary(|base, x| positive(x).ln() / positive(base.ln()))),
        (c"log10", Unary(|x| positive(x).log10())),
        (c"log2", Unary(|x| positive(x).log2())),
        (c"mod", Binary(|x, y| x % y)),
        (c"pi", Constant(PI)),
        (c"pow", Binary(f64::powf)),
        (c"power", Binary(f64::powf)),
        (c"radians", Unary(f64::to_radians)),
        (c"sin", Unary(f64::sin)),
        (c"sinh", Unary(f64::sinh)),
        (c"sqrt", Unary(f64::sqrt)),
        (c"tan", Unary(f64::tan)),
        (c"tanh", Unary(f64::tanh)),
        (c"trunc", Rounding(f64::trunc)),
    ]
};

impl Math {
    pub(crate) fn arity(self) -> i32 {
        match self {
            Self::Constant(_) => 0,
            Self::Rounding(_) | Self::Unary(_) => 1,
            Self::Binary(_) => 2,
        }
    }
}

fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}
