# promtool test rules alerts_test.yml
# A value a minute. Each case has a time at which the alert is silent, and one at which it fires.
rule_files: [alerts.yml]

tests:
  - name: a shard is down once no process reaches it
    interval: 1m
    input_series:
      - {series: 'giftroom_shard_up{shard="shard0",instance="a"}', values: 1 0 0 0 0 0}
      - {series: 'giftroom_shard_up{shard="shard0",instance="b"}', values: 1 1 1 1 0 0}
      - {series: 'giftroom_shard_up{shard="shard1",instance="a"}', values: 1x5}
    alert_rule_test:
      - {alertname: GiftroomShardDown, eval_time: 3m}
      - alertname: GiftroomShardDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, shard: shard0}
            exp_annotations:
              summary: The database of shard0 does not answer.
              runbook: docs/runbooks.md#giftroomsharddown

  - name: the control database may miss one scrape
    interval: 1m
    input_series:
      - {series: 'giftroom_control_up', values: 1 0 1 0 0}
    alert_rule_test:
      - {alertname: GiftroomControlDatabaseDown, eval_time: 1m}
      - alertname: GiftroomControlDatabaseDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The control database does not answer.
              runbook: docs/runbooks.md#giftroomcontroldatabasedown

  - name: a promotion is noticed across the outage before it, and for an hour
    interval: 1m
    input_series:
      - {series: 'giftroom_shard_server_id{shard="shard0"}', values: 1 1 stale _ 2x70}
      - {series: 'giftroom_shard_server_id{shard="shard1"}', values: 3 3 stale _ 3x70}
      - {series: 'giftroom_control_server_id', values: 1 1 stale _ 2x70}
    alert_rule_test:
      - {alertname: GiftroomPromotion, eval_time: 3m}
      - alertname: GiftroomPromotion
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, shard: shard0}
            exp_annotations:
              summary: Another MySQL server has become the primary of shard0.
              runbook: docs/runbooks.md#giftroompromotion
          - exp_labels: {severity: critical, shard: control}
            exp_annotations:
              summary: Another MySQL server has become the primary of control.
              runbook: docs/runbooks.md#giftroompromotion
      - {alertname: GiftroomPromotion, eval_time: 70m}

  - name: a backlog must stay old
    interval: 1m
    input_series:
      - {series: 'giftroom_backlog_age_seconds{shard="shard0"}', values: 0 45 20 40 100}
    alert_rule_test:
      - {alertname: GiftroomBacklogOld, eval_time: 3m}
      - alertname: GiftroomBacklogOld
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, shard: shard0}
            exp_annotations:
              summary: Orders of shard0 have waited over 30 s for MySQL.
              runbook: docs/runbooks.md#giftroombacklogold

  - name: dead letters get their own retries first
    interval: 1m
    input_series:
      - {series: 'giftroom_dead_letters{shard="shard0"}', values: 0 1 1 0 2 2 2}
    alert_rule_test:
      - {alertname: GiftroomDeadLetters, eval_time: 2m}
      - alertname: GiftroomDeadLetters
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, shard: shard0}
            exp_annotations:
              summary: shard0 has dead letters that wait for staff.
              runbook: docs/runbooks.md#giftroomdeadletters

  - name: one difference is enough
    interval: 1m
    input_series:
      - {series: 'giftroom_open_differences', values: 0 0 1}
    alert_rule_test:
      - {alertname: GiftroomDifferences, eval_time: 1m}
      - alertname: GiftroomDifferences
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Reconciliation found differences in the books.
              runbook: docs/runbooks.md#giftroomdifferences

  - name: one missed run is not overdue
    interval: 1m
    input_series:
      - {series: 'giftroom_reconciliation_age_seconds', values: 7300 10900}
    alert_rule_test:
      - {alertname: GiftroomReconciliationOverdue, eval_time: 0m}
      - alertname: GiftroomReconciliationOverdue
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No reconciliation has finished for three hours.
              runbook: docs/runbooks.md#giftroomreconciliationoverdue

  - name: a restart of Redis passes by itself
    interval: 1m
    input_series:
      - {series: 'giftroom_direct_mode{shard="shard0"}', values: 0 1 0 1 1 1}
    alert_rule_test:
      - {alertname: GiftroomDirectMode, eval_time: 1m}
      - alertname: GiftroomDirectMode
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, shard: shard0}
            exp_annotations:
              summary: shard0 is sending gifts straight to MySQL.
              runbook: docs/runbooks.md#giftroomdirectmode

  - name: only the heavy level pauses rooms
    interval: 1m
    input_series:
      - {series: 'giftroom_level{level="light"}', values: 1 0}
      - {series: 'giftroom_level{level="heavy"}', values: 0 1}
    alert_rule_test:
      - {alertname: GiftroomRoomsPaused, eval_time: 0m}
      - alertname: GiftroomRoomsPaused
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Heavy degradation is pausing rooms.
              runbook: docs/runbooks.md#giftroomroomspaused

  - name: cheap gifts may be dropped, and one top-tier gift may not
    interval: 1m
    input_series:
      - {series: 'giftroom_client_drops_total{tier="low",reason="busy"}', values: 0+500x4}
      - {series: 'giftroom_client_drops_total{tier="top",reason="busy"}', values: 0 0 0 0 1}
    alert_rule_test:
      - {alertname: GiftroomTopTierDrops, eval_time: 3m}
      - alertname: GiftroomTopTierDrops
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A client reports that it did not show a top-tier gift.
              runbook: docs/runbooks.md#giftroomtoptierdrops

  - name: silence is an alert too
    interval: 1m
    input_series:
      - {series: 'giftroom_control_up', values: 1 1 stale}
    alert_rule_test:
      - {alertname: GiftroomNotScraped, eval_time: 1m}
      - alertname: GiftroomNotScraped
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No web process is being scraped, so no other alert can fire.
              runbook: docs/runbooks.md#giftroomnotscraped
