//! A model of YARN's capacity scheduler, over plain numbers. Imports nothing of ours.
//!
//! A [`Partition`] is a set of nodes with one queue. Requests are served oldest first, a request
//! that does not fit lets smaller ones pass, and a container goes to the node with the most free
//! memory, which spreads load as YARN's heartbeats do. No step walks all the nodes or all the
//! waiting requests.

mod nodes;
mod queue;
mod resources;

use nodes::Nodes;
pub use nodes::{Node, NodeSpec};
use queue::Queue;
pub use resources::{Calculator, Resources};

/// Nodes named by `N`, and requests named by `R`, whose order is their age.
#[derive(Clone)]
pub struct Partition<N: Ord + Clone, R: Ord + Clone> {
    nodes: Nodes<N, R>,
    queue: Queue<R>,
    calculator: Calculator,
    max_containers: Option<u64>,
}

/// A container that the scheduler would start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant<N, R> {
    pub request: R,
    pub node: N,
}

/// A number of containers and their total size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Load {
    pub containers: u64,
    pub resources: Resources,
}

impl Load {
    fn add(&mut self, size: Resources, count: u64) {
        self.containers += count;
        self.resources = self.resources + size * count;
    }

    fn remove(&mut self, size: Resources, count: u64) {
        self.containers -= count;
        self.resources = self.resources - size * count;
    }
}

impl<N: Ord + Clone, R: Ord + Clone> Default for Partition<N, R> {
    fn default() -> Self {
        Self {
            nodes: Nodes::default(),
            queue: Queue::default(),
            calculator: Calculator::default(),
            max_containers: None,
        }
    }
}

impl<N: Ord + Clone, R: Ord + Clone> Partition<N, R> {
    /// Replaces the set of nodes. Containers stay where they are.
    pub fn configure(
        &mut self,
        nodes: impl IntoIterator<Item = (N, NodeSpec)>,
        calculator: Calculator,
        max_containers: Option<u64>,
    ) {
        self.nodes.replace(nodes);
        (self.calculator, self.max_containers) = (calculator, max_containers);
    }

    pub fn enqueue(&mut self, request: R, size: Resources, count: u64) {
        self.queue.insert(request, size, count);
    }

    pub fn withdraw(&mut self, request: &R) {
        self.queue.remove(request);
    }

    pub fn occupy(&mut self, node: &N, request: R, size: Resources, count: u64) {
        self.nodes.occupy(node, request, size, count);
    }

    pub fn release(&mut self, node: &N, request: &R, size: Resources, count: u64) {
        self.nodes.release(node, request, size, count);
    }

    /// Every container that can start now, in order. The caller records the ones it starts.
    pub fn plan(&self) -> Vec<Grant<N, R>> {
        let mut grants = Vec::new();
        let mut future = std::borrow::Cow::Borrowed(self);
        while let Some((grant, size)) = future.next_grant() {
            grants.push(grant.clone());
            if future.pending().containers == 1 {
                break;
            }
            let future = future.to_mut();
            future.queue.take_one(&grant.request);
            future.occupy(&grant.node, grant.request, size, 1);
        }
        grants
    }

    fn next_grant(&self) -> Option<(Grant<N, R>, Resources)> {
        if self.queue.load().containers == 0 || self.is_at_limit() {
            return None;
        }
        let offers = self.nodes.best_offers();
        let node_for = |size| offers.iter().find(|(free, _)| self.calculator.fits(size, *free));
        let (request, size) = self.queue.oldest(|size| node_for(size).is_some())?;
        Some((Grant { request: request.clone(), node: node_for(size)?.1.clone() }, size))
    }

    pub fn is_at_limit(&self) -> bool {
        self.max_containers.is_some_and(|max| self.allocated().containers >= max)
    }

    pub fn max_containers(&self) -> Option<u64> {
        self.max_containers
    }

    pub fn calculator(&self) -> Calculator {
        self.calculator
    }

    pub fn node(&self, name: &N) -> Option<&Node<R>> {
        self.nodes.get(name)
    }

    pub fn nodes(&self) -> impl Iterator<Item = (&N, &Node<R>)> {
        self.nodes.iter()
    }

    /// How many nodes take containers, and how many are draining.
    pub fn node_counts(&self) -> (u64, u64) {
        self.nodes.counts()
    }

    pub fn capacity(&self) -> Resources {
        self.nodes.capacity()
    }

    /// Free room on the nodes that take containers.
    pub fn available(&self) -> Resources {
        self.nodes.available()
    }

    pub fn allocated(&self) -> Load {
        self.nodes.load()
    }

    pub fn pending(&self) -> Load {
        self.queue.load()
    }
}
