groups:
  - name: pagewarden
    rules:
      # A series is first scraped with its first events already counted, and increase() misses those.
      # So a series that is younger than the window counts with its whole value.
      - record: route_client_outcome:pagewarden_chains:increase1h
        expr: |
          sum by (route, client, outcome) (
            (pagewarden_chains_total unless pagewarden_chains_total offset 1h)
            or increase(pagewarden_chains_total[1h])
          )
      - record: route_flag:pagewarden_flags:increase15m
        expr: |
          sum by (route, flag) (
            (pagewarden_flags_total unless pagewarden_flags_total offset 15m)
            or increase(pagewarden_flags_total[15m])
          )
      - record: route_client:pagewarden_chains:increase1h
        expr: sum by (route, client) (route_client_outcome:pagewarden_chains:increase1h)
      - record: route_client:pagewarden_early_stops:ratio1h
        expr: |
          (
            sum by (route, client) (route_client_outcome:pagewarden_chains:increase1h{outcome="abandoned"})
            or 0 * route_client:pagewarden_chains:increase1h
          ) / (route_client:pagewarden_chains:increase1h > 0)
      - record: instance:pagewarden_store_errors:rate2m
        expr: sum by (instance) (rate(pagewarden_store_errors_total[2m]))

      - alert: PagewardenEarlyStops
        expr: route_client:pagewarden_early_stops:ratio1h > 0.2 and route_client:pagewarden_chains:increase1h >= 20
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.client }} leaves {{ $value | humanizePercentage }} of its lists on {{ $labels.route }} unfinished."
      - alert: PagewardenLoops
        expr: sum by (route) (route_flag:pagewarden_flags:increase15m{flag=~"repeated-cursor|no-progress"}) > 0
        labels:
          severity: warning
        annotations:
          summary: "A list on {{ $labels.route }} leads in a circle."
      - alert: PagewardenForeignLinks
        expr: sum by (route) (route_flag:pagewarden_flags:increase15m{flag="foreign-origin"}) > 0
        labels:
          severity: critical
        annotations:
          summary: "A next link on {{ $labels.route }} leads to another origin. If the API owns it, add an alias."
      - alert: PagewardenStoreFailing
        expr: instance:pagewarden_store_errors:rate2m > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The store does not answer {{ $labels.instance }}, so lists cannot be verified."
      - alert: PagewardenDown
        expr: up{job="pagewarden"} == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
