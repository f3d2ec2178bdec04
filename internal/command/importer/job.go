// Package importer loads table files into a database, a file or an API:
//
//	format reader → filters → contract → destination
//
// It works in two passes. Inspect reads the sources once and returns a Job: how
// each is written, where its rows lie, and which columns come out of the filters.
// The caller may store the job, or change its columns, ranges and destination.
// Plan then hands it to the pipeline's runner, which reads the sources again.
package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/destination"
	"datastash/internal/command/importer/transform"
	"datastash/internal/connector/sqlpoll"
	"datastash/internal/format"
	"datastash/internal/format/schema"
	"datastash/internal/format/tableschema"
	"datastash/internal/storage"
	"datastash/plugin"

	// These register the built-in destinations and formats.
	_ "datastash/internal/command/importer/destination/api"
	_ "datastash/internal/command/importer/destination/database"
	_ "datastash/internal/command/importer/destination/file"
	_ "datastash/internal/format/all"
)

// Version is that of a Job as JSON. One of version 2 has no transforms, mode or error limit.
const Version = 3

// Job is everything needed to load some sources. As JSON it holds the sources'
// and the destination's secrets, and it loses the copies of streams and the recorded results of filters.
type Job struct {
	Version int            `json:"version"`
	Parts   []*SourceRange `json:"parts"`
	Columns []Column       `json:"columns"`
	// DateFormat is how dates are written, besides ISO 8601.
	DateFormat string `json:"date_format,omitempty"`
	// Nulls are the texts that are null in every column.
	Nulls       []string            `json:"nulls,omitempty"`
	Transforms  transform.Options   `json:"transforms,omitzero"`
	Destination destination.Options `json:"destination"`
	// Schema is set by ApplyTableSchema.
	Schema *tableschema.Schema `json:"schema,omitempty"`
	// TransformSchema is Options.Schema, if there are transforms.
	TransformSchema *tableschema.Schema `json:"transform_schema,omitempty"`
	// DefaultTable, if set, names the table if Destination does not.
	DefaultTable string `json:"default_table,omitempty"`
	// SheetTable, if set, names the table of these sheets among several, after any name in Destination.
	SheetTable string      `json:"sheet_table,omitempty"`
	MaxErrors  RejectLimit `json:"max_errors,omitempty"`

	// recordings is set if the filters have run, and must not run again.
	recordings *storage.Spooled
	// speculation is set if the first pass has tried to write the rows.
	speculation *speculation
	// dropsColumns is Options.DropsColumns.
	dropsColumns bool
}

