//! Resizing pictures. TOSA's own operator serves where it samples the very points that LiteRT does, and gathers elsewhere.

use tosajit_frontend::ElementType::{self, F32, I8, I32};
use tosajit_frontend::{AttrName, Attributes, OpKind, ResizeMode};

use crate::error::Result;
use crate::file::schema;
use crate::fixed::{Multiplier, Rounding};
use crate::legalize::{Node, positive};
use crate::tosa::{Val, check_size};

/// One axis of the picture.
#[derive(Clone, Copy)]
struct Axis {
    from: i64,
    to: i64,
    aligns_corners: bool,
    has_centers: bool,
}

/// Sample `i` lies at `(i * step + offset) / unit`.
#[derive(Clone, Copy)]
struct Grid {
    unit: i64,
    step: i64,
    offset: i64,
}

fn axes(node: &Node, aligns_corners: bool, has_centers: bool) -> Result<[Axis; 2]> {
    let (x, sizes) = (node.val(0)?, node.ints(1)?);
    let [batch, height, width, channels] = x.dims()?;
    ensure!(sizes.len() == 2 && !x.is_empty(), "it needs a picture, a height and a width");
    let sizes = [positive(sizes[0], "a height")?, positive(sizes[1], "a width")?];
    check_size(x.element(), &[batch, sizes[0], sizes[1], channels])?;
    node.b.budget.spend(sizes[0] + sizes[1])?;
    Ok([0, 1].map(|axis| Axis {
        from: [height, width][axis] as i64,
        to: sizes[axis] as i64,
        aligns_corners,
        has_centers,
    }))
}

impl Axis {
    /// The two lengths whose ratio is the step.
    fn lengths(self) -> [i64; 2] {
        if self.aligns_corners && self.to > 1 { [self.from - 1, self.to - 1] } else { [self.from, self.to] }
    }

    fn float_step(self) -> f32 {
        self.lengths()[0] as f32 / self.lengths()[1] as f32
    }

    /// With the least unit.
    fn exact(self) -> Grid {
        let [step, unit] = self.lengths().map(|length| 2 * length);
        Grid { unit, step, offset: if self.has_centers { (step - unit) / 2 } else { 0 } }.reduced()
    }

    /// That of the kernels for signed integers.
    fn in_ten_bits(self) -> Grid {
        let step = (1024 * self.lengths()[0] + self.lengths()[1] / 2) / self.lengths()[1];
        Grid { unit: 1024, step, offset: if self.has_centers { step / 2 - 512 } else { 0 } }
    }

    fn nearest(self, sample: i64) -> i64 {
        let at = (sample as f32 + if self.has_centers { 0.5 } else { 0.0 }) * self.float_step();
        self.inside(if self.aligns_corners { at.round() } else { at.floor() } as i64)
    }

    fn inside(self, index: i64) -> i64 {
        index.clamp(0, self.from - 1)
    }

    /// The elements at `index(sample)`.
    fn pick<'a>(self, x: Val<'a>, axis: usize, index: impl Fn(i64) -> i64) -> Result<Val<'a>> {
        x.take(axis, x.b.ints(I32, (0..self.to as usize).map(|sample| self.inside(index(sample as i64))))?, 0)
    }
}

impl Grid {
    fn reduced(self) -> Self {
        let common = [self.step, self.offset].into_iter().fold(self.unit, num_integer::gcd);
        Self { unit: self.unit / common, step: self.step / common, offset: self.offset / common }
    }

    fn at(self, sample: i64) -> i64 {
        sample * self.step + self.offset
    }

    fn border(self, axis: Axis) -> i64 {
        self.at(axis.to - 1) - self.unit * (axis.from - 1)
    }

    fn suits_tosa(self, axis: Axis) -> bool {
        let unit = self.unit;
        unit <= 2048
            && axis.from.max(axis.to) < 16384
            && (1..16 * unit).contains(&self.step)
            && (-unit..16 * unit).contains(&self.offset)
            && (-16 * unit..unit).contains(&self.border(axis))
    }
}

fn by_tosa<'a>(
    x: Val<'a>,
    axes: [Axis; 2],
    grids: [Grid; 2],
    mode: ResizeMode,
    element: ElementType,
) -> Result<Option<Val<'a>>> {
    if !(0..2).all(|axis| grids[axis].suits_tosa(axes[axis])) {
        return Ok(None);
    }
    let scale = x.b.shape(grids.into_iter().flat_map(|grid| [grid.unit, grid.step]));
    let (offset, border) = (grids.map(|grid| grid.offset), [0, 1].map(|axis| grids[axis].border(axes[axis])));
    let operands = [x, scale, x.b.shape(offset), x.b.shape(border)];
    x.b.op(OpKind::Resize, &operands, Attributes::new().with(AttrName::Mode, mode), element).map(Some)
}

