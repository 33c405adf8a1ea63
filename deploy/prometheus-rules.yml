# Alerts about offkilter itself. Alarms about machines reach operators over MQTT.
groups:
  - name: offkilter
    rules:
      - alert: OffkilterDown
        expr: up{job="offkilter"} == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its machines are not watched"
      - alert: OffkilterHasNoBroker
        expr: offkilter_broker_connected == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} cannot reach its broker"
      - alert: OffkilterEventsAreStuck
        expr: min_over_time(offkilter_outbox_messages[5m]) > 0
        annotations:
          summary: "{{ $labels.instance }} has events that the broker has not taken"
      - alert: OffkilterLostEvents
        expr: increase(offkilter_events_dropped_total[1h]) > 0
        annotations:
          summary: "The outbox of {{ $labels.instance }} overflowed"
      - alert: OffkilterIsNotDurable
        expr: offkilter_store_durable == 0
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} cannot write its state; is the disk full?"
      - alert: OffkilterIsOverloaded
        expr: offkilter_overloaded == 1
        for: 5m
        annotations:
          summary: "{{ $labels.instance }} gets more messages than it can score"
      - alert: OffkilterCannotReadMessages
        expr: rate(offkilter_messages_dropped_total{reason="unreadable"}[15m]) > ignoring (reason) 0.05 * rate(offkilter_messages_received_total[15m])
        annotations:
          summary: "{{ $labels.instance }} cannot read over 5% of its messages"
      - alert: OffkilterDevicesAreSilent
        expr: offkilter_devices{standing="no_data"} > 0
        for: 30m
        annotations:
          summary: "{{ $value }} devices of {{ $labels.instance }} send nothing"
