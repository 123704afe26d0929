//! GPM: what the SMs, the memory and the links did between two samples.

use crate::abi::{self, Code, GpmMetric, GpmMetrics, GpmSample, GpmSupport, Handle};
use crate::call::{Call, Out, exports};
use crate::conventions::check_version;
use crate::identity::instance_id;
use crate::script::Key;

/// A shorter window gives NaN, with a code of success.
const SHORTEST_WINDOW_US: i64 = 100_000;

exports! {
    fn nvmlGpmQueryDeviceSupport(device: Handle, support: Out<GpmSupport>) about device |call| {
        check_version(support.get()?.version, abi::GPM_SUPPORT_VERSION)?;
        support.set(GpmSupport { is_supported_device: call.whole()?.is(Key::Gpm).into(), ..support.get()? })
    };
    fn nvmlGpmSampleAlloc(sample: Out<GpmSample>) |mut call| {
        call.machine.gpm_samples.push(None);
        sample.set(GpmSample(call.machine.gpm_samples.len()))
    };
    fn nvmlGpmSampleFree(sample: GpmSample) |mut call| content(&mut call, sample).map(|taken| *taken = None);
    fn nvmlGpmSampleGet(device: Handle, sample: GpmSample) about device |mut call| take(&mut call, sample);
    fn nvmlGpmMigSampleGet(device: Handle, id: u32, sample: GpmSample) about device |mut call| {
        (0..call.count(Key::Mig)).find(|&instance| instance_id(instance) == id).ok_or(abi::INVALID_ARGUMENT)?;
        take(&mut call, sample)
    };
    fn nvmlGpmMetricsGet(request: Out<GpmMetrics>) |mut call| {
        // SAFETY: the caller's promise, and its array is as long as ours, since the two share `abi`.
        let request = unsafe { request.0.as_mut() }.ok_or(abi::INVALID_ARGUMENT)?;
        check_version(request.version, abi::GPM_METRICS_VERSION)?;
        let (gpu, start_us) = content(&mut call, request.sample1)?.ok_or(abi::INVALID_ARGUMENT)?;
        let (_, end_us) = content(&mut call, request.sample2)?.ok_or(abi::INVALID_ARGUMENT)?;
        call.scene.gpu = Some(gpu);
        for metric in &mut request.metrics[..request.num_metrics as usize] {
            *metric = match mean(&call, metric.metric_id, start_us, end_us) {
                Ok(value) => GpmMetric { value, nvml_return: abi::SUCCESS, ..*metric },
                Err(nvml_return) => GpmMetric { nvml_return, ..*metric },
            };
        }
        Ok(())
    };
}

fn content(call: &mut Call, sample: GpmSample) -> Result<&mut Option<(usize, i64)>, Code> {
    call.machine.gpm_samples.get_mut(sample.0.wrapping_sub(1)).ok_or(abi::INVALID_ARGUMENT)
}

fn take(call: &mut Call, sample: GpmSample) -> Result<(), Code> {
    let taken = call.whole()?.is(Key::Gpm).then(|| (call.gpu(), call.scene.time_us)).ok_or(abi::NOT_SUPPORTED)?;
    content(call, sample).map(|content| *content = Some(taken))
}

fn mean(call: &Call, id: u32, start_us: i64, end_us: i64) -> Result<f64, Code> {
    let key = match id {
        abi::GPM_SM_ACTIVITY => Key::SmActivity,
        abi::GPM_SM_OCCUPANCY => Key::SmOccupancy,
        abi::GPM_TENSOR_ACTIVITY => Key::TensorActivity,
        abi::GPM_DRAM_ACTIVITY => Key::DramActivity,
        abi::GPM_PCIE_TX => Key::PcieTx,
        abi::GPM_PCIE_RX => Key::PcieRx,
        abi::GPM_NVLINK_TX => Key::NvlinkTx,
        abi::GPM_NVLINK_RX => Key::NvlinkRx,
        _ => return Err(abi::NOT_SUPPORTED),
    };
    let (mut time_us, mut sum) = (start_us, 0.0);
    while time_us < end_us {
        let next_us = call.machine.script.next_change_us(time_us).min(end_us);
        sum += call.setting_at(key, time_us)? * (next_us - time_us) as f64;
        time_us = next_us;
    }
    Ok(if end_us - start_us < SHORTEST_WINDOW_US { f64::NAN } else { sum / (end_us - start_us) as f64 })
}
