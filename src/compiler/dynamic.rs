//! Compiles a graph with dynamic inputs for each set of shapes that it meets.

use std::sync::{Arc, Mutex, MutexGuard};

use tosajit_runtime::{Process, with_default_float_mode};

use super::body::Body;
use super::stages::{Shared, Source, compile_and_load, for_these_shapes};
use crate::loaded::{Loaded, Specializer};
use crate::recent::Recent;
use crate::{Error, Options};

pub(super) struct Dynamic {
    body: Body,
    shared: Shared,
    recent: Mutex<Recent<Arc<Loaded>>>,
    maker: Process,
}

impl Dynamic {
    /// What does not depend on the shapes is an error now, not at the first run.
    pub(super) fn new(body: &Body, options: &Options) -> Result<Self, Error> {
        options.check_constants(body.graph().map_or(0, |graph| graph.constant_bytes()))?;
        let shared = Shared::new(body, options);
        Ok(Self { body: body.clone(), shared, recent: Mutex::default(), maker: Process::current() })
    }

    /// None if the caller must do without the cache. A forked child does not wait for it, since the thread that has it may
    /// have stayed in the parent.
    fn recent(&self) -> Option<MutexGuard<'_, Recent<Arc<Loaded>>>> {
        if self.maker.is_current() { self.recent.lock().ok() } else { self.recent.try_lock().ok() }
    }
}

impl Specializer for Dynamic {
    fn for_shapes(&self, shapes: &[&[usize]], options: &Options) -> Result<Arc<Loaded>, Error> {
        let fits = |loaded: &Arc<Loaded>| loaded.takes(shapes);
        if let Some(known) = self.recent().and_then(|mut kept| kept.find(fits).cloned()) {
            return Ok(known);
        }
        // The lock is not held meanwhile, so that other shapes need not wait.
        let source = Source { body: &self.body, shared: Some(&self.shared) };
        let loaded =
            with_default_float_mode(|| compile_and_load(&source, shapes, options)).map_err(for_these_shapes(shapes))?;
        Ok(match self.recent() {
            Some(mut kept) => kept.find(fits).cloned().unwrap_or_else(|| kept.insert(loaded).clone()),
            None => loaded,
        })
    }

    fn has_variables(&self) -> bool {
        self.body.has_variables()
    }
}
