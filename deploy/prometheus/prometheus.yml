# For deploy/compose. Elsewhere, load rules.yml and name the job `pagewarden`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: pagewarden
    static_configs:
      - targets: ["replica-1:8081", "replica-2:8081"]