pub fn nearest<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, x): (schema::ResizeNearestNeighborOptions, _) = (node.options()?, node.val(0)?);
    let axes = axes(node, options.align_corners()?, options.half_pixel_centers()?)?;
    // TOSA rounds to the nearest, where LiteRT mostly rounds down.
    let grids = axes.map(|axis| match axis.exact() {
        Grid { unit, step, offset } if !axis.aligns_corners && !axis.has_centers => {
            Grid { unit: 2 * unit, step: 2 * step, offset: 2 * offset - unit }
        }
        grid => grid,
    });
    let agrees = |axis: Axis, grid: Grid| {
        let rounded = |sample: i64| axis.inside((2 * grid.at(sample) + grid.unit).div_euclid(2 * grid.unit));
        grid.suits_tosa(axis) && (0..axis.to).all(|sample| rounded(sample) == axis.nearest(sample))
    };
    if (x.is_float() || x.element().bits() <= 16)
        && (0..2).all(|axis| agrees(axes[axis], grids[axis]))
        && let Some(resized) = by_tosa(x, axes, grids, ResizeMode::NearestNeighbor, x.element())?
    {
        return Ok(resized);
    }
    (0..2).try_fold(x, |x, axis| axes[axis].pick(x, axis + 1, |sample| axes[axis].nearest(sample)))
}

pub fn bilinear<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, x): (schema::ResizeBilinearOptions, _) = (node.options()?, node.arg(0)?);
    let axes = axes(node, options.align_corners()?, options.half_pixel_centers()?)?;
    if x.is_float() {
        return of_floats(x.val, axes);
    } else if !x.declared.is_unsigned() {
        return of_signed(x.val, axes);
    }
    // The kernel for unsigned bytes computes in f32, which is exact for these.
    let grids = axes.map(Axis::exact);
    if x.element() == I8
        && grids.iter().all(|grid| grid.unit <= 256 && (grid.unit as u64).is_power_of_two())
        && let Some(sums) = by_tosa(x.val, axes, grids, ResizeMode::Bilinear, I32)?
    {
        let multiplier = Multiplier::new(1.0 / (grids[0].unit * grids[1].unit) as f64);
        return sums.rescale(0, (&[multiplier], Rounding::Once), I8, 0);
    }
    of_floats(x.cast(F32)?, axes)?.add(0.5)?.floor()?.cast(x.element())
}

fn of_floats(x: Val, axes: [Axis; 2]) -> Result<Val> {
    if let Some(resized) = by_tosa(x, axes, axes.map(Axis::exact), ResizeMode::Bilinear, x.element())? {
        return Ok(resized);
    }
    (0..2).try_fold(x, |x, index| {
        let (axis, grid) = (axes[index], axes[index].exact());
        let weight = |sample: usize| grid.at(sample as i64).rem_euclid(grid.unit) as f64 / grid.unit as f64;
        let weights = x.b.floats(x.element(), (0..axis.to as usize).map(weight))?.along(index + 1, 4)?;
        let [lower, upper] = neighbours(x, index + 1, axis, grid)?;
        lower.mul(weights.sub_from(1)?)?.add(upper.mul(weights)?)
    })
}

fn neighbours(x: Val, index: usize, axis: Axis, grid: Grid) -> Result<[Val; 2]> {
    let side = |next: i64| axis.pick(x, index, |sample| grid.at(sample).div_euclid(grid.unit) + next);
    Ok([side(0)?, side(1)?])
}

/// Ties go away from 0.
fn of_signed<'a>(x: Val<'a>, axes: [Axis; 2]) -> Result<Val<'a>> {
    let grids = axes.map(Axis::in_ten_bits);
    let reduced = grids.map(Grid::reduced);
    if x.element() == I8
        && let Some(sums) = by_tosa(x, axes, reduced, ResizeMode::Bilinear, I32)?
    {
        let nearest = Multiplier::new(1.0 / (reduced[0].unit * reduced[1].unit) as f64);
        return sums.rescale(0, (&[Multiplier { fraction: nearest.fraction + 1, ..nearest }], Rounding::Once), I8, 0);
    }
    let mixed = |x: Val<'a>, index: usize| {
        let weights = (0..axes[index].to as usize).map(|sample| grids[index].at(sample as i64).rem_euclid(1024));
        let [lower, upper] = neighbours(x, index + 1, axes[index], grids[index])?;
        lower.shl(10)?.add(upper.sub(lower)?.mul(x.b.ints(I32, weights)?.along(index + 1, 4)?)?)
    };
    // With 20 bits of fraction, 16 bits would not fit i32. So the second axis takes the upper and lower bits apart.
    let rows = mixed(x.cast(I32)?, 0)?;
    let (upper, lower) = (mixed(rows.shr(10)?, 1)?, mixed(rows.and(1023)?, 1)?);
    let whole = upper.add(lower.shr(10)?)?;
    whole.unless(whole.lt(0)?.and(lower.and(1023)?.eq(0)?)?, whole.sub(1)?)?.shr_rounding(10)?.cast(x.element())
}
