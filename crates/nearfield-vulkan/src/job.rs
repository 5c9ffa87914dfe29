//! The steps that the GPU takes for one chunk of queries, with the arrays between them.
//!
//! All the steps go in one submission. If a query of one runs out of fuel, the later shaders do
//! nothing. That step is then launched again for the rows that it left, until there is none, and
//! the later steps follow. States are saved only from the second launch on, so that the usual job
//! needs no memory for them.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use nearfield_core::geometry::{Points, Vec3};
use nearfield_core::runtime::cancel::checkpoint;
use nearfield_core::runtime::parallel::*;

use crate::context::{Arena, Array, Commands, Pipeline, Place, Size, Submission};
use crate::driver::Result;
use crate::gpu::Call;
use crate::shaders::constants::{LIST_COUNT, LIST_ROWS, LIST_STEP};
use crate::shaders::{In, Kernel, Launch, Trace};

/// The bytes that one task copies on the host.
const TASK_BYTES: usize = 1 << 16;

/// The rows that a launch works on.
#[derive(Clone, Copy)]
pub enum Todo {
    /// So many, in their order.
    Count(usize),
    /// Those of a list. The launch is as large as if that were full.
    Listed(List),
    /// Those of a list that a shader has made, with a workgroup for each, and so none if it is empty.
    Teams(List),
}

/// Some rows, behind the header that `LIST_ROWS` ends.
#[derive(Clone, Copy)]
pub struct List(pub Array<u32>);

impl List {
    pub fn rows(self) -> Array<u32> {
        self.0.part(LIST_ROWS..self.0.len)
    }
}

impl Todo {
    /// The most rows.
    pub fn len(self) -> usize {
        match self {
            Self::Count(len) => len,
            Self::Listed(list) | Self::Teams(list) => list.rows().len,
        }
    }
}

/// A shader with its arguments.
struct Dispatch {
    pipeline: Pipeline,
    arguments: Vec<u8>,
    todo: Todo,
    state_bytes: usize,
    group_rows: usize,
}

