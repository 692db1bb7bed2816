use imbl::{OrdMap, OrdSet};

use super::{Load, Resources};

/// Waiting requests. If one does not fit, no other of its size does, so only the oldest of each
/// size can be next.
#[derive(Clone)]
pub struct Queue<R: Ord + Clone> {
    requests: OrdMap<R, (Resources, u64)>,
    /// `None` sorts before every request and serves as a bound.
    by_size: OrdSet<(Resources, Option<R>)>,
    oldest_of_each_size: OrdMap<R, Resources>,
    load: Load,
}

impl<R: Ord + Clone> Default for Queue<R> {
    fn default() -> Self {
        Self {
            requests: OrdMap::new(),
            by_size: OrdSet::new(),
            oldest_of_each_size: OrdMap::new(),
            load: Load::default(),
        }
    }
}

impl<R: Ord + Clone> Queue<R> {
    pub fn load(&self) -> Load {
        self.load
    }

    pub fn insert(&mut self, request: R, size: Resources, count: u64) {
        if count > 0 {
            self.load.add(size, count);
            self.requests.insert(request.clone(), (size, count));
            self.edit_size(size, |by_size| drop(by_size.insert((size, Some(request)))));
        }
    }

    pub fn remove(&mut self, request: &R) -> Option<(Resources, u64)> {
        let (size, count) = self.requests.remove(request)?;
        self.load.remove(size, count);
        self.edit_size(size, |by_size| drop(by_size.remove(&(size, Some(request.clone())))));
        Some((size, count))
    }

    pub fn take_one(&mut self, request: &R) {
        match self.requests.get_mut(request) {
            Some((size, count @ 2..)) => {
                *count -= 1;
                self.load.remove(*size, 1);
            }
            _ => drop(self.remove(request)),
        }
    }

    /// The oldest request whose size `fits`. If many sizes fit, a walk by age soon meets one, and if
    /// few do, a walk over those soon ends. So the two go in step.
    pub fn oldest(&self, fits: impl Fn(Resources) -> bool) -> Option<(&R, Resources)> {
        let fitting_like = |smallest: Resources| {
            let fits = &fits;
            self.starting_at(smallest)
                .take_while(move |(_, size)| size.vcores == smallest.vcores && fits(*size))
        };
        let fitting =
            self.smallest_per_core_count().filter(|size| fits(*size)).flat_map(fitting_like);
        let mut oldest: Option<(&R, Resources)> = None;
        for (candidate, (request, size)) in fitting.zip(&self.oldest_of_each_size) {
            if fits(*size) {
                return Some((request, *size));
            }
            oldest = oldest.filter(|it| it.0 < candidate.0).or(Some(candidate));
        }
        oldest
    }

    /// By size, and then by age.
    fn starting_at(&self, smallest: Resources) -> impl Iterator<Item = (&R, Resources)> {
        let requests = self.by_size.range((smallest, None)..);
        requests.filter_map(|(size, request)| Some((request.as_ref()?, *size)))
    }

    fn smallest_per_core_count(&self) -> impl Iterator<Item = Resources> {
        let with_cores =
            |vcores| Some(self.starting_at(Resources { vcores, memory_mb: 0 }).next()?.1);
        std::iter::successors(self.by_size.get_min().map(|it| it.0), move |size| {
            with_cores(size.vcores + 1)
        })
    }

    fn oldest_of(&self, size: Resources) -> Option<R> {
        self.starting_at(size).next().filter(|it| it.1 == size).map(|it| it.0.clone())
    }

    fn edit_size(
        &mut self,
        size: Resources,
        edit: impl FnOnce(&mut OrdSet<(Resources, Option<R>)>),
    ) {
        if let Some(oldest) = self.oldest_of(size) {
            self.oldest_of_each_size.remove(&oldest);
        }
        edit(&mut self.by_size);
        self.oldest_of_each_size.extend(self.oldest_of(size).map(|oldest| (oldest, size)));
    }
}
