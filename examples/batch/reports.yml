# datastash batch -c reports.yml -n 1 --import-from hhmm_to_minutes
extractors:
  json: {type: jsonpath}
inputs:
  reports: {type: file, path: reports.json}
indexes:
  entry_idx: {type: for_list, path: $}
columns:
  station: {type: string, path: '$[{entry_idx}].station'}
  reported_at_minute:
    type: string
    path: '$[{entry_idx}].reported_at'
    processors:
      - type: hhmm_to_minutes
        max_hour: 12
maps:
  reports:
    - entry_idx: [station, reported_at_minute]
selectors:
  all: {type: sql, columns: [station, minute], query: select * from reports}
outputs:
  minutes: {type: jsonl, path: minutes.jsonl, mode: overwrite}
tasks:
  read: {type: reader, inputs: [reports]}
  write: {type: writer, selector: all, outputs: [minutes]}