enum Action {
    Dispatch(Box<Dispatch>),
    /// It only writes an array that is new, so all of these come first, with no barrier between them.
    Initialise(Box<dyn Fn(&Commands<'_>) + Send>),
    Other(Box<dyn Fn(&Commands<'_>) + Send>),
}

/// A step, and its name for the instruments.
struct Step(&'static str, Action);

/// Where a stalled step goes on.
#[derive(Clone, Copy)]
struct Resumption {
    todo: List,
    saved: u64,
    to_save: u64,
}

/// A submission, the list of the rows that it leaves, and a copy of that list's header.
struct UnderWay {
    submission: Submission,
    left: List,
    header: Array<u32>,
}

pub struct Job<'a> {
    // Dropped first, which waits for the work that uses the arrays.
    under_way: Option<UnderWay>,
    steps: Vec<Step>,
    pub call: Call<'a>,
    arena: Arena,
    held: Vec<Arc<dyn Any + Send + Sync>>,
}

impl<'a> Job<'a> {
    pub fn new(call: Call<'a>) -> Self {
        Self {
            under_way: None,
            steps: Vec::new(),
            call,
            arena: Arena::new(call.context),
            held: Vec::new(),
        }
    }

    /// An array on the GPU that lives as long as the job, and starts with anything.
    pub fn array<T: Pod>(&mut self, len: usize) -> Result<Array<T>> {
        self.arena.array(Place::Gpu, len)
    }

    /// The same with this in every word.
    pub fn filled<T: Pod>(&mut self, len: usize, word: u32) -> Result<Array<T>> {
        let array = self.array(len)?;
        // SAFETY: the job holds the array.
        self.initialise("fill", move |commands| unsafe { commands.fill(array, word) });
        Ok(array)
    }

    /// Room for so many rows. A list that `is_full` has that many, once a shader has written them.
    pub fn list(&mut self, len: usize, is_full: bool) -> Result<List> {
        let words = self.array(LIST_ROWS + len)?;
        let count = if is_full { len as u32 } else { 0 };
        // SAFETY: the job holds the array.
        self.initialise("fill", move |commands| unsafe {
            commands.fill(words.part(0..LIST_ROWS), count)
        });
        Ok(List(words))
    }

    /// A copy of some values on the GPU.
    pub fn upload<T: Pod + Send + Sync>(
        &mut self,
        len: usize,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<Array<T>> {
        let array = self.array(len)?;
        // SAFETY: the job holds the array.
        unsafe { self.write(array, value) }.map(|()| array)
    }

    pub fn upload_points(&mut self, points: Points<'_>) -> Result<Array<Vec3>> {
        self.upload(points.len(), |row| points.at(row))
    }

    /// Fills an array that is new.
    ///
    /// # Safety
    /// It must outlive the job.
    pub unsafe fn write<T: Pod + Send + Sync>(
        &mut self,
        array: Array<T>,
        value: impl Fn(usize) -> T + Sync,
    ) -> Result<()> {
        let staged = self.arena.array::<T>(Place::Host, array.len)?;
        // SAFETY: the array is new, and mapped for as long as the job lives.
        let slots = unsafe { &mut *staged.on_host() }.par_iter_mut().enumerate();
        let slots = slots.with_min_len(TASK_BYTES.div_ceil(size_of::<T>()));
        self.call.copying(|| slots.for_each(|(at, slot)| *slot = value(at)));
        // SAFETY: the job holds the one array, and the caller the other.
        self.initialise("upload", move |commands| unsafe { commands.copy(staged, array) });
        Ok(())
    }

    /// Has one of the job's arrays copied to the host, for [`Job::read`].
    pub fn fetch<T: Pod>(&mut self, array: Array<T>) -> Result<Fetched<T>> {
        let staged = self.arena.array(Place::Host, array.len)?;
        // SAFETY: the job holds both arrays.
        self.record("download", move |commands| unsafe { commands.copy(array, staged) });
        Ok(Fetched(staged))
    }

    /// What this job has fetched, once it has finished.
    pub fn read<T: Pod>(&self, fetched: Fetched<T>) -> &[T] {
        assert!(self.steps.is_empty() && self.arena.holds(fetched.0));
        // SAFETY: the array is mapped for as long as the job lives, and no step is left to write it.
        unsafe { &*fetched.0.on_host() }
    }

    /// Converts what was fetched into an array of the same length.
    pub fn read_into<T: Pod + Send + Sync, U: Send + Sync>(
        &self,
        fetched: Fetched<T>,
        slots: &mut [U],
        convert: impl Fn(T) -> U + Sync,
    ) {
        let len = TASK_BYTES / size_of::<U>();
        let parts = slots.par_chunks_mut(len).zip(self.read(fetched).par_chunks(len));
        let copy = |(slots, values): (&mut [U], &[T])| {
            slots.iter_mut().zip(values).for_each(|(slot, &value)| *slot = convert(value));
        };
        self.call.copying(|| parts.for_each(copy));
    }

    /// Keeps something alive for the steps that use it.
    pub fn hold(&mut self, used: Arc<dyn Any + Send + Sync>) {
        self.held.push(used);
    }

    /// Adds commands that may be recorded more than once.
    pub fn record(&mut self, name: &'static str, record: impl Fn(&Commands<'_>) + Send + 'static) {
        self.steps.push(Step(name, Action::Other(Box::new(record))));
    }

    fn initialise(&mut self, name: &'static str, record: impl Fn(&Commands<'_>) + Send + 'static) {
        let place = self.steps.partition_point(|step| matches!(step.1, Action::Initialise(_)));
        self.steps.insert(place, Step(name, Action::Initialise(Box::new(record))));
    }

    /// Adds the launch of a compute shader.
    ///
    /// # Safety
    /// All that the arguments point to must have room for the rows, and outlive the job.
    pub unsafe fn launch<K: Kernel>(&mut self, todo: Todo, arguments: K) -> Result<()> {
        let pipeline = self.call.context.pipeline(K::SHADER)?;
        let arguments = bytemuck::bytes_of(&arguments).to_vec();
        let dispatch = Dispatch {
            pipeline,
            arguments,
            todo,
            state_bytes: K::STATE_BYTES,
            group_rows: K::GROUP_ROWS,
        };
        self.steps.push(Step(K::SHADER.name, Action::Dispatch(dispatch.into())));
        Ok(())
    }

    /// Adds the launch of a ray for each row. No earlier step may be one that can stall.
    ///
    /// # Safety
    /// As for [`Job::launch`].
    pub unsafe fn trace(&mut self, todo: Todo, arguments: Trace) -> Result<()> {
        let pipeline = self.call.context.ray_pipeline()?;
        let arguments = bytemuck::bytes_of(&arguments).to_vec();
        let dispatch = Dispatch { pipeline, arguments, todo, state_bytes: 0, group_rows: 1 };
        self.steps.push(Step("trace", Action::Dispatch(dispatch.into())));
        Ok(())
    }

    /// Submits the steps, and does not wait.
    pub fn start(&mut self) -> Result<()> {
        self.submit(0..self.steps.len(), None)
    }

    /// Has the GPU finish all the steps so far.
    pub fn finish(&mut self) -> Result<()> {
        if self.under_way.is_none() {
            self.start()?;
        }
        while let Some((step, mut todo)) = self.wait()? {
            let state_bytes = self.steps[step].state_bytes();
            // The list and the states that the last launch has left.
            let mut _inputs = None;
            let mut saved = 0;
            loop {
                checkpoint();
                self.call.count(|spent| spent.resumptions += 1);
                let mark = self.arena.mark();
                let to_save = self.array::<u8>(todo.rows().len * state_bytes)?.address;
                self.submit(step..step + 1, Some(Resumption { todo, saved, to_save }))?;
                let Some((_, left)) = self.wait()? else { break };
                _inputs = Some(self.arena.split_off(mark));
                (todo, saved) = (left, to_save);
            }
            self.submit(step + 1..self.steps.len(), None)?;
        }
        self.steps.clear();
        Ok(())
    }

    fn submit(&mut self, steps: Range<usize>, resumption: Option<Resumption>) -> Result<()> {
        let may_stall = self.steps[steps.clone()].iter().filter_map(Step::rows_that_may_stall);
        let rows = resumption.map_or(may_stall.max().unwrap_or(0), |own| own.todo.rows().len);
        let left = List(self.array(LIST_ROWS + rows)?);
        let header = self.arena.array(Place::Host, LIST_ROWS)?;
        let call = self.call;
        let times_launches =
            call.settings.instruments.as_ref().is_some_and(|own| own.times_launches);
        let limits = call.settings.limits;
        let launch = Launch {
            left: left.0.output(),
            fuel: limits.fuel,
            fuel_per_query: limits.fuel_per_query,
            ..Launch::zeroed()
        };
        // SAFETY: the job holds these two arrays, and those who added the steps answer for theirs.
        let submission = call.context.submit(times_launches, |commands| unsafe {
            commands.fill(left.0.part(0..LIST_ROWS), 0);
            let mut was_initialising = true;
            for number in steps {
                let Step(name, action) = &self.steps[number];
                let initialises = matches!(action, Action::Initialise(_));
                if !(initialises && was_initialising) {
                    commands.barrier();
                }
                was_initialising = initialises;
                match action {
                    Action::Initialise(record) | Action::Other(record) => record(commands),
                    Action::Dispatch(dispatch) => {
                        dispatch.record(
                            commands,
                            Launch { step: number as u32 + 1, ..launch },
                            resumption,
                        );
                    }
                }
                commands.stamp(name);
                call.count(|spent| *spent.launches.entry(name).or_default() += 1);
            }
            commands.barrier();
            commands.copy(left.0.part(0..LIST_ROWS), header);
        })?;
        self.under_way = Some(UnderWay { submission, left, header });
        Ok(())
    }

    /// Waits for the submission. Gives the step that has stalled, if any, and the rows that it left.
    fn wait(&mut self) -> Result<Option<(usize, List)>> {
        let Some(UnderWay { submission, left, header }) = self.under_way.take() else {
            return Ok(None);
        };
        let times = self.call.timed(|spent| &mut spent.waiting, || submission.wait())?;
        self.call.count(|spent| {
            spent.longest = spent.longest.max(times.iter().map(|timed| timed.1).sum());
            times.iter().for_each(|&(name, time)| *spent.on_gpu.entry(name).or_default() += time);
        });
        // SAFETY: the job holds the array, and the submission is over.
        let header = unsafe { &*header.on_host() };
        let left = List(left.0.part(0..LIST_ROWS + header[LIST_COUNT] as usize));
        Ok((header[LIST_STEP] as usize).checked_sub(1).map(|step| (step, left)))
    }
}

/// An array on its way to the host.
#[derive(Clone, Copy)]
pub struct Fetched<T>(Array<T>);

impl Step {
    fn state_bytes(&self) -> usize {
        if let Action::Dispatch(dispatch) = &self.1 { dispatch.state_bytes } else { 0 }
    }

    fn rows_that_may_stall(&self) -> Option<usize> {
        let Action::Dispatch(dispatch) = &self.1 else { return None };
        (dispatch.state_bytes > 0).then_some(dispatch.todo.len())
    }
}

impl Dispatch {
    /// # Safety
    /// As for [`Job::launch`].
    unsafe fn record(
        &self,
        commands: &Commands<'_>,
        launch: Launch,
        resumption: Option<Resumption>,
    ) {
        let todo = match (self.todo, resumption) {
            (todo, None) => todo,
            (Todo::Teams(_), Some(own)) => Todo::Teams(own.todo),
            (_, Some(own)) => Todo::Listed(own.todo),
        };
        let direct = Size::Direct(todo.len().div_ceil(self.group_rows));
        let (list, size) = match todo {
            Todo::Count(_) => (In::NULL, direct),
            Todo::Listed(list) => (list.0.input(), direct),
            Todo::Teams(list) => (list.0.input(), Size::Indirect(list.0)),
        };
        let (saved, to_save) = resumption.map_or((0, 0), |own| (own.saved, own.to_save));
        let launch = Launch { todo: list, count: todo.len() as u32, saved, to_save, ..launch };
        let constants = [bytemuck::bytes_of(&launch), &self.arguments].concat();
        // SAFETY: as promised.
        unsafe { self.pipeline.launch(commands, &constants, size) }
    }
}
