//! The constants with which the float functions reach the precision of f32, and of f64.
//!
//! Coefficients come lowest power first. Those written out are weighted minimax fits, whose own error is under 5e-9,
//! and one Chebyshev fit with an error of 2e-17. The rest are Taylor series.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, TAU};
use std::sync::LazyLock;

use crate::ir::Elem;

pub struct Precision {
    pub mantissa_bits: i32,
    pub least_normal: f64,
    /// The arguments for which `exp` is a normal number.
    pub exp_domain: [f64; 2],
    /// All parts but the last are short enough for their products with a moderate integer to be exact.
    pub ln_2: [f64; 2],
    /// No part is negative, so that subtracting none of them keeps the sign of a zero.
    pub half_pi: [f64; 3],
    /// Whole turns that come to an integer and a tiny rest. Taking those out first leaves few enough quarter turns.
    pub many_turns: Option<[f64; 2]>,
    /// `exp(r)` for `|r| <= ln(2) / 2`.
    pub exp: Vec<f64>,
    /// `ln((1 + s) / (1 - s)) / s - 2`, `sin(r) / r - 1` and `cos(r)`, as functions of the square.
    pub log: Vec<f64>,
    pub sin: Vec<f64>,
    pub cos: Vec<f64>,
    pub erf: OddSigmoid,
    /// `ln(1 - erf(x))` as a function of `x - erf_centre`, from the split on.
    pub erf_far: Vec<f64>,
    pub erf_centre: f64,
    pub tanh: OddSigmoid,
}

/// An odd function that tends to 1.
pub struct OddSigmoid {
    /// `f(x) / x - 1` as a function of `x²`, up to `split`.
    pub near: Vec<f64>,
    pub split: f64,
    /// From here on, it rounds to 1.
    pub flat: f64,
}

impl Precision {
    /// What is added to an exponent to store it.
    pub fn bias(&self) -> f64 {
        1.0 - self.least_normal.log2().round()
    }

    pub fn of(elem: Elem) -> &'static Precision {
        static SINGLE: LazyLock<Precision> = LazyLock::new(Precision::single);
        static DOUBLE: LazyLock<Precision> = LazyLock::new(Precision::double);
        if elem == Elem::F64 { &DOUBLE } else { &SINGLE }
    }

    fn single() -> Precision {
        let (ln_2, half_pi) = (cut(LN_2, 9), cut_down(FRAC_PI_2, 7));
        let more_pi = cut_down(FRAC_PI_2 - half_pi, 21);
        let erf = vec![1.2837917e-1, -3.7612626e-1, 1.12836e-1, -2.6854444e-2, 5.189535e-3, -8.0208405e-4, 7.889117e-5];
        let tanh = vec![0.0, -3.3333284e-1, 1.3331491e-1, -5.3743497e-2, 2.0650584e-2, -5.7170424e-3];
        Precision {
            mantissa_bits: 23,
            least_normal: f32::MIN_POSITIVE.into(),
            exp_domain: [-87.33654, 88.72283],
            ln_2: [ln_2, LN_2 - ln_2],
            half_pi: [half_pi, more_pi, FRAC_PI_2 - half_pi - more_pi],
            // 103993 / 33102 is a convergent of π. Its multiples up to 2^24 are exact.
            many_turns: Some([103_993.0, 16_551.0 * TAU - 103_993.0]),
            exp: vec![1.0, 1.0, 4.9999994e-1, 1.6666521e-1, 4.166839e-2, 8.368736e-3, 1.3814559e-3],
            log: log_series(5),
            sin: vec![0.0, -1.6666654e-1, 8.332071e-3, -1.9503069e-4],
            cos: vec![1.0, -0.5, 4.1666616e-2, -1.388651e-3, 2.43677e-5],
            erf: OddSigmoid { near: erf, split: 1.0, flat: 4.0 },
            erf_far: vec![
                -7.3359854e-4,
                -1.1254593,
                -6.409159e-1,
                -1.0064289e-1,
                2.0630997e-2,
                -2.639034e-3,
                1.5423463e-4,
            ],
            erf_centre: 0.0,
            tanh: OddSigmoid { near: tanh, split: 0.625, flat: 10.0 },
        }
    }

    fn double() -> Precision {
        // What the f64 nearest to each constant leaves out.
        const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
        const HALF_PI_REST: f64 = 6.123_233_995_736_766e-17;
        let (ln_2, half_pi) = (cut(LN_2, 32), cut_down(FRAC_PI_2, 26));
        let mut erf = series(20, |n| FRAC_2_SQRT_PI * alternating(n) / factorial(n) / (2 * n + 1) as f64);
        erf[0] -= 1.0;
        // The derivative of tanh is 1 - tanh².
        let mut tanh = vec![1.0];
        for n in 1..22 {
            tanh.push(-(0..n).map(|k| tanh[k] * tanh[n - 1 - k]).sum::<f64>() / (2 * n + 1) as f64);
        }
        tanh[0] = 0.0;
        Precision {
            mantissa_bits: 52,
            least_normal: f64::MIN_POSITIVE,
            exp_domain: [-708.396_418_532_264, 709.782_712_893_383],
            ln_2: [ln_2, LN_2 - ln_2 + LN_2_REST],
            half_pi: [half_pi, FRAC_PI_2 - half_pi, HALF_PI_REST],
            many_turns: None,
            exp: series(14, |n| 1.0 / factorial(n)),
            log: log_series(11),
            sin: sin_series(9),
            cos: cos_series(10),
            erf: OddSigmoid { near: erf, split: 1.0, flat: 6.0 },
            erf_far: ERF_FAR_DOUBLE.to_vec(),
            erf_centre: 3.5,
            tanh: OddSigmoid { near: tanh, split: 0.625, flat: 20.0 },
        }
    }
}

