//! `TFLite_Detection_PostProcess`, as code for the host: it decodes an SSD's boxes, and keeps the best that do not overlap.
//! The reader needs the shapes of its results, and the runtime the rest.
//!
//! Internal to `tosajit`: nothing here is a stable interface.

mod options;

use std::cmp::Ordering;

use options::Options;

/// The `domain_name` of the `tosa.custom` that any custom operator of TensorFlow Lite becomes.
pub const DOMAIN: &str = "tflite";
/// Its `operator_name`.
pub const NAME: &str = "TFLite_Detection_PostProcess";

/// An f32 in memory of any alignment.
type Float = [u8; 4];

/// One use of the operator. Its operands are f32: the encoded boxes, their scores by class, and their anchors.
pub struct Detection {
    boxes: usize,
    /// The numbers that each box has in the first two operands.
    code_width: usize,
    score_width: usize,
    classes: usize,
    most_boxes: usize,
    classes_per_box: usize,
    /// Some if each class is suppressed on its own.
    boxes_per_class: Option<usize>,
    least_score: f32,
    most_overlap: f32,
    /// Of y, x, the height and the width.
    scales: [f32; 4],
}

/// The least y and x, and the greatest.
type Corners = [f32; 4];

#[derive(Clone, Copy)]
struct Candidate {
    index: usize,
    class: usize,
    score: f32,
}

fn best_first(a: &Candidate, b: &Candidate) -> Ordering {
    (b.score + 0.0).total_cmp(&(a.score + 0.0))
}

impl Detection {
    /// The error says what is wrong with the options, which are a flexbuffer, or with the operands' shapes.
    pub fn new(options: &[u8], shapes: [&[usize]; 3]) -> Result<Self, String> {
        let options = Options::new(options).ok_or("its options cannot be read")?;
        let number =
            |name: &str, default| options.number(name, default).ok_or_else(|| format!("its {name} is not a number"));
        let float = |name: &str| number(name, 0.0).map(|value| value as f32);
        let count = |name: &str, default: f64| match number(name, default)? as i64 {
            count @ 1..=0x7FFF_FFFF => Ok(count as usize),
            count => Err(format!("its {name} cannot be {count}")),
        };
        let [&[1, boxes, code_width @ (4..)], &[1, scored, score_width], &[anchors, 4]] = shapes else {
            return Err(format!("its operands cannot have the shapes {shapes:?}"));
        };
        let classes = count("num_classes", 0.0)?;
        if scored != boxes || anchors < boxes || score_width.wrapping_sub(classes) > 1 {
            return Err(format!("the shapes {shapes:?} do not suit {classes} classes"));
        }
        Ok(Self {
            boxes,
            code_width,
            score_width,
            classes,
            most_boxes: count("max_detections", 0.0)?,
            classes_per_box: count("max_classes_per_detection", 0.0)?,
            boxes_per_class: (float("use_regular_nms")? != 0.0)
                .then(|| count("detections_per_class", 100.0))
                .transpose()?,
            least_score: float("nms_score_threshold")?,
            most_overlap: float("nms_iou_threshold")?,
            scales: [float("y_scale")?, float("x_scale")?, float("h_scale")?, float("w_scale")?],
        })
    }

    /// Of the boxes, their classes, their scores, and how many they are.
    pub fn result_shapes(&self) -> [Vec<usize>; 4] {
        let slots = self.most_boxes * self.classes_per_box;
        [vec![1, slots, 4], vec![1, slots], vec![1, slots], vec![1]]
    }

