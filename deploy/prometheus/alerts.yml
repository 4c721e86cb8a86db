# Every web process reports the same figure for a gauge, hence the max() and min().
groups:
  - name: giftroom
    rules:
      - alert: GiftroomShardDown
        expr: max by (shard) (giftroom_shard_up) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The database of {{ $labels.shard }} does not answer.
          runbook: docs/runbooks.md#giftroomsharddown

      - alert: GiftroomControlDatabaseDown
        expr: max(giftroom_control_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The control database does not answer.
          runbook: docs/runbooks.md#giftroomcontroldatabasedown

      - alert: GiftroomPromotion
        expr: >
          changes(max by (shard) (giftroom_shard_server_id)[1h:30s]) > 0
          or label_replace(
            changes(max(giftroom_control_server_id)[1h:30s]) > 0, "shard", "control", "", "")
        labels: {severity: critical}
        annotations:
          summary: Another MySQL server has become the primary of {{ $labels.shard }}.
          runbook: docs/runbooks.md#giftroompromotion

      - alert: GiftroomBacklogOld
        expr: max by (shard) (giftroom_backlog_age_seconds) > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Orders of {{ $labels.shard }} have waited over 30 s for MySQL.
          runbook: docs/runbooks.md#giftroombacklogold

      - alert: GiftroomDeadLetters
        expr: max by (shard) (giftroom_dead_letters) > 0
        for: 2m # their own retries end after 71 s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.shard }} has dead letters that wait for staff."
          runbook: docs/runbooks.md#giftroomdeadletters

      - alert: GiftroomDifferences
        expr: max(giftroom_open_differences) > 0
        labels: {severity: critical}
        annotations:
          summary: Reconciliation found differences in the books.
          runbook: docs/runbooks.md#giftroomdifferences

      - alert: GiftroomReconciliationOverdue
        expr: min(giftroom_reconciliation_age_seconds) > 3 * 3600
        labels: {severity: warning}
        annotations:
          summary: No reconciliation has finished for three hours.
          runbook: docs/runbooks.md#giftroomreconciliationoverdue

      - alert: GiftroomDirectMode
        expr: max by (shard) (giftroom_direct_mode) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.shard }} is sending gifts straight to MySQL."
          runbook: docs/runbooks.md#giftroomdirectmode

      - alert: GiftroomRoomsPaused
        expr: max(giftroom_level{level="heavy"}) == 1
        labels: {severity: warning}
        annotations:
          summary: Heavy degradation is pausing rooms.
          runbook: docs/runbooks.md#giftroomroomspaused

      - alert: GiftroomTopTierDrops
        expr: sum(increase(giftroom_client_drops_total{tier="top"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A client reports that it did not show a top-tier gift.
          runbook: docs/runbooks.md#giftroomtoptierdrops

      - alert: GiftroomNotScraped
        expr: absent(giftroom_control_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web process is being scraped, so no other alert can fire.
          runbook: docs/runbooks.md#giftroomnotscraped