#[rustfmt::skip]
const ERF_FAR_DOUBLE: [f64; 26] = [
    -14.112437402148174, -7.266099588365191, -0.9667530547422298, -0.005225658221939151, 0.0008736873236387576,
    -0.00014729777490574275, 2.4386373544696897e-05, -3.889557137175098e-06, 5.856143320542166e-07,
    -8.06930599256495e-08, 9.531671565225926e-09, -7.748702712174276e-10, -2.480338004756137e-11,
    3.063782297452215e-11, -9.179545375904384e-12, 2.0606679908613074e-12, -3.941910389730944e-13,
    6.571558768895523e-14, -8.842694086574563e-15, 7.687338417411399e-16, -3.3441413719377097e-17,
    -4.245357421673194e-18, 8.551735979895735e-18, -3.655769369719697e-18, 6.164821566551289e-19,
    -3.65456075832826e-20,
];

/// `value`, rounded to so many binary places.
fn cut(value: f64, places: i32) -> f64 {
    (value * 2f64.powi(places)).round() / 2f64.powi(places)
}

fn cut_down(value: f64, places: i32) -> f64 {
    (value * 2f64.powi(places)).floor() / 2f64.powi(places)
}

fn series(terms: usize, coefficient: impl Fn(usize) -> f64) -> Vec<f64> {
    (0..terms).map(coefficient).collect()
}

fn factorial(n: usize) -> f64 {
    (1..=n).map(|factor| factor as f64).product()
}

fn alternating(n: usize) -> f64 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

fn log_series(terms: usize) -> Vec<f64> {
    series(terms, |n| if n == 0 { 0.0 } else { 2.0 / (2 * n + 1) as f64 })
}

fn sin_series(terms: usize) -> Vec<f64> {
    series(terms, |n| if n == 0 { 0.0 } else { alternating(n) / factorial(2 * n + 1) })
}

fn cos_series(terms: usize) -> Vec<f64> {
    series(terms, |n| alternating(n) / factorial(2 * n))
}
