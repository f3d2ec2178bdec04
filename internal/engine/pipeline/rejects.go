package pipeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/internal/storage/rejects"
)

// rejectSerializer writes the lines of the rejects file.
type rejectSerializer struct {
	context sourceContext
	encoder *rejects.Encoder
}

// append sorts a task's rejected rows, finds their lines, and encodes them.
func (s *rejectSerializer) append(dst []byte, task *blockTask, rejectedRows []rejectedRow) []byte {
	if len(rejectedRows) == 0 {
		return dst
	}
	if s.context != task.sourceContext {
		s.context, s.encoder = task.sourceContext, rejects.NewEncoder(task.replayInfo())
	}
	slices.SortStableFunc(rejectedRows, func(row, b rejectedRow) int {
		return cmp.Or(cmp.Compare(row.record, b.record), cmp.Compare(row.sibling, b.sibling))
	})
	at, line := 0, task.line+1
	for i := range rejectedRows {
		rejected := &rejectedRows[i]
		line += task.countLines(mem.String(task.data[at:task.start(rejected.record)]))
		at, rejected.line = task.start(rejected.record), line
		row := rejects.Row{Line: line, Reason: rejected.reason, Raw: task.record(rejected.record), Output: rejected.output, Sibling: rejected.sibling}
		if replay := task.source.Replay; replay != nil && replay.Output != "" && rejected.output == "" {
			row.Output, row.Sibling = replay.Output, replay.Sibling
		}
		dst = s.encoder.Append(dst, row)
	}
	return dst
}

// replayInfo is what a replay needs to know of a source's rows.
func (f *sourceContext) replayInfo() rejects.Source {
	info := rejects.Source{
		File: f.source.Name, Codec: f.codec.Config, Columns: f.source.Columns, Type: f.input.Type,
		Wrapper: json.RawMessage(f.codec.Wrapper), Fields: map[string]json.RawMessage{},
	}
	if f.table != nil && f.table.first != nil {
		info.Table, info.Columns, info.Width = true, f.table.first.Header, f.table.first.Width
		info.Dialect = f.table.first.Detected
	} else if replay := f.source.Replay; info.Columns != nil && (replay == nil || replay.Table) {
		info.Table, info.Width = true, len(info.Columns)
	} else if info.Columns == nil && f.headers != nil {
		info.Columns = f.headers.only()
	}
	if replay := f.source.Replay; replay != nil {
		info.Type, info.Tags = cmp.Or(replay.Type, info.Type), slices.Clone(replay.Tags)
	}
	for _, tag := range f.input.Tags {
		if tag.Static() && !slices.Contains(info.Tags, tag.String()) {
			info.Tags = append(info.Tags, tag.String())
		}
	}
	for _, added := range f.input.AddField {
		if len(added.Value) != 1 || !areStatic(nil, added.Key, added.Value[0]) {
			continue
		}
		// A field that looks like a secret is left for the replay's config to add.
		if pair := fmt.Sprintf("%s => %q", strings.TrimRight(added.Key.String(), "]"), added.Value[0].String()); diag.Redact(pair) == pair {
			info.Fields[added.Key.String()] = event.AppendJSONString(nil, added.Value[0].String())
		}
	}
	for _, field := range f.source.Fields {
		info.Fields[field.Path.String()] = field.Value.AppendJSON(nil)
	}
	return info
}
