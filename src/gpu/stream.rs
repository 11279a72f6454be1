//! An ordered stream of dispatches, sent to the device in few submissions.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use super::profile::Profile;
use super::{Buffer, Element, Gpu, Kernel, Resource};
use crate::{Error, Result};

/// The room for one dispatch's arguments: the widest alignment that a device may ask of a uniform.
const ARGS_BYTES: usize = 256;
const MAX_QUEUED: usize = 512;

struct Dispatch {
    kernel: Kernel,
    buffers: wgpu::BindGroup,
    workgroups: [u32; 2],
}

/// Dispatches, writes and reads take effect in the order in which they are asked for.
pub(crate) struct Stream {
    gpu: Gpu,
    queued: Vec<Dispatch>,
    queued_args: Vec<u8>,
    args: Buffer<u32>,
    args_group: wgpu::BindGroup,
    prepared: HashMap<(wgpu::ComputePipeline, Vec<wgpu::Buffer>), wgpu::BindGroup>,
    profile: Option<Profile>,
}

impl Stream {
    /// The first stream on a device tests it.
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let mut stream = Self::untested(gpu)?;
        gpu.sound
            .get_or_init(|| super::self_test::run(gpu, &mut stream).map_err(|error| error.to_string()))
            .clone()
            .map_err(Error::Device)?;
        Ok(stream)
    }

    fn untested(gpu: &Gpu) -> Result<Self> {
        // A shader may declare its arguments twice over: see `shaders/shared/opaque_args.wgsl`.
        let args = gpu.zeros("arguments", (MAX_QUEUED + 1) * ARGS_BYTES / 4)?;
        let window = wgpu::BufferBinding {
            buffer: args.raw(),
            offset: 0,
            size: wgpu::BufferSize::new(2 * ARGS_BYTES as u64),
        };
        let entries = &[wgpu::BindGroupEntry { binding: 0, resource: wgpu::BindingResource::Buffer(window) }];
        let args_group = gpu.checked(|| {
            gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some("args"),
                layout: &gpu.args_layout(),
                entries,
            })
        })?;
        let (queued, queued_args, prepared) = Default::default();
        Ok(Self { gpu: gpu.clone(), queued, queued_args, args, args_group, prepared, profile: None })
    }

    /// Runs `kernel` on at least `threads[0]` invocations along x, and on `threads[1]` workgroups along y.
    pub fn run<A: Element>(
        &mut self,
        kernel: &Kernel,
        resources: &[(&str, &dyn Resource)],
        args: A,
        threads: [usize; 2],
    ) -> Result<()> {
        if threads.contains(&0) {
            return Ok(());
        }
        let picked = kernel.pick(resources)?;
        let key = (kernel.pipeline().clone(), picked.iter().map(|resource| resource.raw().clone()).collect());
        let buffers = match self.prepared.get(&key) {
            Some(group) => group.clone(),
            None => self.prepared.entry(key).or_insert(kernel.bind(&self.gpu, &picked, A::LAYOUT)?).clone(),
        };
        let workgroups = [threads[0].div_ceil(kernel.lanes()) as u32, threads[1] as u32];
        self.queued.push(Dispatch { kernel: kernel.clone(), buffers, workgroups });
        self.queued_args.extend(bytemuck::bytes_of(&args));
        self.queued_args.resize(self.queued.len() * ARGS_BYTES, 0);
        if let Some(ticks) = self.profile.as_mut().map(Profile::start) {
            self.finish()?;
            let ticks = self.read(&ticks, 4)?;
            self.profile.iter_mut().for_each(|profile| profile.add(kernel.name(), &ticks));
        }
        if self.queued.len() == MAX_QUEUED { self.submit(None) } else { Ok(()) }
    }

    /// Overwrites the start of `buffer`.
    pub fn write<T: Element>(&mut self, buffer: &Buffer<T>, data: &[T]) -> Result<()> {
        self.write_at(buffer, 0, data)
    }

    /// Overwrites `buffer` from the element `first` on.
    pub fn write_at<T: Element>(&mut self, buffer: &Buffer<T>, first: usize, data: &[T]) -> Result<()> {
        self.submit(None)?;
        let offset = (first * size_of::<T>()) as u64;
        self.gpu.checked(|| self.gpu.queue.write_buffer(buffer.raw(), offset, bytemuck::cast_slice(data)))
    }

    /// Waits for the first `len` elements of `buffer`.
    pub fn read<T: Element>(&mut self, buffer: &Buffer<T>, len: usize) -> Result<Vec<T>> {
        self.read_range(buffer, 0..len)
    }

    /// Waits for a range of the elements of `buffer`.
    pub fn read_range<T: Element>(&mut self, buffer: &Buffer<T>, range: Range<usize>) -> Result<Vec<T>> {
        let len = range.len();
        if len == 0 {
            return Ok(Vec::new());
        }
        let staging = self.gpu.checked(|| {
            self.gpu.device.create_buffer(&wgpu::BufferDescriptor {
                label: Some("readback"),
                size: (len * size_of::<T>()) as u64,
                usage: wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST,
                mapped_at_creation: false,
            })
        })?;
        self.submit(Some((buffer.raw(), (range.start * size_of::<T>()) as u64, &staging)))?;
        let (sender, mapped) = std::sync::mpsc::channel();
        self.gpu.checked(|| {
            staging.map_async(wgpu::MapMode::Read, .., move |result| drop(sender.send(result)))
        })?;
        self.finish()?;
        mapped.recv().map_err(failed)?.map_err(failed)?;
        let bytes = staging.get_mapped_range(..).map_err(failed)?;
        let mut data = vec![T::zeroed(); len];
        bytemuck::cast_slice_mut(&mut data).copy_from_slice(&bytes);
        Ok(data)
    }

    /// Waits until everything asked for is done.
    pub fn finish(&mut self) -> Result<()> {
        self.submit(None)?;
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely()).map(drop).map_err(failed)
    }

    /// Lets go of the buffers that earlier dispatches used, which are otherwise kept bound for the next.
    pub fn release(&mut self) {
        self.prepared.clear();
    }

    /// From here on, waits for each dispatch and times it.
    pub fn start_profile(&mut self) -> Result<()> {
        self.finish()?;
        self.profile = Some(Profile::new(&self.gpu)?);
        Ok(())
    }

    /// The time spent in each entry point since the profile started.
    pub fn end_profile(&mut self) -> BTreeMap<String, Duration> {
        self.profile.take().map(|profile| profile.times).unwrap_or_default()
    }

    fn submit(&mut self, copy: Option<(&wgpu::Buffer, u64, &wgpu::Buffer)>) -> Result<()> {
        if self.queued.is_empty() && copy.is_none() {
            return Ok(());
        }
        let (queued, args) = (std::mem::take(&mut self.queued), std::mem::take(&mut self.queued_args));
        self.gpu.checked(|| {
            self.gpu.queue.write_buffer(self.args.raw(), 0, &args);
            let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
            let profile = self.profile.as_ref().filter(|_| !queued.is_empty());
            let timestamp_writes = profile.and_then(Profile::writes);
            let mut pass =
                encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
            for (index, Dispatch { kernel, buffers, workgroups: [x, y] }) in queued.iter().enumerate() {
                pass.set_pipeline(kernel.pipeline());
                pass.set_bind_group(0, buffers, &[]);
                pass.set_bind_group(1, &self.args_group, &[(index * ARGS_BYTES) as u32]);
                pass.dispatch_workgroups(*x, *y, 1);
            }
            drop(pass);
            profile.iter().for_each(|profile| profile.resolve(&mut encoder));
            if let Some((from, offset, to)) = copy {
                encoder.copy_buffer_to_buffer(from, offset, to, 0, to.size());
            }
            self.gpu.queue.submit([encoder.finish()]);
        })
    }
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::Device(error.to_string())
}
