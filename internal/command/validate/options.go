package validate

import (
	"errors"
	"io"

	"datastash/internal/format"
)

// DefaultRepeats is how many problems of one kind a report lists.
const DefaultRepeats = 100

// Options say what is not to be detected, and what is expected. The zero
// Options suit most files.
type Options struct {
	format.Options
	// OnlyCSV refuses other formats, whatever the file's name, unless Format or Sheet is set.
	OnlyCSV bool `json:"-"`
	// Schema is what the file must satisfy.
	Schema Contract `json:"schema,omitzero"`
	// InfersNotations prepares the report for DescribeTableSchema.
	InfersNotations bool `json:"-"`
	// MaxKeyFileSize is keyset.Set.MaxFileSize.
	MaxKeyFileSize int64 `json:"-"`
	// Reopen, if set, returns the file's decompressed bytes again. Without it, a file is copied to disk if the Schema has keys.
	Reopen func() (io.ReadCloser, error) `json:"-"`
	// Repeats replaces DefaultRepeats.
	Repeats int `json:"repeats,omitempty"`

	// enforcement is set while a file is held to a Table Schema.
	enforcement *enforcement
	// Tests vary these, to show that results do not depend on them.
	workers, blockSize int
}

// Check refuses options that cannot be used.
func (o *Options) Check() error {
	if o.Repeats < 0 {
		return errors.New("repeats cannot be negative")
	}
	return o.Options.Check()
}
