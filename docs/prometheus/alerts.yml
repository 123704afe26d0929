# These work under both `--names gpulse` and `--names dcgm`. The first takes the scrape job to be named gpulse.
groups:
  - name: gpulse
    rules:
      - alert: GpuExporterDown
        expr: up{job="gpulse"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: GpuDriverMissing
        expr: gpulse_gpus{replay=""} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has no GPU that answers"

      - alert: GpuDown
        expr: gpulse_gpu_status{status!~"ok|released", replay=""} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is {{ $labels.status }}"

      - alert: GpuExporterLeftReleased
        expr: gpulse_released{replay=""} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} samples nothing until it is sent SIGUSR2"

      # By its time and not its count: increase() misses the first event of a series.
      - alert: GpuXidError
        expr: time() - gpulse_gpu_xid_last_timestamp_seconds{cause="system", replay=""} < 15 * 60
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} raised Xid {{ $labels.xid }}"
          description: "{{ $labels.meaning }}"

      - alert: GpuUncorrectedMemoryError
        expr: >
          increase(gpulse_gpu_ecc_uncorrected_errors_total{replay=""}[15m]) > 0
          or increase(DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{replay=""}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} had a memory error that it could not correct"

      # Running at the power cap is normal under load.
      - alert: GpuThrottled
        expr: rate(gpulse_gpu_throttled_seconds_total{reason!="power_cap", replay=""}[5m]) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "GPU {{ $labels.gpu }} of {{ $labels.instance }} is held back: {{ $labels.reason }}"
