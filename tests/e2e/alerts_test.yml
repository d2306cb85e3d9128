# Cases for share/alerts.yml, which test_prometheus.py gives to `promtool test rules`.
# There is a sample a minute, for four hours. 1048576 is one MiB.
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
