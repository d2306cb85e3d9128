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

      - record: heaptally:live_bytes:min10m
        expr: min_over_time(heaptally_live_bytes[10m])
      - record: heaptally:live_bytes:min4h
        expr: min_over_time(heaptally_live_bytes[4h])
      - record: heaptally:resident_bytes:min10m
        expr: min_over_time(heaptally_resident_bytes[10m])

      # The same test with ten-minute floors and a larger step, for a process that is killed before
      # the first rule can fire.
      - alert: HeaptallyFastGrowth
        expr: |
          heaptally:live_bytes:min10m - heaptally:live_bytes:min10m offset 10m
            > 0.02 * heaptally:live_bytes:min10m offset 10m + 32 * 1024 * 1024
          and heaptally:live_bytes:min10m offset 10m - heaptally:live_bytes:min10m offset 20m
            > 0.02 * heaptally:live_bytes:min10m offset 20m + 32 * 1024 * 1024
          and heaptally_process_running == 1
        for: 25m
        labels:
          severity: warning
        annotations:
          summary: "The heap of {{ $labels.program }} (PID {{ $labels.pid }}) grows fast"
          description: >-
            It gained {{ $value | humanize1024 }}B in the last ten minutes. To see where, open
            http://{{ $labels.instance }}/report?process={{ $labels.process }}

      # With four-hour floors, for a leak that is small beside its heap. It must outlast the rising
      # half of a daily cycle.
      - alert: HeaptallySlowGrowth
        expr: |
          heaptally:live_bytes:min4h - heaptally:live_bytes:min4h offset 4h
            > 0.01 * heaptally:live_bytes:min4h offset 4h + 8 * 1024 * 1024
          and heaptally:live_bytes:min4h offset 4h - heaptally:live_bytes:min4h offset 8h
            > 0.01 * heaptally:live_bytes:min4h offset 8h + 8 * 1024 * 1024
          and heaptally:live_bytes:min4h offset 8h - heaptally:live_bytes:min4h offset 12h
            > 0.01 * heaptally:live_bytes:min4h offset 12h + 8 * 1024 * 1024
          and heaptally_process_running == 1
        for: 6h
        labels:
          severity: warning
        annotations:
          summary: "The heap of {{ $labels.program }} (PID {{ $labels.pid }}) has grown all day"
          description: >-
            It gained {{ $value | humanize1024 }}B in the last four hours. To see where, open
            http://{{ $labels.instance }}/report?process={{ $labels.process }}

      # The room that is left, divided by how fast the floor of resident memory rises. One step
      # raises that floor for only ten minutes.
      - alert: HeaptallyNearMemoryLimit
        expr: |
          heaptally_headroom_bytes / (
            (heaptally:resident_bytes:min10m - heaptally:resident_bytes:min10m offset 10m) / 600 > 0
          ) < 3600
        for: 12m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.program }} (PID {{ $labels.pid }}) will soon reach its memory limit"
          description: >-
            At its present rate, that is in {{ $value | humanizeDuration }}. To see where, open
            http://{{ $labels.instance }}/report?process={{ $labels.process }}

      # A killed process stays in the metrics for --keep-ended, and the alert for a quarter hour.
      - alert: HeaptallyProcessKilled
        expr: |
          heaptally_peak_bytes and on (instance, process) (
            heaptally_process_info{state="killed"}
            unless heaptally_process_info{state="killed"} offset 15m
          )
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.program }} (PID {{ $labels.pid }}) was killed or crashed"
          description: >-
            Its heap had reached {{ $value | humanize1024 }}B. To see what it held, open
            http://{{ $labels.instance }}/report?process={{ $labels.process }}

      # Of the processes that die young, only a few have series for the rule above.
      - alert: HeaptallyProgramKeepsDying
        expr: increase(heaptally_program_killed_total[15m]) > 3
        labels:
          severity: warning
        annotations:
          summary: "Processes of {{ $labels.program }} keep being killed or crashing"
          description: >-
            About {{ $value | printf "%.0f" }} died in the last quarter hour. They are listed on
            http://{{ $labels.instance }}/

      # The other figures of such a process cover only a small part of its memory.
      - alert: HeaptallyUnseenMemory
        expr: |
          heaptally_unseen_bytes > 16 * 1024 * 1024
          and heaptally_unseen_bytes > heaptally_peak_bytes
          and heaptally_process_running == 1
        for: 10m
        labels:
          severity: info
        annotations:
          summary: "Most memory of {{ $labels.program }} (PID {{ $labels.pid }}) is not in its heap"
          description: >-
            heaptally cannot explain {{ $value | humanize1024 }}B. For the likely cause, open
            http://{{ $labels.instance }}/report?process={{ $labels.process }}
