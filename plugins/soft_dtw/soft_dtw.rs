//! Soft dynamic time warping (Cuturi and Blondel, 2017).
//!
//! x is [..., n, features] and y is [..., m, features]. An alignment is a path through the n by m table of squared
//! distances, from corner to corner, that steps down, right or diagonally. The result is the soft minimum of the costs
//! of all paths, -gamma log sum exp(-cost / gamma). Both dtypes are computed in float64.

use backplane::{grain_for, parallel_for, require};
use backplane::{Backward, Buffer, DType, Error, Float, Forward, Operator, Result, Tensor};

struct SoftDtw;

impl Operator for SoftDtw {
    const SIGNATURE: &'static str = "soft_dtw(Tensor x, Tensor y, float gamma=1) -> Tensor";
    const DESCRIPTION: &'static str =
        "Soft dynamic time warping of [..., n, features] against [..., m, features], on squared distances";

    fn forward(call: &Forward) -> Result<Vec<Tensor>> {
        let (x, y): (Tensor, Tensor) = (call.arg(0)?, call.arg(1)?);
        let warp = Warp::new(&x, &y, call.arg(2)?)?;
        call.save(&x)?;
        call.save(&y)?;
        Ok(vec![if x.dtype() == DType::FLOAT32 { warp.values::<f32>()? } else { warp.values::<f64>()? }])
    }

    fn backward(call: &Backward) -> Result<Vec<Option<Tensor>>> {
        let (x, y, grad) = (call.saved(0)?, call.saved(1)?, call.grad()?);
        let warp = Warp::new(&x, &y, call.arg(2)?)?;
        if x.dtype() == DType::FLOAT32 {
            warp.gradients::<f32>(&grad)
        } else {
            warp.gradients::<f64>(&grad)
        }
    }
}

backplane::plugin!(SoftDtw);

/// The soft minimum of three costs, and its derivative by each. Subtracting the minimum keeps every exponent at or
/// below zero, and dividing by the sum keeps the derivatives' total at one however small gamma is.
fn soft_min(costs: [f64; 3], gamma: f64) -> (f64, [f64; 3]) {
    let least = costs[0].min(costs[1]).min(costs[2]);
    if least == f64::INFINITY {
        // No path gets here. `min` passes over a NaN, and the sum does not.
        return (costs.iter().sum(), [0.0; 3]);
    }
    let weights = costs.map(|cost| ((least - cost) / gamma).exp());
    let total: f64 = weights.iter().sum();
    (least - gamma * total.ln(), weights.map(|weight| weight / total))
}

/// Unlike `vec!`, this does not abort the host when memory runs out.
fn filled<T: Clone>(count: usize, value: T) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(count).map_err(|_| Error(format!("out of memory for a table of {count} entries")))?;
    items.resize(count, value);
    Ok(items)
}

/// A batch of pairs of sequences whose shapes fit.
struct Warp<'a> {
    x: &'a Tensor,
    y: &'a Tensor,
    batch: &'a [usize],
    n: usize,
    m: usize,
    features: usize,
    gamma: f64,
}

impl<'a> Warp<'a> {
    fn new(x: &'a Tensor, y: &'a Tensor, gamma: f64) -> Result<Self> {
        require!(gamma > 0.0 && gamma.is_finite(), "gamma must be positive and finite, but is {gamma}");
        let refuse = |rule| Err(Error(format!("{rule}, but x is {:?} and y is {:?}", x.shape(), y.shape())));
        match (x.shape(), y.shape()) {
            ([.., 0, _], [.., _, _]) | ([.., _, _], [.., 0, _]) => refuse("a sequence needs at least one step"),
            ([.., _, ours], [.., _, theirs]) if ours != theirs => refuse("the numbers of features must match"),
            ([ours @ .., _, _], [theirs @ .., _, _]) if ours != theirs => refuse("the batch dims must match"),
            ([batch @ .., n, features], [.., m, _]) => {
                Ok(Self { x, y, batch, n: *n, m: *m, features: *features, gamma })
            }
            _ => refuse("a sequence is [..., steps, features]"),
        }
    }

    fn pair<T: Float>(&self, index: usize) -> Result<(&[T], &[T])> {
        let (x_size, y_size) = (self.n * self.features, self.m * self.features);
        Ok((&self.x.data()?[index * x_size..][..x_size], &self.y.data()?[index * y_size..][..y_size]))
    }

