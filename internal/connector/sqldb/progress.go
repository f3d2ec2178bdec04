package sqldb

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"datastash/plugin"
)

// ErrSuperseded means that another writer has taken over a source. Nothing of
// the failed commit was written.
var ErrSuperseded = errors.New("another process is writing the same source to this table, and has taken over")

// Progress is how much of one source is in a table.
type Progress struct {
	// Source is the plugin.Source's ID, and Name its Name.
	Source string `json:"source"`
	Name   string `json:"name"`
	// Note is what Output.Note gave, such as the source's size and checksum.
	Note string `json:"note,omitempty"`
	// End is the position before which every row is in the table, or was refused.
	// Resume there, or anywhere before it.
	End plugin.Mark `json:"end"`
	// Rows counts the rows that were written, and Refused the others.
	Rows    int64 `json:"rows"`
	Refused int64 `json:"refused"`
	// Done is set by Output.Complete.
	Done    bool      `json:"done"`
	Updated time.Time `json:"updated"`
	// Manifest is what Output.Describe gave.
	Manifest json.RawMessage `json:"manifest,omitempty"`
}

// Sources returns the progress of each source that has been written to the
// table, oldest first. A table that is not there has none.
func (t *Table) Sources(ctx context.Context) (all []Progress, err error) {
	if path := t.db.address.Path; path != "" {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			return nil, nil // connecting would create the file
		}
	}
	err = t.db.do(ctx, func() error {
		all = nil
		if there, err := t.hasCheckpointTable(ctx); !there {
			return err
		}
		rows, err := t.db.conn.query(ctx, t.db.placeholders("SELECT state FROM "+checkpointTable+" WHERE table_name = ? AND kind = ? AND version = ?"),
			t.label(), entrySource, checkpointVersion)
		for _, row := range rows {
			var p Progress
			if err := json.Unmarshal([]byte(row[0]), &p); err != nil {
				return failf("%s is damaged: %w", checkpointTable, err)
			}
			all = append(all, p)
		}
		return err
	})
	slices.SortFunc(all, func(a, b Progress) int { return a.Updated.Compare(b.Updated) })
	return all, err
}

// Progress returns that of one source; it is zero if none of it is in.
func (t *Table) Progress(ctx context.Context, source string) (Progress, error) {
	k := &sourceCheckpoint{table: t, source: source}
	err := t.db.do(ctx, func() error {
		if there, err := t.hasCheckpointTable(ctx); !there {
			return err
		}
		return k.load(ctx)
	})
	return k.saved, err
}

// sourceCheckpoint tracks one source's entry in the checkpoint table.
type sourceCheckpoint struct {
	table              *Table
	source, name, note string
	outdated           func(source, note string) bool
	describe           func(saved, next Progress) (json.RawMessage, Pages)

	loaded bool
	// isOwner is set once this writer has committed to the entry. From then on, a
	// change by another means that it has been replaced.
	isOwner bool
	serial  int64
	saved   Progress
	// next is saved as the commit under way will leave it.
	next Progress
}

func (k *sourceCheckpoint) load(ctx context.Context) error {
	e, found, err := k.table.db.read(ctx, k.table.entryID(entrySource, k.source))
	if err != nil {
		return err
	}
	k.serial, k.saved = e.serial, Progress{}
	if found {
		if err := json.Unmarshal([]byte(e.state), &k.saved); err != nil {
			return failf("%s is damaged: %w", checkpointTable, err)
		}
		if k.outdated != nil && k.outdated(k.source, k.saved.Note) {
			return &usageError{ErrSuperseded}
		}
	}
	k.loaded = true
	return nil
}

// start begins a commit.
func (k *sourceCheckpoint) start() {
	k.next = k.saved
	k.next.Source, k.next.Name, k.next.Note = k.source, k.name, k.note
	k.next.Updated = time.Now().UTC()
}

// add counts a batch whose rows have been loaded.
func (k *sourceCheckpoint) add(b *Batch) {
	for _, rejection := range b.Rejections {
		b.chunk.Refuse(rejection.Row, rejection.Reason) // for describe
	}
	k.next.Rows += int64(b.written)
	k.next.Refused += int64(len(b.Rejections))
	if b.chunk.End.Offset > k.next.End.Offset {
		k.next.End = b.chunk.End
	}
}

// moved reports whether the commit changes the entry.
func (k *sourceCheckpoint) moved() bool {
	return k.next.End != k.saved.End || k.next.Done != k.saved.Done
}

// store reports false if another writer has changed the entry.
func (k *sourceCheckpoint) store(ctx context.Context) (bool, error) {
	if !k.moved() {
		return true, nil
	}
	var pages Pages
	if k.describe != nil {
		k.next.Manifest, pages = k.describe(k.saved, k.next)
	}
	if stored, err := k.advance(ctx); !stored || err != nil {
		return false, err
	}
	return true, k.table.writePages(ctx, pages)
}

func (k *sourceCheckpoint) advance(ctx context.Context) (bool, error) {
	state, err := json.Marshal(k.next)
	if err != nil {
		return false, err
	}
	e := k.table.entry(entrySource, k.source)
	e.serial, e.state = k.serial, string(state)
	return k.table.db.advance(ctx, e)
}

func (k *sourceCheckpoint) committed() {
	if k.moved() {
		k.saved, k.serial, k.isOwner = k.next, k.serial+1, true
	}
}
