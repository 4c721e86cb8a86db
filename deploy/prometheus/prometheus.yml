rule_files:
  - alerts.yml

scrape_configs:
  - job_name: giftroom
    scrape_interval: 15s
    authorization:
      # giftroom api_key create prometheus --scopes metrics > giftroom.key
      credentials_file: giftroom.key
    static_configs:
      # One web process for each PROMETHEUS_MULTIPROC_DIR, never the gateway.
      - targets: ["127.0.0.1:8000"]