    fn differences<'s, T: Float>(&self, x: &'s [T], y: &'s [T], i: usize, j: usize) -> impl Iterator<Item = f64> + 's {
        let step = |sequence: &'s [T], index: usize| sequence[index * self.features..][..self.features].iter();
        step(x, i).zip(step(y, j)).map(|(&ours, &theirs)| ours.into() - theirs.into())
    }

    fn grain(&self) -> usize {
        const SOFT_MIN_WORK: usize = 40;
        grain_for(self.n.saturating_mul(self.m).saturating_mul(self.features + SOFT_MIN_WORK))
    }

    /// Fills the table row by row, keeping only one. `visit` is told, for each cell, the weights of the paths that
    /// came diagonally, from above and from the left.
    fn align<T: Float>(&self, x: &[T], y: &[T], mut visit: impl FnMut(usize, [f64; 3])) -> Result<f64> {
        let mut row = filled(self.m, f64::INFINITY)?;
        for i in 0..self.n {
            let mut diagonal = if i == 0 { 0.0 } else { f64::INFINITY };
            let mut left = f64::INFINITY;
            for (j, above) in row.iter_mut().enumerate() {
                let (so_far, weights) = soft_min([diagonal, *above, left], self.gamma);
                visit(i * self.m + j, weights);
                left = so_far + self.differences(x, y, i, j).map(|difference| difference * difference).sum::<f64>();
                diagonal = std::mem::replace(above, left);
            }
        }
        Ok(row[self.m - 1])
    }

    fn values<T: Float>(&self) -> Result<Tensor> {
        let mut values = Buffer::<T>::zeros(self.batch)?;
        parallel_for(&mut values, self.grain(), |index, value| {
            let (x, y) = self.pair::<T>(index)?;
            *value = T::from_f64(self.align(x, y, |_, _| ())?);
            Ok(())
        })?;
        Ok(values.into())
    }

    /// The derivative by a cell's distance is the probability that the path goes through it. That is 1 in the last
    /// corner, and each cell passes its own back in proportion to its weights.
    fn pair_gradients<T: Float>(&self, x: &[T], y: &[T]) -> Result<(Vec<f64>, Vec<f64>)> {
        let mut weights = filled(self.n.saturating_mul(self.m), [0.0; 3])?;
        self.align(x, y, |cell, of_cell| weights[cell] = of_cell)?;

        let (mut by_x, mut by_y) = (filled(x.len(), 0.0)?, filled(y.len(), 0.0)?);
        // Column j is at j + 1, so that the first has a left neighbour.
        let (mut row, mut above) = (filled(self.m + 1, 0.0)?, filled(self.m + 1, 0.0)?);
        row[self.m] = 1.0;
        for i in (0..self.n).rev() {
            for j in (0..self.m).rev() {
                let probability = row[j + 1];
                let [from_diagonal, from_above, from_left] = weights[i * self.m + j];
                above[j] += probability * from_diagonal;
                above[j + 1] += probability * from_above;
                row[j] += probability * from_left;
                for (feature, difference) in self.differences(x, y, i, j).enumerate() {
                    by_x[i * self.features + feature] += 2.0 * probability * difference;
                    by_y[j * self.features + feature] -= 2.0 * probability * difference;
                }
            }
            std::mem::swap(&mut row, &mut above);
            above.fill(0.0);
        }
        Ok((by_x, by_y))
    }

    fn gradients<T: Float>(&self, grad: &Tensor) -> Result<Vec<Option<Tensor>>> {
        if self.features == 0 {
            return Ok(vec![None, None]);
        }
        let upstream = grad.data::<T>()?;
        let (mut grad_x, mut grad_y) = (Buffer::<T>::zeros(self.x.shape())?, Buffer::<T>::zeros(self.y.shape())?);
        let mut pairs: Vec<_> =
            grad_x.chunks_mut(self.n * self.features).zip(grad_y.chunks_mut(self.m * self.features)).collect();
        parallel_for(&mut pairs, self.grain(), |index, (of_x, of_y)| {
            let (x, y) = self.pair::<T>(index)?;
            let (by_x, by_y) = self.pair_gradients(x, y)?;
            for (target, derivative) in of_x.iter_mut().zip(by_x).chain(of_y.iter_mut().zip(by_y)) {
                *target = T::from_f64(upstream[index].into() * derivative);
            }
            Ok(())
        })?;
        Ok(vec![Some(grad_x.into()), Some(grad_y.into())])
    }
}
