package pipeline

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"datastash/internal/base/mem"
	"datastash/internal/engine/diskqueue"
	"datastash/internal/storage/state"
	"datastash/plugin"
)

// queuedRows is the fewest rows that a block for the queue may be held to. A
// slow output shrinks blocks, which on disk would only waste space.
const queuedRows = 256

// Queue is the disk queue's settings.
type Queue struct {
	// Persisted puts the blocks of volatile inputs on disk.
	Persisted bool
	// Dir is path.queue; empty means the directory queue in DataDir.
	Dir string
	// MaxBytes is shared equally by those inputs; 0 means 1 GiB.
	MaxBytes int64
	// Drain makes a stopping run deliver the whole queue first.
	Drain bool
}

// addQueues puts a queue behind each input that is to have one, and warns of
// queued rows that this run will not deliver.
func (p *Plan) addQueues() {
	root := filepath.Join(cmp.Or(p.Queue.Dir, filepath.Join(p.DataDir, "queue")), state.Name(p.ID))
	queued := slices.DeleteFunc(slices.Clone(p.inputs), func(in *input) bool { return !in.traits.Volatile })
	if len(queued) == 0 {
		return
	}
	used := map[string]bool{}
	for _, in := range queued {
		if name := state.Name(in.env.ID, in.name); p.Queue.Persisted {
			used[name] = true
			in.Input = diskqueue.Wrap(in.Input, in.env, diskqueue.Config{
				Dir: filepath.Join(root, name), MaxBytes: cmp.Or(p.Queue.MaxBytes, 1<<30) / int64(len(queued)), Drain: p.Queue.Drain,
			})
		}
	}
	entries, _ := os.ReadDir(root) // a missing directory has no rows
	for _, entry := range entries {
		if dir := filepath.Join(root, entry.Name()); !used[entry.Name()] && diskqueue.Waiting(dir) {
			p.Log.Warn(fmt.Sprintf("rows wait in %s, which this run does not read; they need queue.type: persisted and the input that queued them, with the same id", dir))
		}
	}
}

// Cut is Stream, but the blocks go to send. A queued block holds one header, so
// a stream that several csv filters may read as a table bypasses the queue.
func (s *sink) Cut(config plugin.StreamConfig, send func(plugin.Block) error) (plugin.Stream, error) {
	st, err := s.newStream(config)
	if err != nil {
		return nil, err
	}
	needsAllLines := len(s.lineReaders) > 1 || len(s.lineReaders) == 1 && s.lineReaders[0].followsStateful
	if st.lineReader != nil && config.Codec.NewFilter == nil && needsAllLines {
		s.warnOnce(s.input.env.ID, "its rows are not queued on disk, since several csv filters read message, or one follows a stateful filter; use the csv codec")
	} else {
		st.enqueueToDisk = send
	}
	return st, nil
}

// enqueueRecords passes on records that start at from. Each of ends is less base.
// A table's rows go without its header, as those of a rejects file do.
func (s *stream) enqueueRecords(data []byte, ends []int32, base int32, from plugin.Mark) error {
	block := plugin.Block{Source: s.source, Codec: s.codec, Delimiter: s.delimiter, Line: from.Line}
	if s.table != nil {
		if s.rowSource == nil {
			rows := *s.source
			rows.Columns, rows.Replay = s.table.first.Header, &plugin.Replay{Table: true, Width: s.table.first.Width, Dialect: s.table.first.Detected, Sibling: -1}
			s.rowSource = &rows
		}
		block.Source = s.rowSource
	}
	task := blockTask{sourceContext: s.sourceContext, data: data, ends: make([]int32, len(ends))}
	var start int32
	for i, end := range ends {
		task.ends[i] = end - base
		skipped := s.table != nil && s.table.skips(task.record(i), from.Offset+int64(task.start(i)))
		if !skipped {
			block.Ends, block.Data = append(block.Ends, task.ends[i]-start), data[start:task.ends[i]]
		}
		if (skipped || i == len(ends)-1) && len(block.Ends) > 0 {
			if err := s.enqueueToDisk(block); err != nil {
				return err
			}
		}
		if skipped {
			block.Line += s.countLines(mem.String(data[start:task.ends[i]]))
			block.Ends, start = block.Ends[:0], task.ends[i]
		}
	}
	return nil
}
