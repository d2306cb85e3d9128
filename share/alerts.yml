# Prometheus rules for the metrics of `heaptally serve`. Name this file under rule_files.
groups:
  - name: heaptally
    rules:
      # A heap's floor is its lowest point in half an hour. Spikes and sawteeth leave the floor
      # alone, and a single step or a short warm-up raises it once. A leak raises it every time:
      # here twice in a row, each time by more than 1% plus 8 MiB.
      - alert: HeaptallySustainedGrowth
        expr: |
          (
            min_over_time(heaptally_live_bytes[30m])
              - min_over_time(heaptally_live_bytes[30m] offset 30m)
            > 0.01 * min_over_time(heaptally_live_bytes[30m] offset 30m) + 8 * 1024 * 1024
          )
          and
          (
            min_over_time(heaptally_live_bytes[30m] offset 30m)
              - min_over_time(heaptally_live_bytes[30m] offset 1h)
            > 0.01 * min_over_time(heaptally_live_bytes[30m] offset 1h) + 8 * 1024 * 1024
          )
          and heaptally_process_running == 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The heap of {{ $labels.program }} (PID {{ $labels.pid }}) keeps growing"
          description: >-
            It gained {{ $value | humanize1024 }}B in the last half hour. To see where, open
            http://{{ $labels.instance }}/report?process={{ $labels.process }}
