//! What has been worked out about large constants, so that neither another use nor another shape has to read them again.

use std::any::Any;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;
use tosajit_base::Identity;
use tosajit_frontend::{ElementType, Tensor};

/// Smaller constants are as quickly read as looked up.
const MIN_BYTES: usize = 4096;

/// Its clones share what they learn.
#[derive(Clone, Default)]
pub struct Memo(Arc<Mutex<FxHashMap<Question, Box<dyn Any + Send>>>>);

#[derive(PartialEq, Eq, Hash)]
struct Question {
    about: Vec<(Identity, ElementType)>,
    topic: &'static str,
    details: Vec<i64>,
}

impl Memo {
    /// `answer` may depend only on `data` and the `details`. No thread waits for the lock, which a fork may have left held.
    pub(crate) fn recall<T: Clone + Send + 'static>(
        &self,
        data: &[&Tensor],
        topic: &'static str,
        details: &[i64],
        answer: impl FnOnce() -> T,
    ) -> T {
        if data[0].stored_bytes().len() < MIN_BYTES {
            return answer();
        }
        let about = data.iter().map(|data| (data.identity(), data.element())).collect();
        let question = Question { about, topic, details: details.to_vec() };
        let known = self.0.try_lock().ok().and_then(|known| known.get(&question)?.downcast_ref().cloned());
        known.unwrap_or_else(|| {
            let answer = answer();
            if let Ok(mut known) = self.0.try_lock() {
                known.insert(question, Box::new(answer.clone()));
            }
            answer
        })
    }

    pub(crate) fn forget_the_dead(&self) {
        if let Ok(mut known) = self.0.try_lock() {
            known.retain(|question, _| question.about.iter().all(|(bytes, _)| bytes.is_alive()));
        }
    }

    /// The least and the greatest of bytes, read as signed or not.
    pub(crate) fn extremes(&self, data: &Tensor, unsigned: bool) -> (i32, i32) {
        let flip = if unsigned { 0 } else { 0x80 };
        self.recall(&[data], "extremes", &[flip.into()], || {
            let bytes = data.stored_bytes().iter().map(|byte| byte ^ flip);
            let (least, greatest) =
                bytes.fold((u8::MAX, 0), |(least, greatest), byte| (byte.min(least), byte.max(greatest)));
            (i32::from(least) - i32::from(flip), i32::from(greatest) - i32::from(flip))
        })
    }
}
