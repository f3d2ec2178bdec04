// Package destination is the registry of what an import can write to. Each
// subpackage registers one Kind.
package destination

import (
	"errors"
	"fmt"
	"strings"

	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/config/logstash"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// Options say where the rows go, and how.
type Options struct {
	// To is a file, "-" for standard output, or the URL of a database or an API.
	To string `json:"to"`
	// Audit adds the ob_ columns.
	Audit bool `json:"audit,omitempty"`

	// Force replaces an existing file.
	Force bool `json:"force,omitempty"`
	// Compression is "snappy", the default, or "zstd".
	Compression string `json:"compression,omitempty"`
	// KeepFormulas writes CSV cells such as =1+1 without the ' that keeps a
	// spreadsheet from running them.
	KeepFormulas bool `json:"keep_formulas,omitempty"`

	// Table is a database's; by default it is named after the first source.
	Table string `json:"table,omitempty"`
	// Key names the columns by which a row replaces an earlier one.
	Key []string `json:"key,omitempty"`
	// Mode is empty for Upsert if there is a Key, and else for Append.
	Mode Mode `json:"mode,omitempty"`
	// Again loads a source that is in the table already, or was sent to an API.
	Again bool `json:"again,omitempty"`
	// OnDrift is a sqldb.DriftPolicy.
	OnDrift string `json:"on_drift,omitempty"`
	// ProgressSchema is the Postgres schema or MySQL database of the progress table.
	ProgressSchema string `json:"progress_schema,omitempty"`

	// BatchSize, if set, sends an API arrays of that many rows.
	BatchSize int `json:"batch_size,omitempty"`
	// Headers are sent to an API, each as "Name: value".
	Headers []string   `json:"headers,omitempty"`
	API     APIOptions `json:"api,omitzero"`
}

// Mode is what an import does with the rows that a table has.
type Mode string

// The modes.
const (
	Append  Mode = "append"
	Upsert  Mode = "upsert"
	Replace Mode = "replace"
)

// Kind is one type of destination.
type Kind struct {
	// Description names it in a list, such as "a .csv file".
	Description string
	// Matches reports whether an Options.To is of this kind. No two kinds match the same.
	Matches func(to string) bool
	Capabilities
	// HasSameEncoding, if set, allows writing a file on speculation. It reports whether a column is written alike with two types of one kind.
	HasSameEncoding func(a, b schema.Type) bool
	// Check, if set, finds the mistakes that show without touching anything.
	Check func(*Options) error
	// NewTarget touches nothing until its output is opened.
	NewTarget func(*Options, *Table) (*Target, error)
}

// Capabilities are what is known of a Kind before any source is read.
type Capabilities struct {
	// Untyped destinations hold only text, so no types are inferred.
	Untyped bool
	// Resumable destinations have a checkpoint store.
	Resumable bool
	// IsFile is set if one process writes the destination, whole or not at all.
	IsFile bool
	// IgnoresStats is set for a file whose layout does not depend on the values, so declared types suffice.
	IgnoresStats bool
	// HasCompression allows Options.Compression.
	HasCompression bool
	// HasTables allows Options.Table and Key, and SendsRequests BatchSize and Headers.
	HasTables, SendsRequests bool
}

// Target writes one Table.
type Target struct {
	RowEncoding
	// Output takes the rows, unless Config, which has an output section, is set.
	Output plugin.Output
	Config *logstash.Config
	// NewHistory is set for a Resumable kind. With isReadOnly, opening it creates nothing.
	NewHistory func(env *plugin.Env, isReadOnly bool) checkpoint.History
	// NewForecast, if set, returns the output of a dry run. GetReport, if set, may be called at any time.
	NewForecast func() *sqldb.Forecast
	GetReport   func() Report
	// SpareCores is the number of cores that the workers leave to a server.
	SpareCores int
}

// Report is what an import has done to a table, besides its counts.
type Report struct {
	Changes []sqldb.Change
	sqldb.RowCounts
}

// RowEncoding is the form in which a Target takes rows.
type RowEncoding struct {
	// Typed turns cells into values of their column's type.
	Typed bool
	// Sparse omits the columns that a row with its own keys lacks.
	Sparse bool
	// IsCaseSensitive says that the output tells apart keys that differ only in letter case.
	IsCaseSensitive bool
	// ParsesCells says that the output reads text as Table.CellFormat writes it.
	ParsesCells bool
	// FillsAudit says that the output fills the audit columns.
	FillsAudit bool
}

var kinds []*Kind

// Register adds a kind. Call it from an init function.
func Register(kind Kind) { kinds = append(kinds, &kind) }

// Lookup returns the kind of the destination, which is empty if none matches.
func (o *Options) Lookup() *Kind {
	for _, kind := range kinds {
		if kind.Matches(o.To) {
			return kind
		}
	}
	return new(Kind)
}

// Check finds the mistakes that show without touching anything.
func (o *Options) Check() error {
	kind := o.Lookup()
	switch {
	case kind.NewTarget == nil:
		var descriptions []string
		for _, known := range kinds {
			descriptions = append(descriptions, known.Description)
		}
		return fmt.Errorf("the destination must be one of: %s", strings.Join(descriptions, "; "))
	case !kind.HasTables && (len(o.Key) > 0 || o.Table != ""):
		return errors.New("--key or --table needs a database as the destination")
	case !kind.HasTables && (o.OnDrift != "" || o.ProgressSchema != ""):
		return errors.New("--on-drift or --progress-schema needs a database as the destination")
	case o.Compression != "" && !kind.HasCompression:
		return errors.New("--compression needs a .parquet file as the destination; a text file is compressed if its name ends in .gz or .zst")
	case o.Compression != "" && o.Compression != "snappy" && o.Compression != "zstd":
		return fmt.Errorf("--compression must be snappy or zstd, not %q", o.Compression)
	case o.Mode != "" && o.Mode != Append && o.Mode != Upsert && o.Mode != Replace:
		return fmt.Errorf("--mode must be append, upsert or replace, not %q", o.Mode)
	case o.Mode != "" && kind.IsFile:
		return errors.New("--mode needs a database as the destination; --force replaces a file")
	case o.Mode != "" && o.Mode != Append && !kind.HasTables:
		return fmt.Errorf("--mode %s needs a database as the destination", o.Mode)
	case o.Mode == Upsert && len(o.Key) == 0:
		return errors.New("--mode upsert needs --key COLUMNS, by which a row replaces an earlier one")
	case o.Mode == Append && len(o.Key) > 0:
		return errors.New("--mode append adds every row, so it takes no --key; use --mode upsert")
	case !kind.SendsRequests && (o.BatchSize != 0 || len(o.Headers) > 0):
		return errors.New("--batch-size or --http-header needs an http(s) URL as the destination")
	case !kind.SendsRequests && o.API.findSetFlag() != "":
		return fmt.Errorf("%s needs an http(s) URL as the destination", o.API.findSetFlag())
	case kind.Check != nil:
		return kind.Check(o)
	}
	return nil
}

// ReservedNames returns the names that no column of a source may take.
func (o *Options) ReservedNames() []string {
	if o.Audit {
		return schema.AuditNames()
	}
	return nil
}
