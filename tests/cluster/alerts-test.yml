# For `promtool test rules`. Beside each series that must fire is one that must not.
rule_files: [../../docs/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="gpulse", instance="a"}', values: 1 0x70}
      - {series: 'up{job="gpulse", instance="b"}', values: 1x70}
      - {series: 'gpulse_gpus{instance="c"}', values: 0x70}
      - {series: 'gpulse_gpus{instance="b"}', values: 8x70}
      - {series: 'gpulse_released{instance="b"}', values: 1x70}
      - {series: 'gpulse_gpu_status{instance="b", gpu="0", status="released"}', values: 1x70}
      - {series: 'gpulse_gpu_status{instance="d", gpu="0", status="hung"}', values: 0 1x70}
      - {series: 'gpulse_gpu_status{instance="e", gpu="0", status="hung", replay="true"}', values: 1x70}
    alert_rule_test:
      - alertname: GpuExporterDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: gpulse, instance: a, severity: warning}
            exp_annotations: {summary: a cannot be scraped}
      - alertname: GpuDriverMissing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: c, severity: critical}
            exp_annotations: {summary: c has no GPU that answers}
      - alertname: GpuDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: d, gpu: "0", status: hung, severity: critical}
            exp_annotations: {summary: GPU 0 of d is hung}
      - {alertname: GpuExporterLeftReleased, eval_time: 30m, exp_alerts: []}
      - alertname: GpuExporterLeftReleased
        eval_time: 65m
        exp_alerts:
          - exp_labels: {instance: b, severity: warning}
            exp_annotations: {summary: b samples nothing until it is sent SIGUSR2}

  - interval: 1m
    input_series:
      - series: 'gpulse_gpu_xid_last_timestamp_seconds{instance="a", gpu="0", xid="79", cause="system", meaning="fell"}'
        values: _x5 300x30
      - series: 'gpulse_gpu_xid_last_timestamp_seconds{instance="a", gpu="0", xid="31", cause="application"}'
        values: _x5 300x30
      - {series: 'gpulse_gpu_ecc_uncorrected_errors_total{instance="a", gpu="0"}', values: 0x4 1x30}
      - {series: 'gpulse_gpu_ecc_uncorrected_errors_total{instance="a", gpu="1"}', values: 3x35}
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{instance="b", gpu="0"}', values: 0x4 1x30}
      - {series: 'gpulse_gpu_throttled_seconds_total{instance="a", gpu="0", reason="thermal"}', values: 0+30x35}
      - {series: 'gpulse_gpu_throttled_seconds_total{instance="a", gpu="1", reason="thermal"}', values: 0+3x35}
      - {series: 'gpulse_gpu_throttled_seconds_total{instance="a", gpu="1", reason="power_cap"}', values: 0+60x35}
    alert_rule_test:
      - alertname: GpuXidError
        eval_time: 6m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", xid: "79", cause: system, meaning: fell, severity: critical}
            exp_annotations: {summary: GPU 0 of a raised Xid 79, description: fell}
      - {alertname: GpuXidError, eval_time: 25m, exp_alerts: []}
      - alertname: GpuUncorrectedMemoryError
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", severity: critical}
            exp_annotations: {summary: GPU 0 of a had a memory error that it could not correct}
          - exp_labels: {instance: b, gpu: "0", severity: critical}
            exp_annotations: {summary: GPU 0 of b had a memory error that it could not correct}
      - alertname: GpuThrottled
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: a, gpu: "0", reason: thermal, severity: warning}
            exp_annotations: {summary: "GPU 0 of a is held back: thermal"}
