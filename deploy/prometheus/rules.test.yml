rule_files:
  - rules.yml

tests:
  - name: early stops alert only at a high share of enough chains, summed over replicas
    interval: 1m
    input_series:
      - {series: 'pagewarden_chains_total{instance="a",route="api",client="hasty",outcome="abandoned"}', values: 0+1x90}
      - {series: 'pagewarden_chains_total{instance="b",route="api",client="hasty",outcome="complete"}', values: 0+3x90}
      - {series: 'pagewarden_chains_total{instance="a",route="api",client="careful",outcome="complete"}', values: 0+5x90}
      - {series: 'pagewarden_chains_total{instance="a",route="api",client="rare",outcome="abandoned"}', values: 2x90}
    promql_expr_test:
      - expr: route_client:pagewarden_early_stops:ratio1h
        eval_time: 30m
        exp_samples:
          - {labels: 'route_client:pagewarden_early_stops:ratio1h{route="api",client="hasty"}', value: 0.25}
          - {labels: 'route_client:pagewarden_early_stops:ratio1h{route="api",client="careful"}', value: 0}
          - {labels: 'route_client:pagewarden_early_stops:ratio1h{route="api",client="rare"}', value: 1}
    alert_rule_test:
      - {alertname: PagewardenEarlyStops, eval_time: 10m}
      - &early_stops
        alertname: PagewardenEarlyStops
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, route: api, client: hasty}
            exp_annotations: {summary: hasty leaves 25% of its lists on api unfinished.}
      - {<<: *early_stops, eval_time: 90m}

  - name: the first foreign link alerts, as does a later one, and each alert ends
    interval: 1m
    input_series:
      - {series: 'pagewarden_flags_total{route="api",flag="foreign-origin"}', values: _x5 1x34 2x30}
    alert_rule_test:
      - {alertname: PagewardenForeignLinks, eval_time: 2m}
      - &foreign
        alertname: PagewardenForeignLinks
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, route: api}
            exp_annotations: {summary: "A next link on api leads to another origin. If the API owns it, add an alias."}
      - {alertname: PagewardenForeignLinks, eval_time: 30m}
      - {<<: *foreign, eval_time: 42m}
      - {alertname: PagewardenForeignLinks, eval_time: 65m}
      - {alertname: PagewardenLoops, eval_time: 7m}

  - name: both kinds of loop alert, and other flags do not
    interval: 1m
    input_series:
      - {series: 'pagewarden_flags_total{route="a",flag="repeated-cursor"}', values: 1x30}
      - {series: 'pagewarden_flags_total{route="b",flag="no-progress"}', values: 1x30}
      - {series: 'pagewarden_flags_total{route="c",flag="at-limit"}', values: 1+1x30}
    alert_rule_test:
      - alertname: PagewardenLoops
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, route: a}
            exp_annotations: {summary: A list on a leads in a circle.}
          - exp_labels: {severity: warning, route: b}
            exp_annotations: {summary: A list on b leads in a circle.}
      - {alertname: PagewardenLoops, eval_time: 25m}

  - name: lasting store failures alert, and a single timeout does not
    interval: 30s
    input_series:
      - {series: 'pagewarden_store_errors_total{instance="a"}', values: 0+5x20 100x20}
      - {series: 'pagewarden_store_errors_total{instance="b"}', values: 0 1x40}
    alert_rule_test:
      - alertname: PagewardenStoreFailing
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The store does not answer a, so lists cannot be verified."}
      - {alertname: PagewardenStoreFailing, eval_time: 15m}

  - name: a replica that stays down alerts
    interval: 1m
    input_series:
      - {series: 'up{job="pagewarden",instance="a"}', values: 1 0x5}
      - {series: 'up{job="other",instance="b"}', values: 0x6}
    alert_rule_test:
      - {alertname: PagewardenDown, eval_time: 2m}
      - alertname: PagewardenDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: pagewarden, instance: a}
            exp_annotations: {summary: a cannot be scraped.}
