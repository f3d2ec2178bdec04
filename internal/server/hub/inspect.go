package hub

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"datastash/internal/command/importer"
	"datastash/internal/storage"
)

// inspection is cached with an upload, so that most choices need no new pass.
type inspection struct {
	Job *importer.Job `json:"job"`
	// Repairs describes the first repaired rows.
	Repairs []string `json:"repairs,omitempty"`
	// ColumnNotes has the notes by field. They quote values, which Job does not keep.
	ColumnNotes map[string]importer.ColumnNote `json:"column_notes"`
}

// inspect reads the upload, or its member. The job is the caller's to change, and needs no closing.
func (u *Upload) inspect(ctx context.Context, member string, options importer.Options) (*inspection, error) {
	const maxRepairs = 3
	key, _ := json.Marshal([]any{importer.Version, member, options.Options, options.Transforms, options.Limit}) // plain fields cannot fail
	cacheFile, cached := fmt.Sprintf("inspection-%.12x.json", sha256.Sum256(key)), new(inspection)
	if u.load(cacheFile, cached) {
		return cached, nil
	}
	result := inspection{ColumnNotes: map[string]importer.ColumnNote{}}
	options.OnRepair = func(_ string, line int64, description string) {
		if len(result.Repairs) < maxRepairs {
			result.Repairs = append(result.Repairs, fmt.Sprintf("repaired line %d: %s", line, description))
		}
	}
	err := options.Check()
	if err != nil {
		return nil, err
	}
	location := u.path()
	if member != "" {
		location = storage.JoinMember(location, member)
	}
	job, err := importer.Inspect(ctx, []string{location}, options)
	if err != nil {
		return nil, u.explain(err)
	}
	defer job.Close()
	if len(job.Parts) != 1 {
		return nil, fmt.Errorf("%s holds %d table files; choose one", u.Name, len(job.Parts))
	}
	part := job.Parts[0]
	_, member, _ = storage.SplitMember(part.Location)
	part.Name, part.Origin = u.Name+strings.TrimPrefix(part.Location, u.path()), u.getHistoryLocation(member)
	if u.Correction != nil {
		part.Selection = u.Correction.Sheet
	}
	for i := range job.Columns {
		if note := job.GetColumnNote(&job.Columns[i]); note.Text != "" {
			result.ColumnNotes[job.Columns[i].Field] = note
		}
	}
	// What comes back from JSON reads the upload itself, not the copy of a sheet.
	result.Job = job
	text, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	detached := new(inspection)
	return detached, errors.Join(json.Unmarshal(text, detached), u.save(cacheFile, json.RawMessage(text)))
}

func listFields(job *importer.Job) (fields []string) {
	for _, column := range job.Columns {
		fields = append(fields, column.Field)
	}
	return fields
}

// explainedError has another text than the error that it wraps.
type explainedError struct {
	error
	text string
}

func (e explainedError) Error() string { return e.text }
func (e explainedError) Unwrap() error { return e.error }

// explain names the user's file instead of the server's copy.
func (u *Upload) explain(err error) error {
	if err == nil {
		return nil
	}
	return explainedError{err, strings.ReplaceAll(err.Error(), u.path(), u.Name)}
}