    /// The first elements of each result. The rest are zeros.
    pub fn run(&self, operands: [&[u8]; 3]) -> [Vec<f32>; 4] {
        let [codes, scores, anchors] = operands.map(|bytes| bytes.as_chunks::<4>().0);
        let corners = |index: usize| self.decode(&codes[index * self.code_width..], &anchors[index * 4..]);
        // The background comes first, if it has a score.
        let row = |index: usize| &scores[(index + 1) * self.score_width - self.classes..][..self.classes];
        let candidate =
            |index: usize, class: usize| Candidate { index, class, score: f32::from_le_bytes(row(index)[class]) };
        let mut slots: Vec<Option<Candidate>> = Vec::new();
        let found = if let Some(each) = self.boxes_per_class {
            let of_class = |class| self.suppress((0..self.boxes).map(|index| candidate(index, class)), each, corners);
            let mut kept = Vec::from_iter((0..self.classes).flat_map(of_class));
            kept.sort_by(best_first);
            slots.extend(kept.into_iter().take(self.most_boxes).map(Some));
            slots.len()
        } else {
            let best = (0..self.boxes).map(|index| Candidate { index, class: 0, score: greatest(row(index)) });
            let kept = self.suppress(best, self.most_boxes, corners);
            for (slot, kept) in kept.iter().enumerate() {
                let mut classes = Vec::from_iter((0..self.classes).map(|class| candidate(kept.index, class)));
                classes.sort_by(best_first);
                slots.resize(slot * self.classes_per_box, None);
                slots.extend(classes.into_iter().take(self.classes_per_box).map(Some));
            }
            kept.len()
        };
        [
            slots.iter().flat_map(|slot| slot.map_or([0.0; 4], |slot| corners(slot.index))).collect(),
            slots.iter().map(|slot| slot.map_or(0.0, |slot| slot.class as f32)).collect(),
            slots.iter().map(|slot| slot.map_or(0.0, |slot| slot.score)).collect(),
            vec![found as f32],
        ]
    }

    fn decode(&self, code: &[Float], anchor: &[Float]) -> Corners {
        let code = |index: usize| f64::from(f32::from_le_bytes(code[index])) / f64::from(self.scales[index]);
        let anchor = |index: usize| f64::from(f32::from_le_bytes(anchor[index]));
        let [y, x] = [0, 1].map(|axis| (code(axis) * anchor(axis + 2) + anchor(axis)) as f32);
        let [down, across] = [2, 3].map(|axis| (0.5 * code(axis).exp() * anchor(axis)) as f32);
        [y - down, x - across, y + down, x + across]
    }

    /// The best, up to `most`, of which none overlaps a better one too much.
    fn suppress(
        &self,
        all: impl Iterator<Item = Candidate>,
        most: usize,
        corners: impl Fn(usize) -> Corners,
    ) -> Vec<Candidate> {
        let mut candidates = Vec::from_iter(all.filter(|candidate| candidate.score >= self.least_score));
        candidates.sort_by(best_first);
        let mut kept: Vec<Corners> = Vec::new();
        let is_clear = |candidate: &Candidate| {
            let own = corners(candidate.index);
            let is_clear = !kept.iter().any(|other| overlap(other, &own) > self.most_overlap);
            kept.extend(is_clear.then_some(own));
            is_clear
        };
        candidates.into_iter().filter(is_clear).take(most).collect()
    }
}

/// In eight lanes, which the compiler makes vectors of.
fn greatest(scores: &[Float]) -> f32 {
    let greater = |best: f32, score: f32| if score > best { score } else { best };
    let (runs, rest) = scores.as_chunks::<8>();
    let step = |best: [f32; 8], run: &[Float; 8]| {
        std::array::from_fn(|lane| greater(best[lane], f32::from_le_bytes(run[lane])))
    };
    let lanes = runs.iter().fold([f32::NEG_INFINITY; 8], step);
    lanes.into_iter().chain(rest.iter().copied().map(f32::from_le_bytes)).fold(f32::NEG_INFINITY, greater)
}

/// The intersection over the union.
fn overlap(a: &Corners, b: &Corners) -> f32 {
    let [first, second] = [a, b].map(|corners| (corners[2] - corners[0]) * (corners[3] - corners[1]));
    let [down, across] = [0, 1].map(|axis| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0));
    if first > 0.0 && second > 0.0 { down * across / (first + second - down * across) } else { 0.0 }
}
