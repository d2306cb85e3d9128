# Cases for share/alerts.yml, which test_prometheus.py gives to `promtool test rules`.
# 1048576 is one MiB.
rule_files:
  - ../../share/alerts.yml
evaluation_interval: 1m
tests:
  - name: a leak of 1 MiB a minute, until the process is killed
    interval: 1m
    input_series:
      - series: heaptally_live_bytes{instance="web1:8255", program="app", pid="7", process="7-1"}
        values: 104857600+1048576x180 293601280x60
      - series: heaptally_process_running{instance="web1:8255", program="app", pid="7", process="7-1"}
        values: 1x180 0x60
    alert_rule_test:
      - { eval_time: 80m, alertname: HeaptallySustainedGrowth }
      - eval_time: 110m
        alertname: HeaptallySustainedGrowth
        exp_alerts:
          - exp_labels: { severity: warning, instance: "web1:8255", program: app, pid: 7, process: 7-1 }
            exp_annotations:
              summary: The heap of app (PID 7) keeps growing
              description: >-
                It gained 30MiB in the last half hour. To see where, open
                http://web1:8255/report?process=7-1
      - { eval_time: 182m, alertname: HeaptallySustainedGrowth }

  - name: shapes that are no leak never fire
    interval: 1m
    input_series:
      - series: heaptally_live_bytes{process="flat"}
        values: 1e9x240
      - series: heaptally_live_bytes{process="step"}
        values: 1e8x100 2e9x139
      - series: heaptally_live_bytes{process="warm-up"}
        values: 0+4e7x25 1e9x214
      - series: heaptally_live_bytes{process="spikes"}
        values: 1e8x70 1e9x10 1e8x20 2e9x10 1e8x20 3e9x10 1e8x94
      - series: heaptally_live_bytes{process="sawtooth"}
        values: 0+1e7x39 0+1e7x39 0+1e7x39 0+1e7x39 0+1e7x39 0+1e7x40
      - series: heaptally_live_bytes{process="drift"}
        values: 1e10+1e6x240
      - { series: 'heaptally_process_running{process="flat"}', values: 1x240 }
      - { series: 'heaptally_process_running{process="step"}', values: 1x240 }
      - { series: 'heaptally_process_running{process="warm-up"}', values: 1x240 }
      - { series: 'heaptally_process_running{process="spikes"}', values: 1x240 }
      - { series: 'heaptally_process_running{process="sawtooth"}', values: 1x240 }
      - { series: 'heaptally_process_running{process="drift"}', values: 1x240 }
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[4h])
        eval_time: 4h

  - name: a service that leaks 30 MB a minute, and is killed every 80 minutes
    interval: 1m
    input_series:
      - series: heaptally_live_bytes{instance="a:1", program="app", pid="7", process="7-1"}
        values: 1e8+3e7x80 25e8x59
      - series: heaptally_peak_bytes{instance="a:1", program="app", pid="7", process="7-1"}
        values: 1e8+3e7x80 25e8x59
      - series: heaptally_process_running{instance="a:1", program="app", pid="7", process="7-1"}
        values: 1x80 0x59
      - series: heaptally_process_info{instance="a:1", process="7-1", state="running"}
        values: 1x80 stale
      - series: heaptally_process_info{instance="a:1", process="7-1", state="killed"}
        values: _x81 1x59
    alert_rule_test:
      - { eval_time: 40m, alertname: HeaptallyFastGrowth }
      - eval_time: 50m
        alertname: HeaptallyFastGrowth
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a:1", program: app, pid: 7, process: 7-1 }
            exp_annotations:
              summary: The heap of app (PID 7) grows fast
              description: >-
                It gained 286.1MiB in the last ten minutes. To see where, open
                http://a:1/report?process=7-1
      - { eval_time: 82m, alertname: HeaptallyFastGrowth }
      - { eval_time: 80m, alertname: HeaptallyProcessKilled }
      - eval_time: 82m
        alertname: HeaptallyProcessKilled
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a:1", program: app, pid: 7, process: 7-1 }
            exp_annotations:
              summary: app (PID 7) was killed or crashed
              description: >-
                Its heap had reached 2.328GiB. To see what it held, open
                http://a:1/report?process=7-1
      - { eval_time: 100m, alertname: HeaptallyProcessKilled }

  - name: only steady growth towards a near limit predicts its end
    interval: 1m
    input_series:
      - series: heaptally_resident_bytes{instance="a:1", program="app", pid="7", process="7-1"}
        values: 1e9+1e7x100
      - series: heaptally_headroom_bytes{instance="a:1", program="app", pid="7", process="7-1"}
        values: 1e9-1e7x100
      - { series: 'heaptally_resident_bytes{process="full"}', values: 1e9x100 }
      - { series: 'heaptally_headroom_bytes{process="full"}', values: 0x100 }
      - { series: 'heaptally_resident_bytes{process="step"}', values: 1e8x30 9e8x69 }
      - { series: 'heaptally_headroom_bytes{process="step"}', values: 9e8x30 1e8x69 }
      - { series: 'heaptally_resident_bytes{process="roomy"}', values: 1e9+1e7x100 }
      - { series: 'heaptally_headroom_bytes{process="roomy"}', values: 1e10-1e7x100 }
    alert_rule_test:
      - { eval_time: 50m, alertname: HeaptallyNearMemoryLimit }
      - eval_time: 60m
        alertname: HeaptallyNearMemoryLimit
        exp_alerts:
          - exp_labels: { severity: critical, instance: "a:1", program: app, pid: 7, process: 7-1 }
            exp_annotations:
              summary: app (PID 7) will soon reach its memory limit
              description: >-
                At its present rate, that is in 40m 0s. To see where, open
                http://a:1/report?process=7-1
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing", process!="7-1"}[100m])
        eval_time: 100m

  - name: a heap of 4 GB that leaks 2 GB a day, beside one that follows a daily cycle
    interval: 4m
    input_series:
      - series: heaptally_live_bytes{instance="a:1", program="app", pid="7", process="7-1"}
        values: 4e9+5555556x720
      - series: heaptally_process_running{instance="a:1", program="app", pid="7", process="7-1"}
        values: 1x720
      - series: heaptally_live_bytes{process="cycle"}
        values: 4e9+5e6x179 49e8-5e6x179 4e9+5e6x179 49e8-5e6x180
      - { series: 'heaptally_process_running{process="cycle"}', values: 1x720 }
    alert_rule_test:
      - eval_time: 20h
        alertname: HeaptallySlowGrowth
        exp_alerts:
          - exp_labels: { severity: warning, instance: "a:1", program: app, pid: 7, process: 7-1 }
            exp_annotations:
              summary: The heap of app (PID 7) has grown all day
              description: >-
                It gained 317.9MiB in the last four hours. To see where, open
                http://a:1/report?process=7-1
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing", process="cycle"}[48h])
        eval_time: 48h

  - name: unseen memory counts if it is large, and larger than the heap
    interval: 1m
    input_series:
      - series: heaptally_unseen_bytes{instance="a:1", program="app", pid="7", process="7-1"}
        values: 52428800x20
      - series: heaptally_peak_bytes{instance="a:1", program="app", pid="7", process="7-1"}
        values: 3e5x20
      - series: heaptally_process_running{instance="a:1", program="app", pid="7", process="7-1"}
        values: 1x20
      - { series: 'heaptally_unseen_bytes{process="small"}', values: 4e6x20 }
      - { series: 'heaptally_peak_bytes{process="small"}', values: 3e5x20 }
      - { series: 'heaptally_process_running{process="small"}', values: 1x20 }
      - { series: 'heaptally_unseen_bytes{process="large heap"}', values: 5e7x20 }
      - { series: 'heaptally_peak_bytes{process="large heap"}', values: 1e9x20 }
      - { series: 'heaptally_process_running{process="large heap"}', values: 1x20 }
    alert_rule_test:
      - eval_time: 15m
        alertname: HeaptallyUnseenMemory
        exp_alerts:
          - exp_labels: { severity: info, instance: "a:1", program: app, pid: 7, process: 7-1 }
            exp_annotations:
              summary: Most memory of app (PID 7) is not in its heap
              description: >-
                heaptally cannot explain 50MiB. For the likely cause, open
                http://a:1/report?process=7-1

  - name: a crash loop fires, and a single kill or a restart of serve does not
    interval: 1m
    input_series:
      - series: 'heaptally_program_killed_total{program="loop", instance="a:1"}'
        values: "0+2x30"
      - series: 'heaptally_program_killed_total{program="once", instance="a:1"}'
        values: "90x19 91x4 0x5"
    alert_rule_test:
      - eval_time: 30m
        alertname: HeaptallyProgramKeepsDying
        exp_alerts:
          - exp_labels: { severity: warning, program: loop, instance: "a:1" }
            exp_annotations:
              summary: Processes of loop keep being killed or crashing
              description: About 30 died in the last quarter hour. They are listed on http://a:1/