// SourceRange is one source, or a range of it. Offsets count bytes of the reader's content.
type SourceRange struct {
	storage.Object
	checkpoint.Range
	// Origin, if set, is where the load history has the source, since Location is only a copy.
	Origin string `json:"origin,omitempty"`
	// IsPaged is set if the text is the rows of several responses, which Location does not give again.
	IsPaged bool `json:"-"`
	// Selection, if set, is the sheet of which Location is a copy as text.
	Selection string `json:"selection,omitempty"`
	// Format is the name of the Reader's format.
	Format string        `json:"format"`
	Reader format.Reader `json:"layout"`
	// Digest identifies the content, whose length is Size. Only resumable destinations need it.
	Digest string `json:"digest,omitempty"`
	Size   int64  `json:"size,omitempty"`

	// Keys are those of the events that reach the contract; nil means those of the
	// Reader's columns. Fields holds the Column.Field of each.
	Keys   []string `json:"keys,omitempty"`
	Fields []string `json:"fields,omitempty"`
	// DateOrders holds the order of each of the Fields whose dates are not ISO 8601.
	DateOrders map[int]schema.Order `json:"spelled,omitempty"`

	// SourceDateOrders is the same before the transforms, by key, if they compare dates.
	SourceDateOrders map[string]schema.Order `json:"source_date_orders,omitempty"`
	// Duplicates are the rows that --dedupe drops.
	Duplicates *transform.RowSet `json:"duplicates,omitempty"`
	// FeedID names an incremental source. Fetched are its rows that earlier loads have had, and Watermark comes after the others.
	FeedID    string             `json:"feed,omitempty"`
	Fetched   *transform.RowSet  `json:"fetched,omitempty"`
	Watermark *sqlpoll.Watermark `json:"watermark,omitempty"`
	// RepeatedKeys has the rows that violate each key of Job.Schema, or is nil if none does.
	RepeatedKeys []*transform.RowSet `json:"repeated_keys,omitempty"`
	// IsTruncated is set if Options.Limit has left out some of the source's rows.
	IsTruncated bool `json:"truncated,omitempty"`

	// RowSelection says which records are loaded, if not all. To a
	// database, each selection is a source of its own.
	RowSelection string `json:"choice,omitempty"`
	// Splits are marks between records, a few megabytes apart; see Shards.
	Splits []plugin.Mark `json:"splits,omitempty"`

	// Rows counts the valid and the repaired rows, Malformed those to be rejected.
	Rows      int64 `json:"rows"`
	Repaired  int64 `json:"repaired,omitempty"`
	Malformed int64 `json:"damaged,omitempty"`
	// Rejected counts those of Rows that a transform rejects.
	Rejected int64 `json:"rejected,omitempty"`
	// Notes say what will be skipped, and what else the user should know.
	// Job.DescribeNotes formats them for display.
	Notes []string `json:"notes,omitempty"`
	// NoteExcerpts holds the source text that a note quotes, by its index in Notes.
	NoteExcerpts map[int]string `json:"note_excerpts,omitempty"`

	// scanNoteCount is how many of the Notes do not depend on the transforms.
	scanNoteCount int
	// recording has the results of the filters, except for the records that isDelivered, if set, names.
	recording   *transform.Recording
	isDelivered func(offset int64) bool
}

// UnmarshalJSON restores the Reader. In version 1, its layout was among the
// range's own keys, and a workbook was CSV with the key workbook.
func (p *SourceRange) UnmarshalJSON(data []byte) (err error) {
	type plainRange SourceRange
	stored := struct {
		*plainRange
		Layout   json.RawMessage `json:"layout"`
		Workbook bool            `json:"workbook"`
	}{plainRange: (*plainRange)(p)}
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	if stored.Layout == nil {
		stored.Layout = data
	}
	if stored.Workbook {
		p.Format = "xlsx"
	}
	p.Reader, err = format.Restore(p.Format, stored.Layout)
	return err
}

// UnmarshalJSON reads a job of an earlier version as one of this version.
func (j *Job) UnmarshalJSON(data []byte) error {
	type plainJob Job
	err := json.Unmarshal(data, (*plainJob)(j))
	if j.Version == 1 || j.Version == 2 {
		j.Version = Version
	}
	return err
}

// newCellFormat returns how a source writes its values.
func (j *Job) newCellFormat(description *format.Description) (schema.Format, error) {
	cellFormat, err := description.NewCellFormat(j.DateFormat)
	cellFormat.SetNulls(j.Nulls)
	return cellFormat, err
}

// Close deletes the copies that Inspect made of streams.
func (j *Job) Close() (err error) {
	err = j.speculation.close()
	if j.recordings != nil {
		err = errors.Join(err, j.recordings.Close())
	}
	for _, p := range j.Parts {
		err = errors.Join(err, p.Close())
	}
	return err
}

// isShard reports whether Shards has made the job.
func (j *Job) isShard() bool { return j.Parts[0].ID != "" }

// ReadBlocks calls emit, in order, with the records of the range.
func (p *SourceRange) ReadBlocks(ctx context.Context, emit func(*format.Block) error) error {
	return format.ReadBlocks(ctx, p.Reader, &p.Object, p.From, p.To, emit)
}

func (p *SourceRange) addNote(note format.Note) {
	if note.Excerpt != "" {
		if p.NoteExcerpts == nil {
			p.NoteExcerpts = map[int]string{}
		}
		p.NoteExcerpts[len(p.Notes)] = note.Excerpt
	}
	p.Notes = append(p.Notes, note.Text)
}

func (p *SourceRange) notef(text string, args ...any) {
	p.addNote(format.Note{Text: fmt.Sprintf(text, args...)})
}
